"""Random source tables, and random changes to them."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

# Few values, so that rows collide. Some are equal but spelled differently.
LITERALS = {
    "int": ["0", "1", "2", "3", "4", "-1"],
    "numeric": ["1", "1.0", "1.00", "2.5", "2.50", "-2.5", "0", "0.001", "12345678901234567890.1"],
    "text": ["'a'", "'b'", "'B'", "'c'", "''"],
    "ci": ["'a'", "'A'", "'b'", "'B'", "'c'"],
    "bool": ["true", "false"],
    "date": ["'2024-01-01'", "'2024-01-02'", "'2024-02-29'", "'2025-01-01'"],
    "interval": ["'1 day'", "'24 hours'", "'1 mon'", "'90 min'"],
    "float8": ["0.5", "1", "2.25", "-4"],  # their sums are exact
    "json": ["'{}'", "'{ }'", "'[1, 2]'"],
}
SPECIAL_NUMERICS = ["'NaN'", "'Infinity'", "'-Infinity'"]
# A numeric has no room for all the places of their squares.
EXTREME_NUMERICS = ["1e-9000", "3e-9000", "-7e-16383"]
# It is stored compressed.
DULL_TEXT = "repeat('x', 5000)"
# It is stored out of line, and is too long for a B-tree.
LONG_TEXT = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 120) g)"

# name, kind, declaration
COLUMNS = [
    ("id", "int", "int"),
    ("k", "int", "int"),
    ("j", "int", "int"),
    ("n", "numeric", "numeric"),
    ("d", "numeric", "numeric(30, 2)"),
    ("s", "text", "text"),
    ("c", "ci", "text COLLATE ci"),
    ("b", "bool", "bool"),
    ("day", "date", "date"),
    ("span", "interval", "interval"),
    ("f", "float8", "float8"),
    ("doc", "json", "json"),
]
IDS = 16

PRELUDE = [
    """DO $$ BEGIN
  CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION ci FROM "C"; -- a server without ICU
END $$""",
    "CREATE TYPE pair AS (number bigint, word text)",
    "CREATE FUNCTION shift(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT x + 1'",
    "CREATE FUNCTION add_square(a bigint, x int) RETURNS bigint IMMUTABLE STRICT RETURN a + x * x",
    "CREATE AGGREGATE squares(int) (SFUNC = add_square, STYPE = bigint, INITCOND = 0)",
    "SELECT livemv.declare_aggregate('squares(int)', 'int8pl', 'int8um')",
]


@dataclass
class Table:
    name: str
    columns: list[tuple[str, str, str]]
    key: str  # "", "PRIMARY KEY" or "UNIQUE", on id
    layout: str  # "plain", "partitioned" or "inherited"
    not_null: list[str]
    parent: str = ""  # the table whose id its k references

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self.columns]


@dataclass(frozen=True)
class Step:
    """One statement. `kind` says which errors it may raise and what is checked after it."""

    sql: str
    kind: str = "change"  # or "ddl", "control", "refresh", "read"
    data: str = ""  # for COPY


class Sources:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.specials = random.random() < 0.25
        self.extremes = random.random() < 0.15
        self.long_texts = random.random() < 0.25
        self.bulk_left = 1 if random.random() < 0.3 else 0
        self.tables = [self.make_table(f"t{i}") for i in range(random.choice([1, 2, 3, 3]))]
        first = self.tables[0]
        for table in self.tables[1:]:
            if first.key and first.layout != "inherited" and random.random() < 0.5:
                table.parent = first.name

    def make_table(self, name: str) -> Table:
        random = self.random
        columns = COLUMNS[:3] + [
            c for c in COLUMNS[3:] if random.random() < (0.8 if c[0] == "n" else 0.45)]
        key = random.choice(["", "", "PRIMARY KEY", "PRIMARY KEY", "UNIQUE"])
        layout = random.choice(["plain"] * 5 + ["partitioned"] * 2 + ["inherited"])
        not_null = [c for c in ("k", "j") if random.random() < 0.2]
        return Table(name, columns, key, layout, not_null + ["id"] * (key == "PRIMARY KEY"))

    def setup(self) -> list[str]:
        statements = list(PRELUDE)
        for table in self.tables:
            statements += self.create(table)
            statements += [self.insert(table, 1) for _ in range(self.random.randrange(14))]
        statements.append(self.plain_view("CREATE"))
        return statements

    def create(self, table: Table) -> list[str]:
        name, random = table.name, self.random
        parts = [f"{c} {declared}" + " NOT NULL" * (c in table.not_null)
                 for c, _, declared in table.columns]
        if table.key:
            parts.append(f"CONSTRAINT {name}_key {table.key} (id)")
        if table.parent:
            action = "CASCADE" if "k" in table.not_null else random.choice(["CASCADE", "SET NULL"])
            parts.append(f"CONSTRAINT {name}_parent FOREIGN KEY (k) REFERENCES {table.parent} (id)"
                         f" ON DELETE {action} ON UPDATE CASCADE")
        partitioned = table.layout == "partitioned"
        statements = [f"CREATE TABLE {name} ({', '.join(parts)})"
                      + " PARTITION BY RANGE (id)" * partitioned]
        if partitioned:
            # Its columns are in another order than its parent's.
            backwards = ", ".join(reversed(parts[:len(table.columns)]))
            statements += [f"CREATE TABLE {name}_low ({backwards})", self.attach(table),
                           f"CREATE TABLE {name}_rest PARTITION OF {name} DEFAULT"]
        elif table.layout == "inherited":
            statements.append(f"CREATE TABLE {name}_low (own int) INHERITS ({name})")
        statements += [f"CREATE INDEX ON {name} ({c})" for c in "kj" if random.random() < 0.4]
        return statements

    @staticmethod
    def attach(table: Table) -> str:
        return (f"ALTER TABLE {table.name} ATTACH PARTITION {table.name}_low"
                " FOR VALUES FROM (MINVALUE) TO (6)")

    def plain_view(self, verb: str) -> str:
        table = self.random.choice(self.tables).name
        return (f"{verb} VIEW plain AS SELECT id, k, j + {self.random.randrange(2)} AS j"
                f" FROM {table} WHERE {self.condition()}")

    def literal(self, table: Table, column: str) -> str:
        random = self.random
        if column not in table.not_null and random.random() < 0.15:
            return "NULL"
        if column == "id":
            return str(random.randrange(IDS))
        if column == "n" and self.specials and random.random() < 0.2:
            return random.choice(SPECIAL_NUMERICS)
        if column == "n" and self.extremes and random.random() < 0.7:
            return random.choice(EXTREME_NUMERICS)
        return random.choice(LITERALS[next(k for c, k, _ in table.columns if c == column)])

    def value(self, table: Table, column: str) -> str:
        if column == "k" and table.parent:
            return (f"(SELECT min(id) FROM {table.parent}"
                    f" WHERE id >= {self.random.randrange(IDS // 2)})")
        if column == "s" and self.long_texts and self.random.random() < 0.2:
            return self.random.choice([LONG_TEXT, DULL_TEXT])
        return self.literal(table, column)

    def condition(self) -> str:
        random = self.random
        return random.choice([
            f"id = {random.randrange(IDS)}", f"id = {random.randrange(IDS)}",
            f"k = {random.randrange(4)}", f"j = {random.randrange(4)}", "k IS NULL",
            f"id % 3 = {random.randrange(3)}", f"id > {random.randrange(IDS)}", "k <> j"])

    def target(self, table: Table) -> str:
        direct = table.layout != "plain" and self.random.random() < 0.25
        return f"{table.name}_low" if direct else table.name

    def row(self, table: Table) -> str:
        return f"({', '.join(self.value(table, c) for c in table.names)})"

    def insert(self, table: Table, count: int = 0) -> str:
        rows = [self.row(table) for _ in range(count or self.random.choice([1, 1, 2, 4]))]
        if not count and self.random.random() < 0.15:
            rows.append(rows[0])
        target = self.target(table) if table.layout == "inherited" else table.name
        return (f"INSERT INTO {target} ({', '.join(table.names)}) VALUES {', '.join(rows)}"
                + " ON CONFLICT DO NOTHING" * bool(table.key))

    def assignments(self, table: Table) -> str:
        random = self.random
        columns = random.sample(table.names[1:], random.choice([1, 1, 2]))
        choices = [", ".join(f"{c} = {self.value(table, c)}" for c in columns)] * 7
        return random.choice(choices + [f"id = {random.randrange(IDS)}", "j = DEFAULT", "j = 1"])

    def update(self, table: Table) -> str:
        change = self.random.choice([self.assignments(table)] * 6 + ["j = j", "j = (j + 1) % 4"])
        return f"UPDATE {self.target(table)} SET {change} WHERE {self.condition()}"

    def delete(self, table: Table) -> str:
        target = self.target(table)
        if self.random.random() < 0.2:  # one of several duplicates
            return (f"DELETE FROM {target} WHERE (tableoid, ctid) IN (SELECT tableoid, ctid"
                    f" FROM {target} ORDER BY k, j, id LIMIT 1)")
        return f"DELETE FROM {target} WHERE {self.condition()}"

    def simple_change(self, table: Table) -> str:
        form = self.random.choice(["insert"] * 3 + ["update"] * 3 + ["delete"] * 2)
        if form == "insert":
            return self.insert(table)
        return self.update(table) if form == "update" else self.delete(table)

    def merge(self, table: Table) -> str:
        ids = ", ".join(f"({i})" for i in self.random.sample(range(IDS), 4))
        values = ", ".join(["x"] + [self.value(table, c) for c in table.names[1:]])
        return (f"MERGE INTO {table.name} USING (VALUES {ids}) m (x) ON id = x"
                " WHEN MATCHED AND j = 1 THEN DELETE"
                f" WHEN MATCHED THEN UPDATE SET j = {self.value(table, 'j')}"
                f" WHEN NOT MATCHED THEN INSERT ({', '.join(table.names)}) VALUES ({values})")

    def copy(self, table: Table) -> Step:
        rows = [[str(self.random.randrange(IDS * 4))]
                + [self.literal(table, c) for c in table.names[1:]] for _ in range(3)]
        lines = ("\t".join(r"\N" if v == "NULL" else v.strip("'") for v in row) for row in rows)
        return Step(f"COPY {table.name} ({', '.join(table.names)}) FROM STDIN",
                    data="".join(line + "\n" for line in lines))

    def bulk(self, table: Table) -> str:
        self.bulk_left -= 1
        k = self.value(table, "k") if table.parent else "g % 40"
        rest = "".join(", " + self.literal(table, c) for c in table.names[3:])
        return (f"INSERT INTO {table.name} ({', '.join(table.names)})"
                f" SELECT g, {k}, g % 30{rest} FROM generate_series(100, 220) g")

    def change(self) -> Step:
        random = self.random
        table = random.choice(self.tables)
        roll = random.random()
        if roll < 0.12 and len(self.tables) > 1:
            first, second = map(self.simple_change, random.sample(self.tables, 2))
            return Step(f"WITH other AS ({first}) {second}")
        if 0.12 <= roll < 0.17:
            return Step(self.merge(table))
        if 0.17 <= roll < 0.21:
            return self.copy(table)
        if 0.21 <= roll < 0.23:
            return Step(f"TRUNCATE {self.target(table)} CASCADE", "ddl")
        if 0.23 <= roll < 0.28 and self.bulk_left:
            return Step(self.bulk(table))
        if 0.28 <= roll < 0.33 and table.key:
            return Step(f"INSERT INTO {table.name} ({', '.join(table.names)})"
                        f" VALUES {self.row(table)} ON CONFLICT (id) DO UPDATE SET j = excluded.j",
                        "ddl")  # its key may have been dropped
        return Step(self.simple_change(table))

    def ddl(self) -> list[Step]:
        random = self.random
        table = random.choice(self.tables)
        name, alter = table.name, f"ALTER TABLE {table.name}"
        choices = [
            [f"{alter} ADD extra int DEFAULT 1"], [f"{alter} DROP extra"],
            [f"{alter} ADD extra float8 DEFAULT random() * 0"],  # rewrites the table
            [f"{alter} RENAME j TO renamed; {alter} RENAME renamed TO j"],
            [f"{alter} ALTER j DROP NOT NULL", f"UPDATE {name} SET j = NULL WHERE id % 2 = 0"],
            [f"{alter} DROP CONSTRAINT {name}_key"], [f"{alter} DROP CONSTRAINT {name}_parent"],
            [f"CREATE INDEX ON {name} (k, j)"], [f"ANALYZE {name}"], [f"VACUUM FULL {name}"],
            ["SELECT livemv.undeclare_aggregate('squares(int)')"],
            [self.plain_view("CREATE OR REPLACE")],
            ["CREATE OR REPLACE FUNCTION shift(x int) RETURNS int IMMUTABLE LANGUAGE sql"
             f" AS 'SELECT x + {random.randrange(3)}'"],
        ]
        away = self.insert(table).replace(f"INTO {name} ", f"INTO {name}_low ")
        if table.layout == "partitioned":
            choices += [[f"{alter} DETACH PARTITION {name}_low", away, self.attach(table)]] * 5
            choices += [[f"{alter} DETACH PARTITION {name}_rest",
                         f"{alter} DETACH PARTITION {name}_low CONCURRENTLY", self.attach(table),
                         f"{alter} ATTACH PARTITION {name}_rest DEFAULT"],
                        [f"CREATE TABLE spare (LIKE {name}_low INCLUDING ALL);"
                         f" INSERT INTO spare TABLE {name}_low; DROP TABLE {name}_low;"
                         f" ALTER TABLE spare RENAME TO {name}_low", self.attach(table)]] * 2
        if table.layout in ("partitioned", "inherited"):
            choices += [[f"TRUNCATE {name}_low CASCADE"]] * 2
        if table.layout == "inherited":
            choices += [[f"{alter}_low NO INHERIT {name}", away, f"{alter}_low INHERIT {name}"]] * 5
        if not any(t.parent for t in self.tables):  # a replica's writes skip foreign keys
            choices.append([f"SET session_replication_role = replica; {self.simple_change(table)};"
                            " RESET session_replication_role"])
        return [Step(sql, "ddl") for sql in random.choice(choices)]
