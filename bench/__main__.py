"""Runs benchmarks against the server that the PG* variables name. scripts/bench provides one.

A figure is the median over several rounds of the ratio between two sides, of their speeds unless
its title says time or memory. Every view is compared with its definition afterwards. The exit
status is 1 if a benchmark failed, and does not depend on the figures.
"""

import argparse
import dataclasses
import fnmatch
import importlib
import json
import os
import sys
from pathlib import Path

import psycopg

from . import report
from .database import connect
from .harness import BENCHMARKS, Failure, Figure, Scale, Unavailable

MODULES = ["writers", "shapes", "budgets", "bulk", "refresh", "readers", "planning", "lagging",
           "unions", "series", "feed", "crowds", "tpch", "citus"]

FULL = Scale(data=1, rounds=5, seconds=2)
QUICK = Scale(data=0.1, rounds=3, seconds=1)
SMOKE = Scale(data=0.002, rounds=1, seconds=0)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["*"],
                        help="benchmarks to run, or patterns such as 'writer-*'")
    parser.add_argument("--list", action="store_true", help="list the benchmarks")
    parser.add_argument("--quick", dest="scale", action="store_const", const=QUICK, default=FULL,
                        help="a tenth of the data, and fewer and shorter rounds")
    parser.add_argument("--smoke", dest="scale", action="store_const", const=SMOKE,
                        help="only show that the benchmarks run: the figures mean nothing")
    parser.add_argument("--rounds", type=positive)
    parser.add_argument("--seconds", type=positive, help="of each pgbench run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG chart")
    arguments = parser.parse_args()
    for pattern in arguments.names:
        if not fnmatch.filter(BENCHMARKS, pattern):
            parser.error(f"no benchmark is named {pattern}: see --list")
    return arguments


def describe_run(scale: Scale) -> str:
    with connect() as server:
        [(version, fsync)] = server.execute(
            "SELECT current_setting('server_version'), current_setting('fsync')").fetchall()
    return (f"PostgreSQL {version}, fsync {fsync}, {len(os.sched_getaffinity(0))} cores;"
            f" {scale.data:.1%} of the data, {scale.rounds} rounds")


def main() -> int:
    for module in MODULES:
        importlib.import_module(f"{__package__}.{module}")
    arguments = parse_arguments()
    names = [name for name in BENCHMARKS
             if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.names)]
    if arguments.list:
        for name in names:
            print(f"{name:22} {BENCHMARKS[name].__doc__}")
        return 0

    scale = Scale(arguments.scale.data, arguments.rounds or arguments.scale.rounds,
                  arguments.seconds or arguments.scale.seconds)
    print(describe_run(scale), report.header(), sep="\n\n", flush=True)
    figures: list[Figure] = []
    status = 0
    for name in names:
        try:
            # A benchmark checks its views as it ends, and only then do its figures count.
            measured = list(BENCHMARKS[name](scale))
            figures += measured
            print(*map(report.row, measured), sep="\n", flush=True)
        except Unavailable as reason:
            print(report.remark(name, f"skipped: {reason}"), flush=True)
        except (Failure, psycopg.Error) as error:
            print(report.remark(name, f"FAILED: {' '.join(str(error).split())}"), flush=True)
            status = 1

    if arguments.json:
        arguments.json.write_text(json.dumps(list(map(dataclasses.asdict, figures)), indent=1))
    if arguments.chart:
        arguments.chart.write_text(report.chart(figures))
    return status


if __name__ == "__main__":
    sys.exit(main())
