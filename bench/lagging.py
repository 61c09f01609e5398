"""Deferred views that are behind: reading them, and the worker that catches them up."""

import dataclasses
from collections.abc import Iterator

from . import shop
from .database import Database
from .harness import Figure, Scale, benchmark, milliseconds, number, require
from .machine import sampling, wait_until
from .readers import with_and_without_views
from .writers import NO_FLUSH, ROWS, insert_and_update


@benchmark
def compensated(scale: Scale) -> Iterator[Figure]:
    """An aggregate over a million rows, answered from a view with 1,000 changes pending."""
    rows, changes = scale.of(1_000_000), scale.of(1000)
    query = "SELECT customer, sum(amount) FROM sales GROUP BY customer ORDER BY customer"
    with Database("deferred", shop.sales(rows)) as database:
        database.add_view("v", shop.VIEWS["sum_avg"], refresh_every="1 day")
        database.run(f"INSERT INTO sales {shop.sales_rows(rows + 1, rows + changes // 2)}",
                     f"UPDATE sales SET amount = amount + 1 WHERE id <= {changes // 2}")
        result = with_and_without_views(scale, database, [query])
        require(not database.value("SELECT livemv.is_fresh('v')"), "the changes were folded")
    yield Figure("compensated aggregate read / the sources",
                 result.ratios, result.describe("ms"), must=10)


@benchmark
def worker(scale: Scale) -> Iterator[Figure]:
    """How far a deferred view falls behind one writer at full speed for a minute."""
    rows = scale.of(ROWS)
    long_run = dataclasses.replace(scale, seconds=scale.of(60) if scale.seconds else 0)
    with Database("deferred", shop.sales(rows)) as database:
        database.add_view("v", shop.VIEWS["join_sum"])

        def lag() -> float:
            return float(database.value("SELECT extract(epoch FROM lag) FROM livemv.status") or 0)

        def catch_up() -> None:
            wait_until(lambda: database.value("SELECT livemv.is_fresh('v')"), 60,
                       "the worker did not catch up")

        with sampling(lag, 0.25) as lags:
            throughput = database.pgbench(long_run, *insert_and_update(rows), settings=NO_FLUSH)
        afterwards = milliseconds(catch_up)
    late = max(lags[len(lags) // 2:])
    yield Figure("the worker's largest lag behind one writer, in seconds", [max(lags)],
                 f"{number(throughput)} tps, at most {number(late)} s in the second half,"
                 f" fresh {number(afterwards)} ms after the last write", lower_is_better=True)
