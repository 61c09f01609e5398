"""A query gives the same answer with livemv.rewrite = force as with off.

Each round fills four small tables, makes a few random views, and runs queries that are derived from
them, before and after some writes. In some rounds the tables have row-level policies, and the
queries have conditions that fail on a hidden value. Round N of a seed is always the same, so
`--seed S --round N` repeats a failure. A failure is shrunk, and printed as a script for psql.
"""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from random import Random

import psycopg

from _blocks import COLUMNS, SCHEMA, ZONES, Block, Generator, random_row

LEAST_REWRITTEN = 0.3
LUCK = 250  # queries that are not counted against a short run
SHRINK_SECONDS = 20
QUERIES_PER_VIEW = 12
READER = "pg_read_all_data"  # policies apply to it
MODES = ["'immediate'", "'manual'", "'deferred', refresh_every => '1 hour'"]
INTEGER_OPERAND = re.compile(r"(?<=[=<>] )\d+(?![\d.:])")

Answer = tuple[list[tuple[bytes | None, int, int]], Counter[tuple[bytes | None, ...]]]


class Session:
    """A connection to an empty schema, which remembers how that was filled."""

    def __init__(self) -> None:
        self.connection = psycopg.connect(autocommit=True, prepare_threshold=None)
        self.script: list[str] = []
        self.execute("SET client_min_messages = error; SET jit = off; SET synchronous_commit = off;"
                     "DROP SCHEMA IF EXISTS trial CASCADE")
        self.run(f"CREATE SCHEMA trial; SET search_path = trial; {SCHEMA}")

    def execute(self, sql: str) -> psycopg.Cursor:
        return self.connection.execute(sql.encode())

    def run(self, sql: str) -> None:
        self.execute(sql)
        self.script.append(sql)

    def answer(self, sql: str) -> Answer:
        result = self.execute(sql).pgresult
        assert result is not None
        fields = range(result.nfields)
        return ([(result.fname(f), result.ftype(f), result.fmod(f)) for f in fields],
                Counter(tuple(result.get_value(row, f) for f in fields)
                        for row in range(result.ntuples)))

    @contextmanager
    def prepared(self, sql: str, plan: str) -> Iterator[str]:
        """The statement to run. Under a `plan`, its integer operands are parameters."""
        if not plan:
            yield sql
            return
        values = list(dict.fromkeys(INTEGER_OPERAND.findall(sql)))
        text = INTEGER_OPERAND.sub(lambda m: f"${values.index(m[0]) + 1}::int", sql)
        self.execute(f"SET plan_cache_mode = force_{plan}_plan; PREPARE p AS {text}")
        try:
            yield f"EXECUTE p ({', '.join(values)})" if values else "EXECUTE p"
        finally:
            if not self.connection.closed:
                self.execute("DEALLOCATE p")

    @contextmanager
    def as_reader(self) -> Iterator[None]:
        self.execute(f"SET ROLE {READER}")
        try:
            yield
        finally:
            if not self.connection.closed:
                self.execute("RESET ROLE")

    def verdicts(self, sql: str) -> str:
        return str(self.connection.execute("SELECT livemv.explain_rewrite(%s)", [sql]).fetchall())

    def compare(self, sql: str, plan: str, counts: Counter[str]) -> str | None:
        """What is wrong with the rewritten query, if anything."""
        with self.as_reader():
            return self.compare_as_reader(sql, plan, counts)

    def compare_as_reader(self, sql: str, plan: str, counts: Counter[str]) -> str | None:
        self.execute("SET livemv.rewrite = off")
        try:
            wanted = self.answer(sql)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError):
            counts["invalid"] += 1
            return None
        self.execute("SET livemv.rewrite = force")
        try:
            with self.prepared(sql, plan) as statement:
                got = self.answer(statement)
                explained = str(self.execute(f"EXPLAIN (VERBOSE) {statement}").fetchall())
                verdicts = ""
                if counts["queries"] % 8 == 0 or "Live View" not in explained:
                    verdicts = self.verdicts(sql)
        except psycopg.Error as error:
            return f"error: {error}"
        counts["queries"] += 1
        counts["rewritten"] += bool(re.search(r"\bview\d", explained))
        counts["guarded"] += bool(re.search(r"costly\(+view\d", explained))
        # Under force, this means that only the search which sieves no view out has found a match.
        if "likely to be cheaper" in verdicts:
            return f"a match was missed: {verdicts}"
        if got[0] != wanted[0]:
            return f"columns: {got[0]}, expected {wanted[0]}"
        if got[1] != wanted[1]:
            return (f"rows: extra {list(got[1] - wanted[1])[:3]}, "
                    f"missing {list(wanted[1] - got[1])[:3]}")
        return None


class Round:
    def __init__(self, seed: int, number: int, counts: Counter[str]) -> None:
        self.random = Random(f"{seed}/{number}")
        self.generator = Generator(self.random)
        self.counts = counts
        self.session = Session()
        self.keys: dict[str, list[int]] = {table: [] for table in COLUMNS}

    def insert(self, table: str, rows: int) -> None:
        made = [random_row(self.random, table, len(self.keys[table]), self.keys)
                for _ in range(rows)]
        if any(made):
            self.session.run("; ".join(row for row in made if row))

    def create_view(self, name: str, definition: str) -> str | None:
        mode = self.random.choice(MODES)
        try:
            self.session.run(f"CREATE MATERIALIZED VIEW {name} AS {definition}; "
                             f"SELECT livemv.enable('{name}', maintenance => {mode})")
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError):
            return None
        self.counts["views"] += 1
        return mode

    def create_policies(self, views: list[Block]) -> list[str]:
        tables = self.generator.some(list(COLUMNS))
        for table in tables:
            self.session.run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            for kind in ["PERMISSIVE"] + self.generator.some(["RESTRICTIVE"], 0.2):
                self.session.run(f"CREATE POLICY {kind} ON {table} AS {kind} "
                                 f"USING ({self.generator.policy(table, views)})")
        return tables

    def find_visible(self, tables: list[str]) -> None:
        self.session.execute("SET livemv.rewrite = off")
        with self.session.as_reader():
            for table, column in ((t, c) for t in tables for c in COLUMNS[t]):
                values = self.session.execute(
                    f'SELECT quote_literal(ARRAY(SELECT DISTINCT {column}::text COLLATE "C" '
                    f"FROM {table} WHERE {column} IS NOT NULL))").fetchall()
                self.generator.visible[table, column] = values[0][0]

    def write(self, modes: dict[str, str | None]) -> None:
        self.insert(self.random.choice(list(COLUMNS)), 3)
        self.session.run(f"DELETE FROM fact WHERE id % 7 = {self.random.randrange(7)}")
        self.session.run(f"UPDATE item SET n = n + 1 WHERE id = {self.random.randrange(4)}")
        for name, mode in modes.items():
            if mode == "'manual'" and self.random.random() < 0.8:
                self.session.run(f"REFRESH MATERIALIZED VIEW {name}")

    def run(self) -> tuple[str, str, str] | None:
        """The first query that fails, with its kind of plan and what was wrong."""
        self.session.run(f"SET TimeZone = '{self.random.choice(ZONES)}'")
        for table, rows in (("area", 4), ("item", 7), ("fact", 30), ("bag", 10)):
            self.insert(table, 0 if self.random.random() < 0.06 else rows)
        views = {f"view{i}": self.generator.view() for i in range(self.random.choice([1, 2, 4]))}
        modes = {name: self.create_view(name, view.sql(normalized=False))
                 for name, view in views.items()}
        secured = self.create_policies(list(views.values())) if self.random.random() < 0.3 else []
        for _ in range(2):
            self.find_visible(secured)
            for name, view in views.items():
                for _ in range(QUERIES_PER_VIEW if modes[name] else 0):
                    sql = self.generator.statement(view)
                    plan = self.random.choice(["", "", "", "", "generic", "custom"])
                    if problem := self.session.compare(sql, plan, self.counts):
                        return sql, plan, problem
            self.write(modes)
        self.find_visible(secured)
        definition, sql = self.generator.nested(views["view0"])
        self.create_view("view9", definition)
        problem = self.session.compare(sql, "", self.counts)
        return (sql, "", problem) if problem else None


def still_fails(script: list[str], sql: str, plan: str) -> bool:
    try:
        session = Session()
        with session.connection:
            for statement in script:
                session.run(statement)
            return session.compare(sql, plan, Counter()) is not None
    except psycopg.Error:
        return False


def shrink(script: list[str], sql: str, plan: str) -> list[str]:
    """Leaves out whole steps, and then single rows."""
    deadline = time.monotonic() + SHRINK_SECONDS
    for _ in range(2):
        for i in reversed(range(len(script))):
            shorter = script[:i] + script[i + 1:]
            if time.monotonic() < deadline and still_fails(shorter, sql, plan):
                script = shorter
        script = [part for step in script
                  for part in (step.split("; ") if step.startswith("INSERT") else [step])]
    return script


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--round", type=int, help="run only this round")
    parser.add_argument("--survey", action="store_true", help="go on after a failure")
    options = parser.parse_args()

    counts: Counter[str] = Counter()
    deadline = time.monotonic() + options.seconds
    for number in count() if options.round is None else [options.round]:
        trial = Round(options.seed, number, counts)
        with trial.session.connection:
            failure = trial.run()
        if failure:
            sql, plan, problem = failure
            print(f"-- --seed {options.seed} --round {number}, {plan or 'ad hoc'} plan: {problem}")
            print(trial.session.script[0], flush=True)
            for statement in shrink(trial.session.script[1:], sql, plan):
                print(f"{statement};")
            print(f"SET ROLE {READER};\nSET livemv.rewrite = force;\n{sql};", flush=True)
            counts["failed"] += 1
            if not options.survey:
                return 1
        if time.monotonic() > deadline:
            break
    print(f"{counts['views']} views, {counts['queries']} queries, {counts['rewritten']} rewritten, "
          f"at least {counts['guarded']} of them under a policy; "
          f"{counts['invalid']} more were invalid; {counts['failed']} rounds failed")
    too_few = counts["rewritten"] < LEAST_REWRITTEN * (counts["queries"] - LUCK)
    return 1 if too_few or counts["failed"] or not counts["queries"] else 0


if __name__ == "__main__":
    sys.exit(main())
