"""Runs steps side by side, each over and over on a connection of its own."""

import argparse
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psycopg

Connection = psycopg.Connection[tuple[object, ...]]
Step = Callable[[Connection, random.Random], None]


def parse_arguments(description: str | None, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=seconds)
    return parser.parse_args()


def churn(connect: Callable[[], Connection], steps: list[Step],
          arguments: argparse.Namespace) -> None:
    """Every step must succeed at least once, and may otherwise fail only by a deadlock."""
    stop = threading.Event()

    def repeat(number: int, step: Step) -> int:
        dice, done = random.Random(arguments.seed * len(steps) + number), 0
        try:
            with connect() as db:
                while not stop.is_set():
                    try:
                        step(db, dice)
                        done += 1
                    except psycopg.errors.DeadlockDetected:
                        pass
        finally:
            stop.set()
        return done

    with ThreadPoolExecutor(len(steps)) as pool:
        runs = [pool.submit(repeat, number, step) for number, step in enumerate(steps)]
        stop.wait(arguments.seconds)
        stop.set()
        counts = [run.result() for run in runs]
    print(*(f"{step.__name__} {count}" for step, count in zip(steps, counts)), sep="\n")
    assert all(counts)
