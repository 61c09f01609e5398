"""Live views equal their definitions, whatever the sources, the views and the changes.

Scenario N of a seed is always the same, so `--seed S --scenario N` repeats a failure. A failure is
shrunk, and printed as a script for psql.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import psycopg
from psycopg.sql import SQL, Identifier

from _scenario import Failure, Inconclusive, Runner, Scenario, make_scenario

SHRINK_SECONDS = 60


def wait_for_server() -> None:
    """After a crash it takes a moment to recover."""
    for _ in range(100):
        try:
            psycopg.connect().close()
            return
        except psycopg.OperationalError:
            time.sleep(0.1)


def stop_worker() -> None:
    """It would fold at moments of its own, and a scenario would not repeat."""
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(SQL("ALTER DATABASE {} SET livemv.worker = off")
                           .format(Identifier(connection.info.dbname)))


def attempt(scenario: Scenario, counts: Counter[str]) -> tuple[Failure, list[str]] | None:
    runner = Runner(scenario, counts)
    try:
        runner.run()
    except Failure as failure:
        if failure.kind == "lost connection":
            time.sleep(0.5)
            wait_for_server()
        return failure, runner.script
    except Inconclusive as reason:
        counts["inconclusive"] += 1
        counts[f"inconclusive: {reason}"] += 1
    return None


class Shrinker:
    def __init__(self, scenario: Scenario, failure: Failure, script: list[str]) -> None:
        self.scenario, self.failure, self.script = scenario, failure, script
        self.deadline = time.monotonic() + SHRINK_SECONDS

    def accepts(self, scenario: Scenario) -> bool:
        found = attempt(scenario, Counter()) if time.monotonic() < self.deadline else None
        if found is None or found[0].kind != self.failure.kind:
            return False
        self.scenario, (self.failure, self.script) = scenario, found
        return True

    def thin(self, part: str) -> None:
        """Drops runs of one of the scenario's lists, from its end, in ever smaller sizes."""
        size = max(len(getattr(self.scenario, part)) // 2, 1)
        while size:
            end = len(getattr(self.scenario, part))
            while end > 0:
                items, start = getattr(self.scenario, part), max(end - size, 0)
                self.accepts(self.without_orphans(
                    replace(self.scenario, **{part: items[:start] + items[end:]})))
                end = start
            size //= 2

    @staticmethod
    def without_orphans(scenario: Scenario) -> Scenario:
        names = [f"'{view.name}'" for view in scenario.views]
        return replace(scenario, steps=[
            step for step in scenario.steps
            if step.kind != "refresh" or any(name in step.sql for name in names)])

    def simpler_views(self) -> Iterator[Scenario]:
        views = self.scenario.views
        for i, view in enumerate(views):
            others = [replace(view, relation=part) for part in view.relation.parts]
            others += [replace(view, mode="immediate")] * (view.mode != "immediate")
            for other in others:
                yield replace(self.scenario, views=views[:i] + [other] + views[i + 1:])

    def run(self) -> None:
        for part in ("views", "steps", "settings"):
            self.thin(part)
        while any(self.accepts(scenario) for scenario in self.simpler_views()):
            self.thin("views")
        for part in ("setup", "steps"):
            self.thin(part)


def report(name: str, scenario: Scenario, failure: Failure, script: list[str]) -> None:
    shrinker = Shrinker(scenario, failure, script)
    shrinker.run()
    print(f"-- FAILED: {name}")
    print("-- " + str(shrinker.failure).replace("\n", "\n-- "))
    print("\n".join(shrinker.script), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--scenario", type=int, help="run this one alone")
    parser.add_argument("--survey", action="store_true",
                        help="list every failure, without shrinking or stopping")
    options = parser.parse_args()

    stop_worker()
    counts: Counter[str] = Counter()
    deadline = time.monotonic() + options.seconds
    for number in count() if options.scenario is None else [options.scenario]:
        name = f"--seed {options.seed} --scenario {number}"
        scenario = make_scenario(f"{options.seed}/{number}")
        found = attempt(scenario, counts)
        counts["scenarios"] += 1
        if found:
            counts["failures"] += 1
            if not options.survey:
                report(name, scenario, *found)
                break
            print(f"{name}: {str(found[0])[:200]}", flush=True)
        if time.monotonic() > deadline:
            break

    for what, how_many in sorted(counts.items()):
        print(f"-- {how_many:7} {what}")
    if counts["inconclusive"] > 2 + counts["scenarios"] // 5:
        print("-- FAILED: too few scenarios could be checked")
        return 1
    return 1 if counts["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
