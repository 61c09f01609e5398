"""TPC-H's 22 queries as live views, under its refresh streams."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from .database import Database, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds

INCLUDES = Path(__file__).parent.parent / "sql" / "include"


@benchmark
def tpch(scale: Scale) -> Iterator[Figure]:
    """A thousandth of 50,000 orders come, as many go, and all views are brought up to date."""
    units = max(1, round(250 * scale.data))
    orders = 200 * units
    batch = max(1, orders // 1000)
    setup = [f"CREATE FUNCTION scale() RETURNS int IMMUTABLE RETURN {units}",
             (INCLUDES / "tpch_tables.sql").read_text(), "CREATE INDEX ON orders (o_custkey)",
             (INCLUDES / "tpch_queries.sql").read_text()]
    with pair("auto", "plain", *setup) as (live, plain):
        for side in live, plain:
            side.run("SET jit = off", "SET livemv.rewrite = off")
            for n in range(1, 23):
                side.add_view(f"v{n}", side.value(f"SELECT pg_get_viewdef('q{n}')").rstrip(";"))
        gone = {side: itertools.count(0, batch) for side in (live, plain)}

        def streams(side: Database) -> None:
            first = next(gone[side]) + 1
            side.run(f"CALL add_orders({orders + first}, {orders + first + batch - 1})",
                     f"DELETE FROM orders WHERE o_orderkey < {first + batch}")
            if side is plain:
                side.run(*(f"REFRESH MATERIALIZED VIEW {view}" for view in side.views))
            side.settle()

        result = compare(scale.rounds, lambda: milliseconds(lambda: streams(plain)),
                         lambda: milliseconds(lambda: streams(live)))
    yield Figure("TPC-H's refresh streams under 22 live views / REFRESH", result.ratios,
                 result.describe("ms"))
