"""A scenario of sources, live views and steps: how to make one, and how to run it."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from random import Random

import psycopg

from _definitions import CANONICAL, Definitions, Relation
from _sources import LITERALS, Sources, Step

MODES = ["immediate"] * 6 + ["deferred"] * 3 + ["manual"]
RESET = ["DROP SCHEMA IF EXISTS scenario CASCADE", "CREATE SCHEMA scenario",
         "SET search_path = scenario", "SET livemv.rewrite = off"]

# What a statement may raise by itself: a constraint, or a transaction that has already failed.
EXPECTED = {"change": ("23", "21000", "25P02"), "control": ("25", "3B001", "23"),
            "refresh": ("25P02",), "read": (),
            "ddl": ("23", "25", "42", "2BP01", "55006", "21000")}
# A definition that is too slow, or a deadlock with autovacuum.
INCONCLUSIVE = ("57014", "40P01")


@dataclass(frozen=True)
class View:
    name: str
    relation: Relation
    mode: str

    def upstream(self) -> set[str]:
        return set(re.findall("@(v[0-9]+)@", self.relation.sql))

    def create_definition(self) -> str:
        """A plain view that reads no live one, and so is PostgreSQL's own answer."""
        lower = r"\1_definition"
        # Before 18 the server sorts by only one of two keys that it finds equal in a lower view,
        # even where a grouping set has nulled one. Stored rows hide that from it, as OFFSET does.
        if re.search("ROLLUP|CUBE|GROUPING SETS", self.relation.sql):
            lower = f"(SELECT * FROM {lower} OFFSET 0)"
        sql = re.sub("@(v[0-9]+)@", lower, self.relation.sql)
        return f"CREATE VIEW {self.name}_definition AS {sql}"

    def create(self) -> list[str]:
        return [f"CREATE MATERIALIZED VIEW {self.name} AS {self.relation.sql.replace('@', '')}",
                f"SELECT livemv.enable('{self.name}', maintenance => '{self.mode}',"
                " on_stale => 'compute')"]

    def conditions(self, seed: str) -> list[str]:
        """WHERE clauses that a read pushes into the pending changes."""
        random = Random(f"{self.relation.sql}/{seed}")
        columns = [v for v in self.relation.columns if v.kind in LITERALS and v.kind != "json"]

        def comparison() -> str:
            column = random.choice(columns)
            one, other = random.choices(LITERALS[column.kind], k=2)
            operator = random.choice(["=", "=", "=", "<", ">=", "<>"])
            return random.choice([f"{column.sql} {operator} {one}",
                                  f"{one} {operator} {column.sql}",
                                  f"{column.sql} IN ({one}, {other}, NULL)"])

        return [" WHERE " + " AND ".join(comparison() for _ in range(count))
                for count in (1, 1, 2) if columns]

    def query(self, suffix: str = "") -> str:
        columns = (CANONICAL[v.kind].format(v.sql) if v.loose else v.sql
                   for v in self.relation.columns)
        return f"SELECT {', '.join(columns)} FROM {self.name}{suffix}"


@dataclass(frozen=True)
class Scenario:
    settings: list[str]
    setup: list[str]
    views: list[View]
    steps: list[Step]

    def has_clock(self) -> bool:
        return any("now()" in view.relation.sql for view in self.views)


class Failure(Exception):
    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Inconclusive(Exception):
    """PostgreSQL itself rejects a definition, or takes too long over it."""


def make_transaction(random: Random, sources: Sources, views: list[View]) -> list[Step]:
    level = random.choice([""] * 4 + [" ISOLATION LEVEL REPEATABLE READ"])
    steps, savepoints = [Step("BEGIN" + level, "control")], 0
    for _ in range(random.randint(2, 7)):
        roll = random.random()
        if roll < 0.12:
            savepoints += 1
            steps.append(Step("SAVEPOINT s", "control"))
        elif roll < 0.3 and savepoints:
            release = random.random() < 0.4
            savepoints -= release
            steps.append(Step("RELEASE s" if release else "ROLLBACK TO s", "control"))
        elif roll > 0.97:
            steps += sources.ddl()
        elif roll > 0.93:
            steps.append(make_refresh(random, views))
        elif roll > 0.8:
            steps.append(Step("-- read every view", "read"))
        steps.append(sources.change())
    return steps + [Step(random.choice(["COMMIT"] * 9 + ["ROLLBACK"]), "control")]


def make_refresh(random: Random, views: list[View]) -> Step:
    lagging = [view for view in views if view.mode != "immediate"]
    name = random.choice(lagging if lagging and random.random() < 0.8 else views).name
    method = random.choice(["incremental"] * 5 + ["auto", "merge", "swap"])
    return Step(f"SELECT livemv.refresh('{name}', '{method}')", "refresh")


def make_scenario(seed: str) -> Scenario:
    random = Random(seed)
    sources = Sources(random)
    setup = sources.setup()
    definitions = Definitions(random, sources)
    shared_mode = random.choice(MODES + [""] * 4)
    views = []
    for i in range(random.randint(2, 4)):
        relation = definitions.view(random.choice([0, 0, 1, 1, 2]))
        views.append(View(f"v{i}", relation, shared_mode or random.choice(MODES)))
        if random.random() < 0.4 and not relation.is_leaf:
            definitions.views[f"v{i}"] = relation
    lagging = definitions.has_clock or any(view.mode != "immediate" for view in views)
    steps: list[Step] = []
    for _ in range(random.randint(8, 16)):
        roll = random.random()
        if roll < 0.25:
            steps += make_transaction(random, sources, views)
        elif roll < 0.32:
            steps += sources.ddl()
        else:
            steps.append(sources.change())
        if random.random() < (0.4 if lagging else 0.03):
            steps.append(make_refresh(random, views))
    steps += [Step(f"SELECT livemv.refresh('{view.name}', 'incremental')", "refresh")
              for view in views if view.mode != "immediate"]
    settings = [f"SET {setting}" for setting in
                ("work_mem = '64kB'", "enable_seqscan = off", "enable_hashagg = off")
                if random.random() < 0.15]
    settings += ["SET livemv.debug_shortcuts = off"] * (random.random() < 0.3)
    return Scenario(settings, setup, views, steps)


class Runner:
    """Runs one scenario on a connection of its own, and keeps a script that repeats it."""

    def __init__(self, scenario: Scenario, counts: Counter[str]) -> None:
        self.scenario = scenario
        self.counts = counts
        self.script: list[str] = []
        self.hidden_errors: list[str] = []
        self.connection = psycopg.connect(
            autocommit=True, prepare_threshold=None,
            options="-c client_min_messages=debug1 -c jit=off -c synchronous_commit=off"
                    " -c statement_timeout=20s")
        self.connection.add_notice_handler(self.notice)

    def notice(self, notice: psycopg.errors.Diagnostic) -> None:
        message = notice.message_primary or ""
        if message.startswith("livemv: reading the sources"):
            self.counts[f"reads that met error {message[-5:]}"] += 1
        if message.startswith("livemv: recomputing"):
            self.counts[re.sub(r'"?(scenario\.)?\b[vt][0-9]+\w*"?|[0-9]+', "_", message)] += 1
            # No other generated definition can raise an error, so the engine has healed a fault.
            excused = any(view.relation.is_leaf and f".{view.name} " in message
                          for view in self.scenario.views)
            # A long text does not fit in the index by which a window is read in order.
            if "after an error" in message and not excused and "index row" not in message:
                self.hidden_errors.append(f"{message} {notice.message_detail or ''}")

    def rows(self, sql: str) -> Counter[tuple[bytes | None, ...]]:
        result = self.connection.execute(sql).pgresult
        assert result is not None
        return Counter(tuple(result.get_value(row, column) for column in range(result.nfields))
                       for row in range(result.ntuples))

    def ask(self, sql: str) -> object:
        row = self.connection.execute(sql).fetchone()
        assert row is not None
        return row[0]

    def execute(self, step: Step) -> None:
        self.script.append(f"{step.sql};" + (f"\n{step.data}\\." if step.data else ""))
        try:
            if step.data:
                with self.connection.cursor().copy(step.sql) as copy:
                    copy.write(step.data)
            elif step.kind != "read":
                self.connection.execute(step.sql)
        except psycopg.Error as error:
            state, table = error.sqlstate or "", error.diag.table_name or "t"
            # A foreign key may have kept the default partition from going first.
            is_expected = state.startswith(EXPECTED[step.kind]) or "default partition" in str(error)
            if not is_expected or not table.startswith("t"):
                raise
            self.script[-1] = f"-- raises {state}\n{self.script[-1]}"
            self.counts["statements rejected by PostgreSQL"] += 1

    def compare(self, view: View, what: str, setting: str, value: str, suffix: str = "",
                where: str = "") -> None:
        # OFFSET keeps the server from testing one spelling of a key in place of the group's.
        truth = view.query("_definition") if not where else view.query().replace(
            f" FROM {view.name}", f" FROM (TABLE {view.name}_definition OFFSET 0) d{where}")
        want = self.rows(truth)
        probe = [f"SET {setting} = {value}", view.query(suffix) + where,
                 f"SET {setting} = {'off' if setting == 'livemv.rewrite' else 'DEFAULT'}"]
        self.script += [f"{sql};" for sql in probe + [truth]]
        self.connection.execute(probe[0])
        got = self.rows(probe[1])
        self.connection.execute(probe[2])
        if got != want:
            raise Failure(what, f"{view.name} has {list((got - want).elements())[:5]} too many,"
                                f" and lacks {list((want - got).elements())[:5]}")
        del self.script[-4:]
        self.counts["comparisons"] += 1
        self.counts["comparisons with rows"] += bool(want)

    def compare_pending(self, view: View, what: str, step: Step) -> None:
        self.compare(view, what, "livemv.on_stale", "compute")
        for where in view.conditions(step.sql):
            self.compare(view, f"{what}, narrowed", "livemv.on_stale", "compute", where=where)
            self.counts["comparisons with conditions"] += 1

    def require(self, sql: str, what: str, why: str = "SELECT ''") -> None:
        self.script.append(f"{sql};")
        if not self.ask(sql):
            reason = str(self.ask(why))
            if "fold_timeout" in reason:  # a few self-joins grow to a million rows
                raise Inconclusive(reason)
            raise Failure(what, reason)
        self.script.pop()

    def check_spellings(self, view: View) -> None:
        for value in view.relation.columns:
            if value.loose and value.origin:
                table, column = value.origin
                self.require(
                    f'SELECT NOT EXISTS (SELECT {value.sql}::text COLLATE "C" FROM {view.name}'
                    f' WHERE {value.sql} IS NOT NULL EXCEPT SELECT {column}::text COLLATE "C"'
                    f" FROM {table})", "a spelling that no source row has")

    def check_committed(self, step: Step) -> None:
        current: set[str] = set()
        for view in self.scenario.views:
            is_fresh = f"SELECT livemv.is_fresh('{view.name}')"
            follows = view.mode == "immediate" or f"refresh('{view.name}'" in step.sql
            if follows and view.upstream() <= current and "now()" not in view.relation.sql:
                current.add(view.name)
                self.require(is_fresh, "stale", "SELECT concat_ws(': ', stale_reason, last_error)"
                             f" FROM livemv.status WHERE view = '{view.name}'::regclass")
            if view.name in current or self.ask(is_fresh):
                self.compare(view, "stored rows", "livemv.on_stale", "serve")
                self.check_spellings(view)
            else:
                self.compare_pending(view, "read of a stale view", step)
            # Spellings that are equal give a definition more right results than verify can tell.
            if view.name in current and not any(v.loose for v in view.relation.columns):
                self.require(f"SELECT livemv.verify('{view.name}') = 0", "verify")

    def one_time(self) -> AbstractContextManager[object]:
        """Gives the statements inside one now(), where that matters."""
        return self.connection.transaction() if self.scenario.has_clock() else nullcontext()

    def check(self, step: Step) -> None:
        status = self.connection.info.transaction_status
        if status == psycopg.pq.TransactionStatus.IDLE:
            with self.one_time():
                self.check_committed(step)
        elif status == psycopg.pq.TransactionStatus.INTRANS and step.kind == "read":
            for view in self.scenario.views:
                self.compare_pending(view, "read after own writes", step)
        if self.hidden_errors:
            raise Failure("recomputed after an error", self.hidden_errors[0])

    def create(self) -> None:
        for sql in RESET + self.scenario.settings:
            self.execute(Step(sql, "refresh"))
        try:
            for sql in self.scenario.setup:
                self.execute(Step(sql))
            for view in self.scenario.views:
                self.execute(Step(view.create_definition()))
                self.rows(view.query("_definition"))
        except psycopg.Error as error:
            raise Inconclusive(f"{error.sqlstate} {error.diag.message_primary}") from error
        for view in self.scenario.views:
            for sql in view.create():
                self.execute(Step(sql, "refresh"))
            strategy = self.ask(
                f"SELECT strategy FROM livemv.status WHERE view = '{view.name}'::regclass")
            self.counts[f"views with strategy {strategy}"] += 1

    def run(self) -> None:
        try:
            self.create()
            self.check(Step(""))
            for step in self.scenario.steps:
                self.execute(step)
                self.check(step)
                self.counts["steps"] += 1
            if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                for view in self.scenario.views:
                    with self.one_time():
                        self.compare(view, "read by name", "livemv.on_stale", "compute")
                        self.compare(view, "rewritten query", "livemv.rewrite", "force",
                                     "_definition")
        except psycopg.Error as error:
            if error.sqlstate in INCONCLUSIVE:
                raise Inconclusive(f"{error.sqlstate} {error.diag.message_primary}") from error
            kind = f"error {error.sqlstate}" if error.sqlstate else "lost connection"
            raise Failure(kind, str(error).strip()) from error
        finally:
            self.connection.close()
