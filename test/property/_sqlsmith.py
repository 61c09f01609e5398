"""Runs sqlsmith's statements over tables with live views: `scripts/soak --sqlsmith`.

A statement must have the same outcome with livemv.rewrite = force as with off, and a query the same
rows wherever they cannot depend on the plan. Some queries also become live views themselves, which
must follow a few writes. It all runs as an ordinary role, in transactions that are rolled back.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from random import Random

import psycopg

from _blocks import COLUMNS
from rewrite import MODES, Round, Session

ROLE = "regress_smith"
STATEMENTS_PER_ROUND = 400
# sqlsmith joins tables at random, so only views of one table are sure to match.
PLAIN_VIEWS = [*(f"TABLE {table}" for table in COLUMNS),
               "SELECT * FROM fact WHERE m > 1", "SELECT id, n FROM item WHERE n < 4"]
CUT = re.compile(r"\slimit \d+\b(?! offset)|\stablesample \w+ \([\d.]+\)")
ANY_ROW = re.compile(r"\(select (\S+) from \S+(?= limit 1 offset)")
DEPENDS_ON_PLAN = re.compile(rf"{CUT.pattern}|\b(over|returning|\w+_agg)\b")
CALLS = re.compile(r"\b(?:pg_catalog|livemv)\.(\w+)\(")
TIMEOUT, INTERNAL_ERROR = "57014", "XX000"
WRITES = ("UPDATE fact SET n = m, m = m + 1 WHERE id % 3 = 0; DELETE FROM bag WHERE n = 1;"
          "UPDATE item SET s = 'b' WHERE id = 2; INSERT INTO bag VALUES (1, 2, 'a')")


class Failure(Exception):
    pass


def prepare(seed: int, number: int) -> Session:
    """Tables with rows, a policy, and views in every mode, some with changes pending."""
    trial = Round(seed, number, Counter())
    for table, rows in (("area", 4), ("item", 7), ("fact", 30), ("bag", 10)):
        trial.insert(table, rows)
    definitions = PLAIN_VIEWS + [trial.generator.view().sql(normalized=False) for _ in range(8)]
    modes = {f"view{i}": trial.create_view(f"view{i}", definition)
             for i, definition in enumerate(definitions)}
    trial.write(modes)
    # sqlsmith does not see materialized views.
    for name in [name for name, mode in modes.items() if mode][::4]:
        trial.session.execute(f"CREATE VIEW named_{name} AS TABLE {name}")
    trial.session.execute(
        "ALTER TABLE area ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY p ON area USING (costly(id > 0));"
        f"GRANT ALL ON SCHEMA trial TO {ROLE}; GRANT ALL ON ALL TABLES IN SCHEMA trial TO {ROLE};"
        f"SET SESSION AUTHORIZATION {ROLE}; SET statement_timeout = '1 s'")
    return trial.session


def generate(seed: int) -> list[str]:
    text = subprocess.run(
        ["sqlsmith", f"--target=user={ROLE}", "--dry-run", "--exclude-catalog", f"--seed={seed}",
         f"--max-queries={STATEMENTS_PER_ROUND}"], check=True, capture_output=True,
        text=True).stdout
    text = ANY_ROW.sub(r'\g<0> order by \1::text collate "C"', text)
    # Most lose their limits and samples, so that they have one right answer.
    return [CUT.sub("", statement.strip()) if i % 4 else statement.strip()
            for i, statement in enumerate(text.split(";\n")[:-1])]


class Smith:
    def __init__(self, session: Session, counts: Counter[str]) -> None:
        self.session = session
        self.counts = counts
        self.mutable = {name for name, in session.execute(
            "SELECT proname FROM pg_proc WHERE provolatile <> 'i'")}

    def outcome(self, sql: str, rewrite: str) -> object:
        """The statement's answer, or its error."""
        try:
            with self.session.connection.transaction(force_rollback=True):
                self.session.execute(f"SET LOCAL livemv.rewrite = {rewrite}")
                if rewrite == "force":
                    self.session.execute(f"EXPLAIN (VERBOSE) {sql}")
                    used = self.session.connection.execute(
                        "SELECT bool_or(used) FROM livemv.explain_rewrite(%s)", [sql]).fetchall()
                    self.counts["rewritten"] += bool(used[0][0])
                return self.session.answer(sql)
        except psycopg.Error as error:
            if self.session.connection.closed:
                raise Failure(f"the connection was lost: {error}") from error
            return error

    def is_determined(self, sql: str) -> bool:
        return (sql.startswith(("select", "WITH")) and not DEPENDS_ON_PLAN.search(sql)
                and not self.mutable.intersection(CALLS.findall(sql)))

    def compare(self, sql: str) -> bool:
        """Whether the statement is valid."""
        wanted = self.outcome(sql, "off")
        if isinstance(wanted, psycopg.Error):
            return False
        got = self.outcome(sql, "force")
        self.counts["statements"] += 1
        if isinstance(got, psycopg.Error):
            # Which rows an expression sees, and so whether it fails, is up to the plan.
            is_excused = got.sqlstate == TIMEOUT or CALLS.search(sql)
            if got.sqlstate == INTERNAL_ERROR or not is_excused:
                raise Failure(f"only with rewriting: {got}")
        elif self.is_determined(sql):
            self.counts["compared"] += 1
            if got != wanted:
                raise Failure("the rows differ")
        return True

    def maintain(self, sql: str, mode: str) -> None:
        try:
            with self.session.connection.transaction(force_rollback=True):
                self.session.execute(f"CREATE MATERIALIZED VIEW smith AS {sql}")
                self.session.execute(f"SELECT livemv.enable('smith', maintenance => {mode})")
                self.counts["views"] += 1
                self.session.execute(f"{WRITES}; TABLE smith; SELECT livemv.refresh('smith')")
                wrong = self.session.execute("SELECT livemv.verify('smith')").fetchall()[0][0]
                if wrong and self.is_determined(sql):
                    raise Failure(f"as a view with maintenance => {mode}, {wrong} rows are wrong")
        except psycopg.Error as error:
            if self.session.connection.closed or error.sqlstate == INTERNAL_ERROR:
                raise Failure(f"as a view with maintenance => {mode}: {error}") from error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()

    with psycopg.connect(autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {ROLE} LOGIN".encode())
        # Or half of its tables would be the extension's.
        connection.execute("REVOKE ALL ON ALL TABLES IN SCHEMA livemv FROM PUBLIC")
    counts: Counter[str] = Counter()
    random = Random(options.seed)
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        counts["rounds"] += 1
        session = prepare(options.seed, counts["rounds"])
        with session.connection:
            smith = Smith(session, counts)
            for sql in generate(random.randrange(2**31)):
                try:
                    if smith.compare(sql) and sql.startswith(("select", "WITH")):
                        smith.maintain(sql, random.choice(MODES))
                except Failure as failure:
                    print(f"-- round {counts['rounds']}: {failure}\n{sql};", flush=True)
                    counts["failed"] += 1
                if session.connection.closed:
                    return 1
    print(f"{counts['statements']} valid statements, {counts['rewritten']} rewritten, "
          f"{counts['compared']} compared; {counts['views']} views; {counts['failed']} failed")
    return 1 if counts["failed"] or not counts["rewritten"] else 0


if __name__ == "__main__":
    sys.exit(main())
