"""Random view definitions, each with exactly one right result.

The one freedom left is spelling. Where equal values collapse into one, as 1.0 and 1.00 do in a
group, the result is `loose`: it is compared by value, and feeds only what does not show spelling.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

from _sources import LITERALS, Sources

# The kinds in which equal values can be spelled differently, each with a way to one spelling.
CANONICAL = {"numeric": "trim_scale({})", "ci": 'lower({} COLLATE "C")',
             "interval": "extract(epoch FROM {})"}
MOST_JOINED = 3


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str
    loose: bool = False
    origin: tuple[str, str] | None = None  # the table and column that it is copied from

    def collapsed(self) -> Value:
        return replace(self, loose=self.kind in CANONICAL)


Scope = list[Value]


@dataclass
class Relation:
    sql: str
    columns: Scope  # named c0, c1 and so on
    joined: int = 1  # how many tables' sizes multiply in its own
    parts: list[Relation] = field(default_factory=list)  # simpler ones to try in its place
    is_leaf: bool = False  # no view may read it, and its folds may end in a recomputation


@dataclass
class From:
    sql: str
    scope: Scope
    joined: int = 1
    parts: list[Relation] = field(default_factory=list)


def derived(sql: str, kind: str, *inputs: Value) -> Value:
    return Value(sql, kind, kind in CANONICAL and any(v.loose for v in inputs))


def listed(values: Scope) -> str:
    return ", ".join(v.sql for v in values)


def select(outputs: Scope, source: From, tail: str = "", head: str = "") -> Relation:
    named = ", ".join(f"{v.sql} AS c{i}" for i, v in enumerate(outputs))
    columns = [replace(v, sql=f"c{i}") for i, v in enumerate(outputs)]
    return Relation(f"SELECT {head}{named} FROM {source.sql}{tail}", columns, source.joined,
                    source.parts)


class Definitions:
    def __init__(self, random: Random, sources: Sources) -> None:
        self.random = random
        self.sources = sources
        self.views: dict[str, Relation] = {}  # those that a new one may read
        self.serial = count()
        self.has_clock = self.chance(0.25)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def alias(self) -> str:
        return f"r{next(self.serial)}"

    # Expressions

    def literal(self, kind: str) -> Value:
        text = self.random.choice(LITERALS[kind])
        return Value(f"({text} COLLATE ci)" if kind == "ci" else f"({text})::{kind}", kind)

    def column(self, scope: Scope, kind: str, exact: bool = False) -> Value:
        found = [v for v in scope if v.kind == kind and not (exact and v.loose)]
        return self.random.choice(found) if found else self.literal(kind)

    def comparable(self, scope: Scope) -> Value:
        return self.random.choice([v for v in scope if v.kind != "json"] or [self.literal("int")])

    def expression(self, scope: Scope, kind: str = "") -> Value:
        kind = kind or self.random.choice(scope).kind
        a, b = self.column(scope, kind), self.column(scope, kind)
        if self.chance(0.7):
            return a
        number = self.column(scope, "int").sql
        forms = [f"coalesce({a.sql}, {self.literal(kind).sql})",
                 f"CASE WHEN {self.comparison(scope)} THEN {a.sql} ELSE {b.sql} END"]
        forms += {
            "int": [f"({a.sql} + {b.sql})", f"({a.sql} % 2)", f"shift(({a.sql} % 9)::int)",
                    f"nullif({a.sql}, 1)", f"greatest({a.sql}, {b.sql})"],
            "numeric": [f"({a.sql} + {b.sql})", f"({a.sql} * {number})", f"(-{a.sql})"],
            "text": [f"({a.sql} || {b.sql})", f"upper({a.sql})", f"concat({number}, {a.sql})",
                     f"{self.column(scope, 'numeric', exact=True).sql}::text"],
            "ci": [f"(left({self.column(scope, 'text').sql}, 1) COLLATE ci)"],
            "bool": [f"({self.comparison(scope)})"],
            "date": [f"date_trunc('month', {a.sql})::date"],
        }.get(kind, [])
        return derived(self.random.choice(forms), kind, a, b)

    def outputs(self, scope: Scope) -> Scope:
        values = [self.expression(scope) for _ in range(self.random.randint(1, 3))]
        return [self.expression(scope, "int")] + values

    def series(self, scope: Scope) -> Value:
        number = self.column(scope, "int").sql
        return Value(self.random.choice([f"generate_series(1, {number} % 3)",
                                         f"unnest(ARRAY[{number}, 1])"]), "int")

    def sorted_by_series(self, scope: Scope) -> str:
        """An ORDER BY that multiplies the rows."""
        return f" ORDER BY {self.series(scope).sql}" if self.chance(0.06) else ""

    def by_clock(self, kind: str) -> Value:
        """One of three literals, so that the clock seems to jump about between transactions."""
        choices = listed([self.literal(kind) for _ in range(3)])
        return Value(f"(ARRAY[{choices}])[1 + extract(microseconds FROM now())::int % 3]", kind)

    def comparison(self, scope: Scope) -> str:
        a = self.comparable(scope)
        b = self.column(scope, a.kind) if self.chance(0.3) else self.literal(a.kind)
        if self.has_clock and self.chance(0.5):
            b = self.by_clock(a.kind)
        op = self.random.choice(["=", "<>", "<>", "<=", ">=", ">", "IS DISTINCT FROM"])
        return self.random.choice([f"{a.sql} {op} {b.sql}"] * 5 + [
            f"{a.sql} IS NULL", f"{a.sql} IS NOT NULL",
            f"{a.sql} IN ({b.sql}, {self.literal(a.kind).sql})"])

    def match(self, left: Scope, right: Scope, equality: bool = False) -> str:
        shared = sorted(({v.kind for v in left} & {v.kind for v in right}) - {"json"})
        kind = self.random.choice(shared) if shared and self.chance(0.25) else "int"
        odd = not equality and self.chance(0.1)
        op = self.random.choice(["<", "IS NOT DISTINCT FROM", "= 1 +" if kind == "int" else "<>"])
        text = f"{self.column(left, kind).sql} {op if odd else '='} {self.column(right, kind).sql}"
        if self.chance(0.2):
            text += f" AND {self.comparison(self.random.choice([left, right, left + right]))}"
        return text

    def condition(self, scope: Scope, depth: int) -> str:
        roll = self.random.random()
        if roll < 0.15:
            word = self.random.choice(["AND", "OR"])
            return f"({self.comparison(scope)} {word} {self.condition(scope, depth)})"
        if roll < 0.55 or depth < 0:
            return self.comparison(scope)
        inner = self.source(depth - 1)
        body = self.correlated(inner, scope)
        a, b = self.column(scope, "int").sql, self.column(inner.scope, "int").sql
        return self.random.choice([
            f"EXISTS (SELECT FROM {inner.sql} WHERE {self.match(scope, inner.scope)})",
            f"NOT EXISTS (SELECT FROM {inner.sql} WHERE {self.match(scope, inner.scope)})",
            f"{a} IN (SELECT {b} FROM {body})", f"{a} NOT IN (SELECT {b} FROM {body})",
            f"({a}, {self.column(scope, 'int').sql}) {self.random.choice(['IN', 'NOT IN'])}"
            f" (SELECT {b}, {self.column(inner.scope, 'int').sql} FROM {body})",
            f"{a} >= ALL (SELECT {b} FROM {body})", f"{a} < (SELECT max({b}) FROM {body})",
            f"{a} <= (SELECT count({b}) FROM {body} HAVING count(*) <> 2)"])

    def correlated(self, inner: From, outer: Scope) -> str:
        test = self.match(outer, inner.scope) if self.chance(0.6) else self.comparison(inner.scope)
        if self.chance(0.15):  # may reach two levels up
            test += f" {self.random.choice(['AND', 'OR'])} {self.condition(outer + inner.scope, 0)}"
        return f"{inner.sql} WHERE {test}"

    def where(self, scope: Scope, depth: int) -> str:
        return f" WHERE {self.condition(scope, depth - 1)}" if self.chance(0.45) else ""

    def scalar_subquery(self, scope: Scope, depth: int) -> Value:
        inner = self.source(depth - 1)
        body = self.correlated(inner, scope)
        if self.chance(0.1):
            number = self.column(inner.scope, "int").sql
            return Value(f"ARRAY(SELECT {number} FROM {body} ORDER BY 1)::text", "text")
        if self.chance(0.7):
            value = self.aggregate(inner.scope)
            return replace(value, sql=f"(SELECT {value.sql} FROM {body})")
        value = self.comparable(inner.scope).collapsed()
        return replace(value, sql=f"(SELECT {value.sql} FROM {body} ORDER BY 1 LIMIT 1)")

    def aggregate(self, scope: Scope) -> Value:
        pick = self.random.choice
        i, any_value = self.expression(scope, "int").sql, self.comparable(scope)
        n, exact = self.expression(scope, "numeric"), self.column(scope, "numeric", True).sql
        s, span = self.column(scope, "text").sql, self.column(scope, "interval", True).sql
        ordered = any_value if any_value.kind != "bool" else self.column(scope, "int")
        spread = pick(["avg", "avg", "variance", "stddev", "var_pop", "stddev_pop"])
        value = pick([
            Value("count(*)", "int"), Value("count(*)", "int"),
            Value(f"count({pick(scope).sql})", "int"),
            Value(f"count(DISTINCT {any_value.sql})", "int"),
            Value(f"sum(({i} % 99)::int)", "int"), Value(f"sum({i}::bigint)", "numeric"),
            Value(f"sum(DISTINCT ({i} % 99)::int)", "int"),
            derived(f"sum({n.sql})", "numeric", n), derived(f"sum({n.sql})", "numeric", n),
            Value(f"sum(DISTINCT {n.sql})", "numeric", True),
            Value(f"{spread}({i})", "numeric"), Value(f"{spread}({exact})", "numeric"),
            Value(f"{pick(['sum', 'avg'])}({span})", "interval"),
            Value(f"sum({self.column(scope, 'float8').sql})", "float8"),
            replace(ordered, sql=f"min({ordered.sql})").collapsed(),
            replace(ordered, sql=f"max({ordered.sql})").collapsed(),
            Value(f"{pick(['min', 'max'])}({i})", "int"),
            Value(f"{pick(['bool_and', 'bool_or', 'every'])}({self.comparison(scope)})", "bool"),
            Value(f"{pick(['bit_and', 'bit_or', 'bit_xor'])}({i})", "int"),
            Value(f"squares(({i} % 9)::int)", "int"),
            Value(f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {i})", "int"),
            Value(f"string_agg({s}, ',' ORDER BY {s})", "text"),
            Value(f"jsonb_agg({i} ORDER BY {i})", "json"),
        ])
        sql = value.sql + f" FILTER (WHERE {self.comparison(scope)})" * self.chance(0.15)
        return replace(value, sql=f"to_json({sql})" if value.kind == "json" else sql)

    # FROM

    def table(self) -> From:
        alias = self.alias()
        if self.views and self.chance(0.3):
            name = self.random.choice(sorted(self.views))
            return self.aliased(f"@{name}@", self.views[name], [])
        if self.chance(0.07):
            return From(f"plain {alias}", [Value(f"{alias}.{c}", "int") for c in ("id", "k", "j")])
        if self.chance(0.02):
            return From(f"(VALUES (1), (2), (2), (NULL)) {alias} (x)", [Value(f"{alias}.x", "int")])
        table = self.random.choice(self.sources.tables)
        scope = [Value(f"{alias}.{c}", kind, False, (table.name, c))
                 for c, kind, _ in table.columns]
        if self.chance(0.04):
            scope.append(Value(f"to_jsonb({alias})::text", "text"))
        only = "ONLY " * (table.layout == "inherited" and self.chance(0.2))
        return From(f"{only}{table.name} {alias}", scope)

    def aliased(self, sql: str, relation: Relation, parts: list[Relation]) -> From:
        alias = self.alias()
        scope = [replace(v, sql=f"{alias}.{v.sql}") for v in relation.columns]
        return From(f"{sql} {alias}", scope, relation.joined, parts)

    def item(self, depth: int) -> From:
        if depth <= 0 or self.chance(0.45):
            return self.table()
        relation = self.relation(depth - 1)
        return self.aliased(f"({relation.sql})", relation, [relation])

    def lateral(self, left: From, depth: int) -> From:
        alias = self.alias()
        if self.chance(0.3):
            call = self.series(left.scope).sql
            return From(f"LATERAL {call} {alias} (x)", [Value(f"{alias}.x", "int")], 0)
        inner = self.source(depth - 1)
        tail = f" WHERE {self.match(left.scope, inner.scope)}"
        roll = self.random.random()
        if roll < 0.35:
            relation = select([self.aggregate(inner.scope), Value("count(*)", "int")], inner, tail)
        else:
            relation = select(self.outputs(inner.scope + left.scope[:1]), inner, tail)
            relation = self.first_rows(relation) if roll < 0.65 else relation
        return self.aliased(f"LATERAL ({relation.sql})", relation, [])

    def source(self, depth: int) -> From:
        left = self.item(depth)
        while self.chance(0.45 if depth >= 0 else 0.1):
            if self.chance(0.15):
                right, word = self.lateral(left, depth), self.random.choice(["JOIN", "LEFT JOIN"])
                test = "true"
            else:
                right = self.source(depth - 2) if self.chance(0.2) else self.item(depth)
                word = self.random.choice(["JOIN"] * 4 + ["LEFT JOIN"] * 3
                                          + ["RIGHT JOIN", "FULL JOIN"])
                test = self.match(left.scope, right.scope, word == "FULL JOIN")
                if word != "FULL JOIN" and self.chance(0.08):
                    test += f" AND {self.condition(left.scope + right.scope, 0)}"
            if left.joined + right.joined > MOST_JOINED:
                break
            left = From(f"{left.sql} {word} {right.sql} ON {test}", left.scope + right.scope,
                        left.joined + right.joined, left.parts + right.parts)
        return left

    # Queries. The first column of each is an integer, so that any two can be joined.

    def projection(self, depth: int) -> Relation:
        source = self.source(depth)
        outputs = self.outputs(source.scope)
        if self.chance(0.15):
            outputs.append(self.scalar_subquery(source.scope, depth))
        if self.chance(0.08):
            outputs.append(self.series(source.scope))
        return select(outputs, source,
                      self.where(source.scope, depth) + self.sorted_by_series(source.scope))

    def keys(self, scope: Scope, most: int) -> Scope:
        found = [self.column(scope, "int")] + [self.comparable(scope) for _ in range(most)]
        self.random.shuffle(found)
        return list({v.sql: v.collapsed() for v in found[:self.random.randint(1, most)]}.values())

    def grouped(self, depth: int) -> Relation:
        source = self.source(depth)
        tail = self.where(source.scope, depth)
        keys = self.keys(source.scope, 2) if self.chance(0.85) else []
        values = [self.aggregate(source.scope) for _ in range(self.random.randint(1, 3))]
        expands = bool(keys) and self.chance(0.12)
        keys += [self.series(source.scope)] * expands
        if keys and self.chance(0.5 if expands else 0.15):
            all_keys = listed(keys)
            tail += " GROUP BY " + self.random.choice([
                f"ROLLUP ({all_keys})", f"CUBE ({all_keys})",
                f"GROUPING SETS (({all_keys}), ({keys[-1].sql}), ({keys[-1].sql}))"])
            values += [Value(f"grouping({listed(keys[:len(keys) - expands])})", "int")
                       ] * self.chance(0.5)
        elif keys:
            if self.chance(0.2):
                keys[0] = Value(f"({self.column(source.scope, 'int').sql} % 2)", "int")
            tail += f" GROUP BY {listed(keys)}"
        plain_keys = [key for key in keys if "(" not in key.sql]  # a sublink can read these
        if self.chance(0.15):
            tail += f" HAVING {self.comparison(values + [Value('count(*)', 'int')])}"
        elif self.chance(0.06):
            tail += f" HAVING {self.condition(plain_keys + [self.literal('int')], 0)}"
        if self.chance(0.06):
            values.append(self.scalar_subquery(plain_keys + [self.literal("int")], 0))
        if self.chance(0.06):
            partition = f"PARTITION BY {keys[0].sql} " if keys and self.chance(0.7) else ""
            values.append(Value(f"rank() OVER ({partition}ORDER BY count(*))", "int"))
        if self.chance(0.25):
            values.append(self.expression(values))
        shown = [key for key in keys if self.chance(0.85)] + values
        first = next((v for v in shown if v.kind == "int"), Value("count(*)", "int"))
        outputs = [first] + [v for v in shown if v is not first]
        if self.chance(0.07):
            return select(self.sortable(outputs), source, tail, "DISTINCT ")
        if self.chance(0.08):
            outputs = self.sortable(outputs)
            tail += f" ORDER BY {self.order(outputs)}" + " LIMIT 3" * self.chance(0.7)
        else:
            tail += self.sorted_by_series([Value("count(*)", "int")])
        return select(outputs, source, tail)

    def by_primary_key(self, _depth: int) -> Relation:
        """Its second column is not grouped, but follows from the key."""
        keyed = [t for t in self.sources.tables if t.key == "PRIMARY KEY" and t.layout == "plain"]
        if not keyed:
            return self.grouped(0)
        other, alias = self.table(), self.alias()
        own = [Value(f"{alias}.{c}", "int") for c in ("id", "j")]
        source = From(f"{self.random.choice(keyed).name} {alias} LEFT JOIN {other.sql}"
                      f" ON {self.match(own, other.scope)}", own + other.scope, 1 + other.joined)
        return select(own + [self.aggregate(source.scope)], source, f" GROUP BY {alias}.id")

    @staticmethod
    def sortable(values: Scope) -> Scope:
        return [v.collapsed() for v in values if v.kind != "json"]

    def order(self, values: Scope) -> str:
        return ", ".join(v.sql + self.random.choice(["", "", " DESC", " NULLS FIRST"])
                         for v in self.random.sample(values, len(values)))

    def distinct(self, depth: int) -> Relation:
        source = self.source(depth)
        tail = self.where(source.scope, depth)
        outputs = self.sortable(self.outputs(source.scope))
        if self.chance(0.5):
            return select(outputs + [self.series(source.scope)] * self.chance(0.15), source, tail,
                          "DISTINCT ")
        # The rows that tie agree in these, and so in the series.
        series = [self.series(outputs)] * self.chance(0.25)
        is_key = self.chance(0.5)
        keys = listed(self.keys(source.scope, 2) + series * is_key)
        return select(outputs + series * (not is_key), source,
                      f"{tail} ORDER BY {keys}, {self.order(outputs)}", f"DISTINCT ON ({keys}) ")

    def windowed(self, depth: int) -> Relation:
        source = self.source(depth)
        pick = self.random.choice
        outputs = self.outputs(source.scope)
        number = outputs[0].sql
        keys = self.keys(source.scope, 2) + [self.series(outputs)] * self.chance(0.1)
        partition = f"PARTITION BY {listed(keys)} " * self.chance(0.85)
        peers_alike = self.chance(0.5)
        small, amount = f"({number} % 99)::int", self.column(source.scope, "numeric", True).sql
        calls = [Value(call, "int") for call in ("count(*)", f"max({number})", f"sum({small})")]
        calls += [Value(call, "numeric") for call in (f"avg({small})", f"stddev({small})")]
        if peers_alike:
            by_value = self.chance(0.3)
            ordered = [Value(small, "int")] if by_value else self.keys(source.scope, 2)
            order = f"ORDER BY {self.order(ordered)}" * (by_value or self.chance(0.7))
            order += self.frame("RANGE" if by_value else "GROUPS") * bool(order)
            calls += [Value("rank()", "int"), Value("dense_rank()", "int"),
                      Value(f"sum({amount})", "numeric"),
                      Value(f"count(*) FILTER (WHERE {self.comparison(source.scope)})", "int")]
        else:  # these tell peers apart, so peers must be indistinguishable
            outputs = self.sortable(outputs)
            order = f"ORDER BY {self.order(outputs)}" + self.frame("ROWS")
            calls += [Value(call, "int") for call in (
                "row_number()", f"lag({number})", f"lead({small}, 2, -1)", "ntile(2)",
                f"first_value({number})", f"last_value({number})", f"nth_value({number}, 2)")]
        for call in self.random.sample(calls, pick([1, 1, 2, 3])):
            outputs.append(replace(call, sql=f"{call.sql} OVER w"))
        if peers_alike and self.chance(0.3):
            other = f"PARTITION BY {listed(self.keys(source.scope, 2))}"
            outputs.append(Value(pick([f"count(*) OVER ({other})", f"min({number}) OVER ()",
                                       f"rank() OVER ({other} ORDER BY {number})"]), "int"))
        return select(outputs, source,
                      f"{self.where(source.scope, depth)} WINDOW w AS ({partition}{order})"
                      + self.sorted_by_series(outputs[:1]))

    def frame(self, mode: str) -> str:
        bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW",
                  "1 FOLLOWING", "2 FOLLOWING", "UNBOUNDED FOLLOWING"]
        start = self.random.choice([0, 0, 1, 2, 3, 4])
        end = self.random.randrange(max(start, 1), len(bounds))
        excluded = self.random.choice(["CURRENT ROW", "GROUP", "TIES"])
        return (f" {mode} BETWEEN {bounds[start]} AND {bounds[end]}"
                + f" EXCLUDE {excluded}" * self.chance(0.1)) * self.chance(0.65)

    def ranked(self, depth: int) -> Relation:
        """The rows whose rank is under a bound."""
        source = self.source(depth)
        outputs = self.sortable(self.outputs(source.scope))
        call = self.random.choice(["row_number", "row_number", "rank", "dense_rank"])
        ordered = outputs if call == "row_number" else self.keys(source.scope, 2)
        partition = f"PARTITION BY {listed(self.keys(source.scope, 2))} " * self.chance(0.8)
        rank = Value(f"{call}() OVER ({partition}ORDER BY {self.order(ordered)})", "int")
        inner = select(outputs + [rank], source, self.where(source.scope, depth))
        rows = self.aliased(f"({inner.sql})", inner, [inner])
        bound = self.random.choice(["= 1", "= 1", "= 2", "<= 2", "< 4"])
        return select(rows.scope, rows, f" WHERE {rows.scope[-1].sql} {bound}")

    def wide_join(self, _depth: int) -> Relation:
        """A change to one table changes several of its leaves."""
        name = self.random.choice(self.sources.tables).name
        scope, joined = [Value(f"w0.{c}", "int") for c in ("id", "k", "j")], f"{name} w0"
        for i in range(1, self.random.randint(4, 6)):
            name = self.random.choice([name, self.random.choice(self.sources.tables).name])
            word = self.random.choice(["JOIN", "LEFT JOIN"])
            joined += f" {word} {name} w{i} ON w{i}.id = {self.random.choice(scope).sql}"
            joined += f" AND {self.comparison(scope)}" * self.chance(0.2)
            scope += [Value(f"w{i}.{c}", "int") for c in ("id", "k", "j")]
        return select(self.outputs(scope), From(joined, scope, MOST_JOINED), self.where(scope, 0))

    def first_rows(self, relation: Relation) -> Relation:
        source = self.aliased(f"({relation.sql})", relation, [relation])
        outputs, count = self.sortable(source.scope), self.random.randint(1, 4)
        limit = self.random.choice([f"LIMIT {count}"] * 3 + [f"LIMIT {count} OFFSET 1"])
        if self.chance(0.2):
            return select(source.scope, source,
                          f" ORDER BY {outputs[0].sql} FETCH FIRST {count} ROWS WITH TIES")
        return select(outputs, source, f" ORDER BY {self.order(outputs)} {limit}")

    def top(self, depth: int) -> Relation:
        if self.chance(0.5):
            return self.first_rows(self.relation(depth - 1))
        source = self.source(depth)
        outputs = self.sortable(self.outputs(source.scope))
        return select(outputs + [self.series(outputs)] * self.chance(0.2), source,
                      f" ORDER BY {self.order(outputs)} LIMIT {self.random.randint(1, 5)}")

    def set_operation(self, depth: int) -> Relation:
        left = self.relation(depth - 1)
        source = self.source(depth - 1)
        right = select([self.expression(source.scope, v.kind) for v in left.columns], source,
                       self.where(source.scope, depth))
        word = self.random.choice(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL",
                                   "EXCEPT", "EXCEPT ALL"])
        if any(v.kind == "json" for v in left.columns):
            word = "UNION ALL"
        columns = [derived(a.sql, a.kind, a, b) for a, b in zip(left.columns, right.columns)]
        return Relation(f"({left.sql}) {word} ({right.sql})",
                        columns if word == "UNION ALL" else self.sortable(columns),
                        max(left.joined, right.joined), [left, right])

    def with_clause(self, depth: int) -> Relation:
        inner, name = self.relation(depth - 1), self.alias()
        source = self.aliased(name, inner, [inner])
        if inner.joined == 1 and self.chance(0.6):
            other = self.aliased(name, inner, [])
            word = self.random.choice(["JOIN", "LEFT JOIN"])
            source = From(f"{source.sql} {word} {other.sql}"
                          f" ON {self.match(source.scope, other.scope)}",
                          source.scope + other.scope, 2, [inner])
        body = select(self.outputs(source.scope), source, self.where(source.scope, depth))
        mode = self.random.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
        return replace(body, sql=f"WITH {name} AS {mode}({inner.sql}) {body.sql}")

    def packed(self, depth: int) -> Relation:
        """A long text is compressed inside a row, or not, by the way that it came there."""
        source = self.source(depth)
        number, text = self.column(source.scope, "int"), self.column(source.scope, "text")
        row = f"ROW({number.sql}, {text.sql})::pair"
        return select([number, Value(self.random.choice([row, f"ARRAY[{row}]"]), "packed")], source)

    def guarded(self, _depth: int) -> Relation:
        """Divides by zero unless the test of k comes first, as it does in the server."""
        rows = self.random.choice(self.sources.tables).name
        groups = f"SELECT k, count(*) AS n FROM {rows} WHERE 12 / k > 2 GROUP BY k"
        return Relation(self.random.choice([
            f"SELECT k AS c0, j AS c1 FROM (SELECT * FROM {rows} WHERE k + 0 <> 0) s"
            " WHERE 12 / k > 2",
            f"SELECT k AS c0, j AS c1 FROM {rows} WHERE 12 / k > 2 AND k <> 0",
            f"SELECT k AS c0, n AS c1 FROM ({groups}) s WHERE k <> 0",
            f"SELECT k AS c0, sum(12 / k) AS c1 FROM {rows} GROUP BY k HAVING k <> 0",
            f"SELECT k AS c0, n AS c1 FROM (SELECT k, count(*) AS n, sum(12 / k) FROM {rows}"
            " GROUP BY k) s",
            f"SELECT k AS c0, j AS c1 FROM {rows} WHERE true OR j IN (SELECT n FROM ({groups}) s)",
        ]), [Value("c0", "int"), Value("c1", "int")])

    def view(self, depth: int) -> Relation:
        roll = self.random.random()
        if roll < 0.1:
            return replace((self.packed if roll < 0.05 else self.guarded)(depth), is_leaf=True)
        return self.relation(depth)

    def using(self, _depth: int) -> Relation:
        a, b = (self.random.choice(self.sources.tables).name for _ in range(2))
        word = self.random.choice(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        source = From(f"{a} a {word} {b} b USING (k)",
                      [Value(c, "int") for c in ("k", "k", "a.j", "b.j", "b.k")], 2)
        return select(self.outputs(source.scope), source)

    def recursive(self, _depth: int) -> Relation:
        table, other = (self.random.choice(self.sources.tables).name for _ in range(2))
        test = self.random.choice(["", "", " AND j <> 3", f" AND k IN (SELECT j FROM {other})",
                                   f" AND NOT EXISTS (SELECT FROM {other} o WHERE o.id = t.j)"])
        word, step = self.random.choice([
            ("UNION", f"c0, j, 0 FROM path JOIN {table} t ON k = c1{test}"),
            ("UNION", f"c0, j, c2 % 2 + 1 FROM path LEFT JOIN {table} t ON k = c1{test}"),
            ("UNION ALL", f"c0, j, c2 + 1 FROM path JOIN {table} t ON id = c1{test} WHERE c2 < 2")])
        return Relation(
            f"WITH RECURSIVE path (c0, c1, c2) AS (SELECT k, j, 0 FROM {other} WHERE id < 9 {word}"
            f" SELECT {step}) SELECT c0, c1, c2 FROM path",
            [Value(f"c{i}", "int") for i in range(3)], 2)

    def relation(self, depth: int) -> Relation:
        forms = ([self.projection] * 7 + [self.grouped] * 8 + [self.distinct] * 2
                 + [self.windowed] * 4 + [self.ranked, self.using, self.by_primary_key])
        if depth >= 0:
            forms += [self.top, self.top, self.with_clause] + [self.set_operation] * 3
            forms += [self.recursive, self.wide_join]
        return self.random.choice(forms)(depth)
