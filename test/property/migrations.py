"""Unions, redefine, suspend and maintained tables, in random stacks, among writes and savepoints.

Every relation has the columns k and v. A model expands each one down to the base tables, and what
PostgreSQL answers to that is what a read must give: by name, rewritten, and from a cached plan.
"""

import copy
import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import psycopg

from _churn import parse_arguments

TABLES = ["t0", "t1", "t2"]
KINDS = ["union"] * 3 + ["view"] + ["immediate"] * 3 + ["deferred", "manual", "table", "table"]
SHAPES = [
    "SELECT k, v FROM {0} a",
    "SELECT k, -v AS v FROM {0} a WHERE v % 3 <> 1",
    "SELECT k, max(v) AS v FROM {0} a GROUP BY k",
    "SELECT count(*)::int % 4 AS k, v FROM {0} a GROUP BY v",
    "SELECT DISTINCT a.k, b.v FROM {0} a JOIN {1} b ON a.v = b.k",
    "SELECT a.k, min(b.v) AS v FROM {0} a LEFT JOIN {1} b USING (k) GROUP BY a.k",
    "SELECT k, v FROM {0} a WHERE NOT EXISTS (SELECT FROM {1} b WHERE b.v = a.v + 1)",
    "SELECT k, v FROM {0} a EXCEPT SELECT k, v FROM {1} b",
]


@dataclass
class Relation:
    kind: str
    reads: list[str]
    shape: str = ""
    extra_columns: int = 0

    def definition(self) -> str:
        query = self.shape.format(*self.reads)
        extras = "".join(f", k + {i} AS extra_{i}" for i in range(self.extra_columns))
        return f"SELECT k, v{extras} FROM ({query}) q" if extras else query


@dataclass
class Model:
    relations: dict[str, Relation] = field(default_factory=dict)
    suspended: set[str] = field(default_factory=set)
    value_type: str = "int"

    def expanded(self, name: str) -> str:
        if name in TABLES:
            return name
        relation = self.relations[name]
        inputs = [self.expanded(read) for read in relation.reads]
        if relation.kind != "union":
            return f"({relation.shape.format(*inputs)})"
        arms = [f"SELECT 0 AS k, 0::{self.value_type} AS v WHERE false"]
        return f"({' UNION ALL '.join(arms + [f'SELECT k, v FROM {i} m' for i in inputs])})"

    def before(self, name: str) -> list[str]:
        return TABLES + [other for other in self.relations if other < name]

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, relation in self.relations.items() if relation.kind in kinds]

    def possible_members(self, union: str) -> list[str]:
        return [name for name in self.before(union)
                if name in TABLES or not self.relations[name].extra_columns]

    def refreshable(self) -> list[str]:
        """A table with a constraint is not, while a source of it is suspended."""
        tables = [] if self.suspended else self.of_kind("table")
        return self.of_kind("immediate", "deferred", "manual") + tables

    def is_prompt(self, name: str) -> bool:
        return name in TABLES or (self.relations[name].kind not in ("deferred", "manual")
                                  and all(map(self.is_prompt, self.relations[name].reads)))


class Scenario:
    def __init__(self, seed: str) -> None:
        self.dice = Random(seed)
        self.model = Model()
        self.script: list[str] = []
        self.db = psycopg.connect(
            autocommit=True, prepare_threshold=None,
            options="-c search_path=scenario -c livemv.rewrite=off -c jit=off")

    def run(self, sql: str) -> Counter[tuple[object, ...]]:
        self.script.append(f"{sql};")
        cursor = self.db.execute(sql)
        return Counter(cursor.fetchall() if cursor.description else [])

    def call(self, function: str, *arguments: str) -> None:
        self.run(f"SELECT livemv.{function}({', '.join(f'$${a}$$' for a in arguments)})")

    def choose_query(self, name: str) -> Relation:
        relation, earlier = self.model.relations[name], self.model.before(name)
        relation.shape = self.dice.choice(SHAPES)
        relation.reads = [self.dice.choice(earlier + earlier[-2:])
                          for _ in range(2 if "{1}" in relation.shape else 1)]
        return relation

    def create(self, name: str, kind: str) -> None:
        relation = self.model.relations[name] = Relation(kind, [])
        if kind == "union":
            relation.reads = self.dice.sample(self.model.before(name), 2)
            self.call("create_union", name, f"{{{','.join(relation.reads)}}}")
            return
        query = self.choose_query(name).definition()
        if kind == "view":
            self.run(f"CREATE VIEW {name} AS {query}")
        elif kind == "table":
            self.run(f"CREATE TABLE {name} (k int, v int)")
            self.call("maintain_table", name, query)
            if self.dice.random() < 0.5:
                self.run(f"ALTER TABLE {name} ADD CHECK (v < 1000)")
        else:
            self.run(f"CREATE MATERIALIZED VIEW {name} WITH (livemv.maintenance = {kind},"
                     f" livemv.on_stale = compute) AS {query}")

    def set_up(self) -> None:
        self.run("DROP SCHEMA IF EXISTS scenario CASCADE; CREATE SCHEMA scenario;"
                 " CREATE TABLE t0 (k int, v int); CREATE TABLE t1 (v int, k int);"
                 " CREATE TABLE t2 (k int, v int) PARTITION BY LIST (k);"
                 " CREATE TABLE t2_0 PARTITION OF t2 FOR VALUES IN (0, 1);"
                 " CREATE TABLE t2_1 PARTITION OF t2 DEFAULT")
        for table in TABLES:
            self.run(f"INSERT INTO {table} (k, v) SELECT i % 4, i FROM generate_series(0, 5) i;"
                     f" ANALYZE {table}")
        # A table with a constraint may not read a deferred view.
        left_out = self.dice.choice(["table", "deferred"])
        for i in range(self.dice.randint(4, 7)):
            self.create(f"r{i}", self.dice.choice([kind for kind in KINDS if kind != left_out]))
        # A plain view is suspended only if a materialized one reads it.
        reads = " UNION ALL ".join(f"SELECT v FROM {name}"
                                   for name in ["t0"] + self.model.of_kind("view", "union"))
        self.run(f"CREATE MATERIALIZED VIEW anchor AS {reads} WITH NO DATA")
        for name in self.model.relations:
            self.run(f"PREPARE read_{name} AS SELECT k, v FROM {name}")

    def write(self) -> None:
        table, k, v = self.dice.choice(TABLES), self.dice.randrange(4), self.dice.randrange(8)
        self.run(self.dice.choice(
            [f"INSERT INTO {table} (k, v) VALUES ({k}, {v}), ({v % 4}, {k})"] * 5
            + [f"UPDATE {table} SET k = {k}, v = 7 - v WHERE k = {v % 4}"] * 3
            + [f"DELETE FROM {table} WHERE v = {v}"] * 3 + [f"TRUNCATE {table}"]))

    def change_members(self) -> None:
        unions = self.model.of_kind("union")
        if not unions or self.model.suspended:
            return
        union = self.dice.choice(unions)
        members = self.model.relations[union].reads
        member = self.dice.choice(self.model.possible_members(union) + members[:1])
        self.call("union_drop" if member in members else "union_add", union, member)
        (members.remove if member in members else members.append)(member)

    def redefine(self) -> None:
        names = self.model.refreshable() + self.model.of_kind("view")
        if not names:
            return
        name = self.dice.choice(names)
        relation = self.choose_query(name)
        if relation.kind == "table":
            self.call("maintain_table", name, relation.definition())
        elif relation.kind == "view":
            self.run(f"CREATE OR REPLACE VIEW {name} AS {relation.definition()}")
        else:
            relation.extra_columns += self.dice.random() < 0.3
            self.call("redefine", name, relation.definition())

    def suspend_or_resume(self) -> None:
        suspended = self.model.suspended
        table = self.dice.choice(TABLES + ["t2_0"] + self.model.of_kind("table")
                                 + sorted(suspended) * 8)
        self.call("resume" if table in suspended else "suspend", table)
        suspended ^= {table}

    def retype(self) -> None:
        if any(not relation.reads for relation in self.model.relations.values()):
            return  # a union with no members has none to take a type from
        tables = TABLES + self.model.of_kind("table")
        self.model.value_type = "bigint" if self.model.value_type == "int" else "int"
        for table in self.dice.sample(tables, len(tables)):
            self.call("suspend", table)
        for table in tables:
            self.run(f"ALTER TABLE {table} ALTER v TYPE {self.model.value_type}")
        self.write()
        held = sorted(self.model.suspended | set(tables))
        for table in self.dice.sample(held, len(held)):
            self.call("resume", table)
        self.model.suspended.clear()

    def refresh(self) -> None:
        if names := self.model.refreshable():
            method = self.dice.choice(["incremental", "incremental", "merge", "swap"])
            self.call("refresh", self.dice.choice(names), method)

    def step(self) -> None:
        self.dice.choice([self.write] * 6 + [self.change_members] * 4 + [self.redefine] * 4
                         + [self.suspend_or_resume] * 2 + [self.refresh, self.retype])()

    def transaction(self) -> None:
        self.run("BEGIN" + self.dice.choice(["", "", " ISOLATION LEVEL REPEATABLE READ"]))
        at_start = copy.deepcopy(self.model)
        for _ in range(self.dice.randint(2, 4)):
            if self.dice.random() < 0.3:
                self.run("SAVEPOINT s")
                at_savepoint = copy.deepcopy(self.model)
                self.step()
                if self.dice.random() < 0.6:
                    self.run("ROLLBACK TO s")
                    self.model = at_savepoint
            else:
                self.step()
            if self.dice.random() < 0.3:
                self.check(committed=False)
        if self.dice.random() < 0.15:
            self.run("ROLLBACK")
            self.model = at_start
        else:
            self.run("COMMIT")

    def compare(self, name: str, committed: bool) -> None:
        columns = "k, v, pg_typeof(v)::text"
        expanded = f"SELECT {columns} FROM {self.model.expanded(name)} e"
        want = self.run(expanded)
        reads = {"by name": self.run(f"SELECT {columns} FROM {name}")}
        self.run("SET livemv.rewrite = force")
        reads["rewritten"] = self.run(expanded)
        self.run("SET livemv.rewrite = off")
        if self.model.value_type == "int":  # a prepared statement keeps its result's types
            rows = self.run(f"EXECUTE read_{name}").elements()
            reads["prepared"] = Counter(row + ("integer",) for row in rows)
        for how, got in reads.items():
            assert got == want, f"{name} {how} has {got - want} too many, and lacks {want - got}"
        if (committed and not self.model.suspended and self.model.is_prompt(name)
                and self.model.relations[name].kind in ("immediate", "table")):
            stale = self.run("SELECT stale_reason, last_error FROM livemv.status"
                             f" WHERE view = '{name}'::regclass AND NOT fresh")
            assert not stale, f"{name} is stale: {stale}"

    def check(self, committed: bool) -> None:
        start = len(self.script)
        for name in self.model.relations:
            self.compare(name, committed)
        del self.script[start:]

    def play(self) -> None:
        with self.db:
            try:
                self.set_up()
                for _ in range(10):
                    self.dice.choice([self.step, self.transaction])()
                    self.check(committed=True)
            except (AssertionError, psycopg.Error):
                print(*self.script, sep="\n")
                raise


def main() -> None:
    arguments = parse_arguments(__doc__, seconds=5)
    deadline, count = time.monotonic() + arguments.seconds, 0
    while count == 0 or time.monotonic() < deadline:
        count += 1
        print(f"scenario {arguments.seed}.{count}")
        Scenario(f"{arguments.seed}.{count}").play()


if __name__ == "__main__":
    main()
