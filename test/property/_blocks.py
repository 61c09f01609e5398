"""Random views, and queries that differ from them a little. Each has exactly one right result."""

from __future__ import annotations

import re
from copy import deepcopy
from dataclasses import dataclass, field
from random import Random

SCHEMA = """
DO $$ BEGIN
  CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION anycase FROM "C"; -- a server without ICU
END $$;
CREATE TABLE area (id int PRIMARY KEY, n int, s text NOT NULL);
CREATE TABLE item (id int PRIMARY KEY, area int NOT NULL REFERENCES area, n int NOT NULL,
                   p numeric(5,2), w numeric, s varchar(5), up int REFERENCES item);
CREATE TABLE fact (id int PRIMARY KEY, item int NOT NULL REFERENCES item, area int REFERENCES area,
                   n int, m bigint NOT NULL, p numeric(5,2), w numeric, s text,
                   c text COLLATE anycase, t timestamp, z timestamptz, d date NOT NULL);
CREATE TABLE bag (item int, n smallint, s text);
CREATE FUNCTION costly(bool) RETURNS bool LANGUAGE plpgsql STABLE COST 10000
  AS 'BEGIN RETURN $1; END';
CREATE FUNCTION peek(value text, visible text[]) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.0001
  AS $$ BEGIN ASSERT (value = ANY (visible)) IS NOT FALSE OR value IS NULL, 'saw ' || value;
              RETURN true; END $$;
"""
COLUMNS = {
    "area": {"id": "int", "n": "int", "s": "text"},
    "item": {"id": "int", "area": "int", "n": "int", "p": "money", "w": "loose", "s": "text",
             "up": "int"},
    "fact": {"id": "int", "item": "int", "area": "int", "n": "int", "m": "int", "p": "money",
             "w": "loose", "s": "text", "c": "anycase", "t": "time", "z": "zoned", "d": "date"},
    "bag": {"item": "int", "n": "int", "s": "text"},
}
JOINS = [("fact", "item", "item", "id"), ("fact", "area", "area", "id"),
         ("item", "area", "area", "id"), ("item", "up", "item", "id"),
         ("bag", "item", "item", "id"), ("bag", "item", "fact", "item"),
         ("fact", "item", "item", "id"), ("fact", "m", "item", "n"), ("fact", "w", "item", "w"),
         ("fact", "s", "item", "s")]
DAYS = ["'2023-12-31'", "'2024-01-01'", "'2024-01-15'", "'2024-02-01'", "'2024-03-31'",
        "'2024-04-01'"]
TIMES = DAYS + ["'2023-12-31 23:30'", "'2024-01-31 23:59:59.999999'", "'2024-03-31 01:30'",
                "'2024-04-01 06:00'", "'2024-02-01 00:10'"]
LITERALS = {
    "int": ["0", "1", "2", "3", "4", "5"], "money": ["0", "1.5", "2", "2.25", "-3"],
    "loose": ["1", "1.0", "1.5", "1.50", "2"], "text": ["'a'", "'ab'", "'A'", "'b'", "''"],
    "anycase": ["'a'", "'A'", "'b'", "'B'"], "time": TIMES, "zoned": TIMES, "date": DAYS,
    "other": [],
}
# Equal values of these kinds can be spelled differently, so a group shows them through this.
ONE_SPELLING = {"loose": "trim_scale({})", "anycase": 'lower({} COLLATE "C")'}
ZONES = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "Etc/GMT-2", "America/St_Johns"]
UNITS = ["hour", "day", "week", "month", "quarter", "year"]


def random_row(random: Random, table: str, key: int, keys: dict[str, list[int]]) -> str | None:
    """An INSERT, or None if the row would have nothing to refer to."""
    required = {"area.s", "item.area", "item.n", "fact.item", "fact.m", "fact.d"}
    values = []
    for column, kind in COLUMNS[table].items():
        parent = {"area": "area", "item": "item", "up": "item"}.get(column)
        pool = [str(k) for k in keys[parent]] if parent and table != "bag" else LITERALS[kind]
        if column == "id":
            values.append(str(key))
        elif f"{table}.{column}" not in required and (not pool or random.random() < 0.2):
            values.append("NULL")
        elif pool:
            values.append(random.choice(pool))
        else:
            return None
    keys[table].append(key)
    return f"INSERT INTO {table} VALUES ({', '.join(values)})"


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str
    base: Value | None = None  # the time that a bucket is of

    def shown(self) -> str:
        return ONE_SPELLING.get(self.kind, "{}").format(self.sql)


@dataclass
class Table:
    name: str
    alias: str
    join: str = ""
    on: list[str] = field(default_factory=list)


@dataclass
class Block:
    tables: list[Table]
    where: list[str] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)  # the keys, if it is grouped
    aggregates: list[str] = field(default_factory=list)
    having: list[str] = field(default_factory=list)
    form: str = "rows"  # or distinct, groups, ROLLUP, CUBE
    shows_level: bool = False
    hides_keys: bool = False
    window: str = ""
    limit: str = ""
    series: str = ""  # where a set-returning function stands: outputs, order or window

    def is_grouped(self) -> bool:
        return self.form not in ("rows", "distinct")

    def outputs(self, normalized: bool) -> list[str]:
        collapses = normalized and self.form != "rows"
        outputs = [v.shown() if collapses else v.sql for v in self.values]
        if self.is_grouped():
            outputs = outputs[self.hides_keys:] + self.aggregates
        if self.form in ("ROLLUP", "CUBE") and self.values and self.shows_level:
            outputs.append(f"grouping({', '.join(v.sql for v in self.values)})")
        return outputs or ["1"]

    def sql(self, normalized: bool = True) -> str:
        outputs = self.outputs(normalized)
        order = ", ".join(f'({o})::text COLLATE "C"' for o in self.outputs(True))
        if self.window and self.form != "distinct" and self.values:
            key = self.values[0].sql
            # Before 18 the server does not sort by a key that a filter pins, even where a grouping
            # set has nulled it, so its own answer depends on the plan.
            if self.form in ("ROLLUP", "CUBE"):
                key = f"grouping({key})"
            outputs.append(f"{self.window} OVER (PARTITION BY {key})")
        series = "generate_series(1, 2)"
        if self.series == "window":
            outputs += [f"count(*) OVER (PARTITION BY {series})", "unnest(ARRAY[7, 8, 9])"]
        outputs += [series, "unnest(ARRAY[7, 8, 9])"] * (self.series == "outputs")
        text = "SELECT DISTINCT " if self.form == "distinct" else "SELECT "
        text += ", ".join(f"{o} AS c{i}" for i, o in enumerate(outputs)) + " FROM "
        for table in self.tables:
            text += f"{table.join} {table.name} {table.alias} "
            text += f"ON {' AND '.join(table.on)} " if table.on else ""
        text += f"WHERE {' AND '.join(self.where)} " if self.where else ""
        keys = ", ".join(v.sql for v in self.values)
        if self.is_grouped():
            sets = self.form != "groups" and keys
            text += f"GROUP BY {self.form} ({keys}) " if sets else f"GROUP BY {keys} " * bool(keys)
            text += f"HAVING {' AND '.join(self.having)} " if self.having else ""
        if self.limit and self.form == "rows":
            text += f"ORDER BY {order} {self.limit}"
        elif self.series == "order" and self.form != "distinct":
            text += f"ORDER BY {series}"
        return text.strip()


class Generator:
    def __init__(self, random: Random) -> None:
        self.random = random
        # By table and column, an array of the values that a row-level policy lets the reader see.
        self.visible: dict[tuple[str, str], str] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def some(self, items: list, keep: float = 0.6) -> list:
        return [item for item in items if self.chance(keep)]

    def columns(self, tables: list[Table]) -> list[Value]:
        return [Value(f"{t.alias}.{column}", kind)
                for t in tables for column, kind in COLUMNS[t.name].items()]

    def bucket(self, time: Value) -> Value:
        pick = self.random.choice
        source = time.sql
        if time.kind == "zoned" and self.chance(0.3):
            return Value(f"date_trunc('{pick(UNITS)}', {source}, '{pick(ZONES)}')", "zoned", time)
        kind = "time" if time.kind == "time" else "zoned"
        if time.kind == "zoned" and self.chance(0.4):
            source, kind = f"({source} AT TIME ZONE '{pick(ZONES)}')", "time"
        stride = pick(["30 min", "1 hour", "6 hours", "1 day", "14 days"])
        seconds, epoch = pick([1800, 3600, 7200, 86400]), f"extract(epoch FROM {source})"
        shift = f"interval '{pick(['1 day', '2 hours', '1 month', '90 min'])}'"
        return pick([
            Value(f"floor({epoch} / {seconds}) * {seconds}", "other", time),
            Value(f"date_trunc('{pick(UNITS)}', {source} + {shift}) - {shift}", kind, time),
            Value(f"date_trunc('{pick(UNITS)}', {source})", kind, time),
            Value(f"date_trunc('{pick(UNITS[:4])}', {source})", kind, time),
            Value(f"date_trunc('{pick(UNITS)}', {source})::date", "date", time),
            Value(f"{source}::date", "date", time),
            Value(f"extract({pick(['year', 'month', 'dow', 'week'])} FROM {source})", "other",
                  time),
            Value(f"to_char({source}, '{pick(['YYYY-MM', 'DD HH24'])}')", "other", time),
            Value(f"date_bin('{stride}', {source}, {pick(TIMES)})", kind, time),
        ])

    def expression(self, scope: list[Value]) -> Value:
        pick = self.random.choice
        value = pick(scope)
        if value.base and self.chance(0.6):
            return self.bucket(value.base)
        if value.kind in ("time", "zoned", "date") and self.chance(0.6):
            return self.bucket(value)
        if value.kind == "other" or self.chance(0.7):
            return value
        other = pick([v for v in scope if v.kind == value.kind])
        literal = pick(LITERALS[value.kind])
        mixed = "loose" if value.kind == "money" else value.kind  # 0 beside 0.00
        forms = [Value(f"coalesce({value.sql}, {literal})", mixed),
                 Value(f"({value.sql} IS NULL)", "other"),
                 Value(f"({value.sql} < {other.sql})", "other"),
                 Value(f'({value.sql}::text COLLATE "C")', "other")]
        if value.kind in ("int", "money", "loose"):
            kind = "int" if value.kind == "int" else "loose"
            forms += [Value(f"({value.sql} {op} {other.sql})", kind) for op in "+*"]
        if value.kind == "int":
            forms.append(Value(f"{value.sql}::bigint", "int"))
        return pick(forms)

    def condition(self, scope: list[Value], depth: int = 1) -> str:
        pick = self.random.choice
        value = pick(scope)
        value = value.base if value.base and self.chance(0.7) else value
        if value.kind == "other" or self.chance(0.12):
            return f"{value.sql} IS {pick(['', 'NOT ', 'NOT '])}NULL"
        if depth and self.chance(0.2):
            first, second = (self.condition(scope, depth - 1) for _ in range(2))
            return pick([f"({first} OR {second})", f"NOT ({first})", f"({first}) IS NOT TRUE"])
        pool = LITERALS[value.kind] + (["2.5", "3::bigint"] if value.kind == "int" else [])
        if value.kind in ("time", "zoned", "date"):  # starts of buckets that are not constants
            pool = pool + [f"(SELECT date {pick(DAYS)})",
                           f"date_trunc('{pick(UNITS)}', (SELECT timestamptz {pick(TIMES)}))",
                           f"(SELECT {pick([*TIMES, 'NULL', repr('infinity')])}::timestamptz)",
                           f"(timestamptz {pick(TIMES)} - interval '1 day')"]
        peers = [v.sql for v in scope + [value] if v.kind == value.kind]
        forms = [f"{value.sql} {op} {pick(pool)}" for op in ("=", "<>", "<", "<=", ">", ">=", ">=")]
        forms += [f"{value.sql} {pick(['', 'NOT '])}IN ({pick(pool)}, {pick(pool)}, {pick(pool)})",
                  f"{value.sql} BETWEEN {pick(pool)} AND {pick(pool)}",
                  f"{value.sql} {pick(['=', '=', '<'])} {pick(peers)}"]
        if value.kind == "text":
            forms.append(f"{value.sql} LIKE '{pick(['a%', 'ab%', '%b'])}'")
        if value.kind in ONE_SPELLING:
            forms.append(f'{value.sql}::text COLLATE "C" = {pick(pool)}::text')
        return pick(forms)

    def policy(self, table: str, views: list[Block]) -> str:
        """A condition on the table, most often on columns that the views show."""
        columns = [Value(f"{table}.{name}", kind) for name, kind in COLUMNS[table].items()]
        shown = {f"{t.name}.{name}" for view in views for t in view.tables
                 for name in COLUMNS[t.name]
                 if any(v.sql == f"{t.alias}.{name}" for v in view.values)}
        condition = self.condition([c for c in columns if c.sql in shown] or columns)
        return f"costly({condition})" if self.chance(0.6) else condition

    def probes(self, block: Block, values: list[Value]) -> list[str]:
        """Conditions that fail on a value which only hidden rows have."""
        return [f"peek({table.alias}.{column}::text, {visible})"
                for table in block.tables for (name, column), visible in self.visible.items()
                if name == table.name and any(v.sql == f"{table.alias}.{column}" for v in values)]

    def aggregate(self, scope: list[Value]) -> str:
        pick = self.random.choice
        value = pick(scope)
        forms = ["count(*)", f"count({value.sql})", f"count(DISTINCT {value.sql})"]
        if value.kind not in ("other", *ONE_SPELLING):
            forms += [f"min({value.sql})", f"max({value.sql})"]
        if value.kind in ("int", "money", "loose"):
            other = pick([v.sql for v in scope if v.kind in ("int", "money", "loose")])
            forms += [f"sum({value.sql})"] * 3 + [f"avg({value.sql})",
                                                  f"sum({value.sql} {pick('*+')} {other})"]
            forms.append(f"{pick(['variance', 'stddev_pop'])}({value.sql})")
        if value.kind == "int":
            forms.append(f"sum({value.sql}::{pick(['int', 'bigint', 'numeric'])})")
        call = pick(forms)
        return f"{call} FILTER (WHERE {self.condition(scope)})" if self.chance(0.1) else call

    def variant(self, call: str, keys: list[Value]) -> str:
        """Another call that the stored one may help with."""
        if "FILTER" in call or self.chance(0.6):
            return call
        if keys and self.chance(0.4):
            return f"{call} FILTER (WHERE {self.condition(keys)})"
        if keys and call.startswith("sum") and self.chance(0.5):
            otherwise = self.random.choice(["", "ELSE 0"])
            return f"sum(CASE WHEN {self.condition(keys)} THEN {call[3:]} {otherwise} END)"
        if call.startswith("sum") and self.chance(0.3):
            return f"sum(coalesce({call[3:]}, {self.random.choice(['0', '0', '0.0', '1'])}))"
        if self.chance(0.3):
            return re.sub(r"::(int|bigint|numeric)\)$", ")", call)
        if call.startswith("count(") and call[6] not in "*D":
            return self.random.choice(["count(*)", f"count(DISTINCT {call[6:]}"])
        return call.replace("sum(", "avg(")

    def add_table(self, block: Block) -> None:
        pick = self.random.choice
        old = pick(block.tables)
        edges = JOINS + [(c, d, a, b) for a, b, c, d in JOINS[:5]]
        _, mine, name, theirs = pick([e for e in edges if e[0] == old.name]
                                     or [e for e in edges if e[0] == "item"])
        alias = f"{name[0]}{max(int(t.alias[1:]) for t in block.tables) + 1}"
        join = pick(["JOIN"] * 5 + ["LEFT JOIN"] * 3 + ["RIGHT JOIN", "FULL JOIN"])
        table = Table(name, alias, join, [f"{alias}.{theirs} = {old.alias}.{mine}"])
        if self.chance(0.15):
            table.on.append(self.condition(self.columns([pick([old, table])])))
        block.tables.append(table)

    def view(self) -> Block:
        pick = self.random.choice
        name = pick(["fact", "fact", "fact", "item", "bag"])
        block = Block([Table(name, f"{name[0]}0")])
        for _ in range(pick([0, 0, 1, 1, 2])):
            self.add_table(block)
        scope = self.columns(block.tables)
        block.where = [self.condition(scope) for _ in range(pick([0, 0, 1, 1, 2]))]
        block.form = pick(["rows"] * 4 + ["groups"] * 5 + ["distinct", "ROLLUP", "CUBE"])
        count = pick([4, 6, 9]) if block.form == "rows" else pick([0, 1, 2, 2, 3, 3])
        block.values = list(dict.fromkeys(self.expression(scope) for _ in range(count)))
        times = [v for v in scope if v.kind in ("time", "zoned", "date")]
        if times and self.chance(0.12):
            time, cast = pick(times), pick(["", "::int"])
            block.values = block.values[:1] + [
                Value(f"extract({unit} FROM {time.sql}){cast}", "other", time)
                for unit in ("year", pick(["month", "month", "quarter", "day"]))]
        if block.is_grouped():
            block.hides_keys = self.chance(0.1)
            block.aggregates = self.some(["count(*)"], 0.8)
            block.aggregates += self.some([f"count({t.alias}.id)" for t in block.tables
                                           if t.name != "bag"], 0.5)
            block.aggregates += [self.aggregate(scope) for _ in range(pick([1, 2, 4]))]
            if self.chance(0.5):
                value = pick([v for v in scope if v.kind not in ("text", *ONE_SPELLING)])
                block.aggregates += [f"min({value.sql})", f"max({value.sql})"]
            block.aggregates += [f"count{a[3:]}" for a in block.aggregates if a.startswith("sum")]
            block.having = self.some([f"count(*) > {pick('012')}"], 0.1)
            block.shows_level = self.chance(0.7)
        block.window = "count(*)" if self.chance(0.07) else ""
        block.limit = f"LIMIT {pick('258')}" if self.chance(0.07) else ""
        self.move_series(block, 0.05)
        return block

    def move_series(self, block: Block, probability: float) -> None:
        if self.chance(probability):
            # Under a LIMIT, the rows that a window's series makes would tie.
            block.series = self.random.choice(["outputs", "order"] + ["window"] * (not block.limit))

    def change_joins(self, block: Block) -> None:
        pick = self.random.choice
        if len(block.tables) > 1 and self.chance(0.3):
            gone = block.tables.pop(pick([0, 1]) if len(block.tables) == 2 else -1).alias + "."
            block.tables[0].join, block.tables[0].on = "", []
            block.where = [c for c in block.where if gone not in c]
            block.values = [v for v in block.values if gone not in v.sql]
            block.aggregates = [a for a in block.aggregates if gone not in a]
        if len(block.tables) > 1 and self.chance(0.3):
            pick(block.tables[1:]).join = pick(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"])
        for table in block.tables[1:] if self.chance(0.1) else []:
            table.join = "JOIN"
        if len(block.tables) > 1 and self.chance(0.2):
            table = pick(block.tables[1:])
            table.on = table.on[:1] + self.some([self.condition(self.columns([table]))])
        if self.chance(0.25):
            self.add_table(block)

    def bound_by_extreme(self, block: Block, keys: list[Value]) -> bool:
        """Bounds a column whose min or max is stored, and most often ignores repeated rows."""
        pick = self.random.choice
        bounded = [(value, operator) for value in self.columns(block.tables)
                   for call, operator in (("min", "<"), ("max", ">"))
                   if f"{call}({value.sql})" in block.aggregates]
        if not bounded:
            return False
        for value, operator in (pick(bounded) for _ in range(1 + self.chance(0.1))):
            operator = pick([operator, f"{operator}="] * 6 + ["<", ">", "="])
            cast = pick(["", "::date", "::timestamp", "::timestamptz"])
            literal = pick(LITERALS[value.kind]) + cast * (value.kind in ("time", "zoned", "date"))
            block.where.append(f"{value.sql} {operator} {literal}")
        block.form = pick(["groups"] * 6 + ["distinct"] * 6 + ["rows", "ROLLUP"])
        block.aggregates = (self.some([f"count(DISTINCT {key.sql})" for key in keys])
                            + self.some(block.aggregates, 0.05))
        return True

    def query(self, view: Block) -> Block:
        pick = self.random.choice
        block = deepcopy(view)
        self.move_series(block, 0.5 if view.series else 0.04)
        if self.chance(0.25) and self.bound_by_extreme(block, view.values):
            block.values = self.some(view.values)
            block.where += [self.condition([key]) for key in self.some(view.values, 0.15)]
            if self.chance(0.2):
                self.add_table(block)
            return block
        self.change_joins(block)
        stored = block.values
        known = {t.alias for t in view.tables}
        scope = stored + self.some(self.columns([t for t in block.tables if t.alias not in known]))
        if not scope or self.chance(0.15):
            columns = self.columns(block.tables)
            scope = scope + self.some(columns, 0.2) + columns[:1]
        block.where = self.some(block.where, 0.85)
        if len(block.tables) > 1 and self.chance(0.15):
            table = block.tables.pop()
            gone = table.alias + "."
            inner = table.on + [c for c in block.where if gone in c]
            block.where = [c for c in block.where if gone not in c]
            block.where.append(f"{pick(['', 'NOT '])}EXISTS (SELECT FROM {table.name} "
                               f"{table.alias} WHERE {' AND '.join(inner)})")
            stored = [v for v in stored if gone not in v.sql]
            scope = [v for v in scope if gone not in v.sql] or self.columns(block.tables)
            block.values = stored
            block.aggregates = [a for a in block.aggregates if gone not in a]
        block.where += [self.condition(scope) for _ in range(pick([0, 0, 1, 1, 2]))]
        block.where += self.some(self.probes(block, stored))
        self.random.shuffle(block.where)
        if self.chance(0.75):
            values = self.some(stored) + [self.expression(scope) for _ in range(pick([0, 0, 1, 2]))]
            block.values = list(dict.fromkeys(values))
        if self.chance(0.4):
            block.form = pick(["groups"] * 5 + ["distinct", "ROLLUP", "CUBE"])
            block.values = block.values[:3]
        if self.chance(0.1) and self.bound_by_extreme(block, stored):
            return block
        if block.is_grouped():
            block.aggregates = [self.variant(a, stored) for a in self.some(block.aggregates)]
            if not block.aggregates or self.chance(0.3):
                block.aggregates.append(self.aggregate(scope))
            block.having += self.some([f"count(*) {pick('<>')} {pick('123')}"], 0.15)
        if block.limit and self.chance(0.5):
            block.limit = f"LIMIT {pick('258')} OFFSET {pick('001')}"
        return block

    def nested(self, view: Block) -> tuple[str, str]:
        """A view and a query that differ only below their top level."""
        pick = self.random.choice
        query = deepcopy(view)
        query.where += self.some([self.condition(view.values or self.columns(view.tables))])
        if self.chance(0.3):
            query = self.query(view)
        operator = pick(["UNION ALL", "UNION", "INTERSECT ALL", "EXCEPT"])
        form = pick(["SELECT a.id, q.c0 FROM area a JOIN ({0}) q ON q.c0::text > a.s",
                     "SELECT a.id, q.c0 FROM area a LEFT JOIN ({0}) q ON q.c0::text > a.s",
                     "SELECT a.id, q.c0 FROM ({0}) q LEFT JOIN area a ON q.c0::text > a.s",
                     f"SELECT count(*), count(c0) FROM (({{0}}) {operator} ({{0}})) q"])
        wanted = form.replace("UNION ALL", "UNION") if self.chance(0.3) else form
        return form.format(view.sql()), wanted.format(query.sql())

    def statement(self, view: Block) -> str:
        """A query, at times inside another."""
        sql = self.query(view).sql()
        if self.chance(0.8):
            return sql
        return self.random.choice([
            f"SELECT count(*), count(c0) FROM ({sql}) q",
            f"WITH q AS ({sql}) SELECT x.* FROM q x JOIN q y ON x.c0 = y.c0",
            f"SELECT id, q.* FROM area LEFT JOIN ({sql}) q ON q.c0::text = id::text",
            f"({sql}) UNION ALL ({sql})",
            f"SELECT id FROM item WHERE id::text NOT IN (SELECT c0::text FROM ({sql}) q)",
            f"SELECT id, (SELECT count(*) FROM ({sql}) q WHERE c0::text = id::text) FROM area",
            f"SELECT id FROM area WHERE EXISTS ({sql})",
        ])
