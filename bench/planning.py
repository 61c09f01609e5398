"""What views add to the planning of wide joins."""

import random
from collections.abc import Iterator
from functools import partial

from .database import Database, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds, require
from .machine import cores

DIMENSIONS = range(12)
MEASURES = range(4)


def star_schema(rows: int) -> list[str]:
    tables = [f"""CREATE TABLE dim{d} (id int PRIMARY KEY, kind int NOT NULL, name text NOT NULL);
                  INSERT INTO dim{d} SELECT i, i % 2, 'n' || i % 3 FROM generate_series(0, 19) i"""
              for d in DIMENSIONS]
    columns = [f"key{d} int NOT NULL REFERENCES dim{d}" for d in DIMENSIONS]
    columns += [f"measure{m} int NOT NULL" for m in MEASURES]
    values = ", ".join(f"abs(hashint4(i * 16 + {c})) % 20" for c in range(len(columns)))
    return [*tables, f"CREATE TABLE fact (id int PRIMARY KEY, {', '.join(columns)})",
            f"INSERT INTO fact SELECT i, {values} FROM generate_series(1, {rows}) i"]


def report(keys: list[tuple[int, str]], measure: int) -> str:
    """Sums a measure by one column of each of some dimensions."""
    columns = ", ".join(f"dim{d}.{column} AS {column}{d}" for d, column in keys)
    joins = " ".join(f"JOIN dim{d} ON dim{d}.id = key{d}" for d, _ in keys)
    positions = ", ".join(str(position + 1) for position in range(len(keys)))
    return f"""SELECT {columns}, count(*) AS n, sum(measure{measure}) AS total
               FROM fact {joins} GROUP BY {positions}"""


def draw_report(draw: random.Random) -> tuple[list[tuple[int, str]], int]:
    dimensions = draw.sample(DIMENSIONS, draw.randint(5, 8))
    return [(d, draw.choice(["kind", "name"])) for d in dimensions], draw.choice(MEASURES)


def planning_time(database: Database, queries: list[str]) -> float:
    statements = [f"EXPLAIN (COSTS OFF) {query}" for query in queries]
    return min(milliseconds(lambda: database.run(*statements)) for _ in range(3))


@benchmark
def star_planning(scale: Scale) -> Iterator[Figure]:
    """Planning joins of six to nine tables of a star schema, with 100 views and with none."""
    draw = random.Random(1)
    stored = [draw_report(draw) for _ in range(100)]
    # Each of these has a view with two more dimensions.
    answered = [report(keys[2:], measure)
                for keys, measure in stored if len(keys) >= 7][:20]
    others = [report(*draw_report(draw)) for _ in range(20)]

    with pair("manual", "no view", *star_schema(max(20_000, scale.of(100_000)))) as (views, bare):
        for n, (keys, measure) in enumerate(stored):
            views.add_view(f"v{n}", report(keys, measure))
        require(all(map(views.reads_view, answered)), "a query that has a view is not rewritten")
        unanswered = [query for query in others if not views.reads_view(query)]
        with cores(1):
            results = [(title, compare(scale.rounds, partial(planning_time, views, queries),
                                       partial(planning_time, bare, queries)))
                       for title, queries in (("no view", unanswered), ("a view", answered))]
    for title, result in results:
        yield Figure(f"planning star joins that {title} answers, time with 100 views / with none",
                     result.ratios, result.describe("ms"), must=2, aim=1.5, lower_is_better=True)
