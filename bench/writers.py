"""What small transactions pay for a view, in pgbench's throughput."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from . import shop
from .database import Database, Kind, pair, require_pg_ivm
from .harness import Comparison, Figure, Scale, benchmark, compare, number
from .machine import cores, synchronous_standby

ROWS = 200_000
NO_FLUSH = "-c synchronous_commit=off"


def insert_and_update(rows: int) -> list[str]:
    return [shop.INSERT_SALE, shop.update_sale(rows)]


def one_writer(scale: Scale, database: Database, scripts: list[str]) -> float:
    with cores(1):
        throughput = database.pgbench(scale, *scripts, settings=NO_FLUSH)
    database.settle()
    return throughput


def under_view(
    scale: Scale,
    view: str,
    kinds: tuple[Kind, Kind],
    scripts: Callable[[int], list[str]] = insert_and_update,
) -> Comparison:
    rows = scale.of(ROWS)
    setup = [shop.sales(rows)]
    if view == "min_max":
        setup.append("CREATE INDEX ON sales (customer)")  # finds a group whose extreme left
    with pair(*kinds, *setup) as (above, below):
        for side in above, below:
            side.add_view("v", shop.VIEWS[view])
        return compare(scale.rounds,
                       lambda: one_writer(scale, above, scripts(rows)),
                       lambda: one_writer(scale, below, scripts(rows)))


def added_time(rates: Comparison) -> list[float]:
    """As a share of the time with no view, and at least a hundredth."""
    return [max(1 / ratio - 1, 0.01) for ratio in rates.ratios]


def over_views(ratios: dict[str, list[float]]) -> tuple[list[float], str]:
    """Each round's geometric mean over the views, and each view's median."""
    means = [statistics.geometric_mean(of_round) for of_round in zip(*ratios.values())]
    return means, ", ".join(f"{view} {number(statistics.median(ratios[view]))}" for view in ratios)


def under_five_views(
    scale: Scale,
    kinds: tuple[Kind, Kind],
    scripts: Callable[[int], list[str]] = insert_and_update,
) -> tuple[list[float], str]:
    return over_views({view: under_view(scale, view, kinds, scripts).ratios for view in shop.VIEWS})


@benchmark
def writer_aggregate(scale: Scale) -> Iterator[Figure]:
    """One writer under one immediate aggregate view."""
    result = under_view(scale, "sum_avg", ("immediate", "no view"))
    yield Figure("one writer, immediate aggregate / no view",
                 result.ratios, result.describe("tps"), must=0.4)


@benchmark
def writer_immediate(scale: Scale) -> Iterator[Figure]:
    """One writer under each of five immediate views."""
    yield Figure("one writer, immediate / no view",
                 *under_five_views(scale, ("immediate", "no view")), must=0.6, aim=0.85)


@benchmark
def writer_auto(scale: Scale) -> Iterator[Figure]:
    """The same with the default, auto."""
    yield Figure("one writer, auto / no view", *under_five_views(scale, ("auto", "no view")))


@benchmark
def writer_pg_ivm(scale: Scale) -> Iterator[Figure]:
    """The time that pg_ivm adds to a write, over the time that an immediate view adds."""
    require_pg_ivm()
    kinds: list[Kind] = ["immediate", "pg_ivm"]
    ratios = {}
    for view in shop.VIEWS:
        ours, theirs = (added_time(under_view(scale, view, (kind, "no view"))) for kind in kinds)
        ratios[view] = [slow / fast for slow, fast in zip(theirs, ours)]
    yield Figure("time added to a write by pg_ivm / by an immediate view", *over_views(ratios),
                 must=12)


@benchmark
def writer_deferred(scale: Scale) -> Iterator[Figure]:
    """One writer under each of five deferred views, on the same core as the worker."""
    yield Figure("one writer, deferred / no view",
                 *under_five_views(scale, ("deferred", "no view")), must=0.65, aim=0.85)


@benchmark
def writer_unread_column(scale: Scale) -> Iterator[Figure]:
    """One writer that updates a column that no view reads."""
    result = under_five_views(scale, ("immediate", "no view"),
                              lambda rows: [shop.update_sale(rows, "visits = visits + 1")])
    yield Figure("update of a column that no view reads / no view", *result, must=0.85, aim=0.97)


@benchmark
def writer_more_data(scale: Scale) -> Iterator[Figure]:
    """One writer under all five views, on ten times the rows."""
    few, many = scale.of(ROWS), scale.of(10 * ROWS)
    index = "CREATE INDEX ON sales (customer)"
    with (Database("immediate", shop.sales(many), index) as large,
          Database("immediate", shop.sales(few), index) as small):
        for name, definition in shop.VIEWS.items():
            large.add_view(f"v_{name}", definition)
            small.add_view(f"v_{name}", definition)
        result = compare(scale.rounds,
                         lambda: one_writer(scale, large, insert_and_update(many)),
                         lambda: one_writer(scale, small, insert_and_update(few)))
    yield Figure("one writer, 10 times the data / the data", result.ratios, result.describe("tps"))


@benchmark
def writer_more_views(scale: Scale) -> Iterator[Figure]:
    """One writer under 1, 10 and 100 aggregate views, each of which every write changes."""
    rows = scale.of(ROWS // 10)
    scripts = insert_and_update(rows)
    with pair("immediate", "no view", shop.sales(rows)) as (views, bare):
        for count in 1, 10, 100:
            for n in range(len(views.views), count):
                views.add_view(f"v{n}", f"""SELECT customer, sum(amount + {n}) AS total
                                            FROM sales GROUP BY customer""")
            result = compare(scale.rounds,
                             lambda: one_writer(scale, views, scripts),
                             lambda: one_writer(scale, bare, scripts))
            yield Figure(f"one writer, {count} immediate view{'s' * (count > 1)} / no view",
                         result.ratios, result.describe("tps"))


def many_writers(
    scale: Scale,
    kinds: tuple[Kind, Kind],
    clients: int,
    view: str = shop.DAILY_REVENUE,
    surroundings: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> tuple[list[float], str]:
    def checkouts(database: Database) -> float:
        throughput = database.pgbench(scale, shop.CHECKOUT, clients=clients)
        database.settle()
        return throughput

    with pair(*kinds, shop.orders(scale.of(ROWS // 3))) as (above, below):
        for side in above, below:
            side.add_view("v", view)
        with surroundings():
            result = compare(scale.rounds, lambda: checkouts(above), lambda: checkouts(below))
    return result.ratios, result.describe("tps")


@benchmark
def checkout_pg_ivm(scale: Scale) -> Iterator[Figure]:
    """Eight writers of an order and three lines, with 2 ms before each durable commit."""
    require_pg_ivm()
    yield Figure("8 writers, immediate / pg_ivm",
                 *many_writers(scale, ("immediate", "pg_ivm"), 8), must=5, aim=12)


@benchmark
def checkout_immediate(scale: Scale) -> Iterator[Figure]:
    """The same against no view."""
    yield Figure("8 writers, immediate / no view",
                 *many_writers(scale, ("immediate", "no view"), 8))


@benchmark
def checkout_auto(scale: Scale) -> Iterator[Figure]:
    """The same with the default, auto."""
    yield Figure("8 writers, auto / no view", *many_writers(scale, ("auto", "no view"), 8))


@benchmark
def checkout_deferred(scale: Scale) -> Iterator[Figure]:
    """The same under a deferred view."""
    yield Figure("8 writers, deferred / no view",
                 *many_writers(scale, ("deferred", "no view"), 8), must=0.8, aim=0.95)


@benchmark
def checkout_hot_group(scale: Scale) -> Iterator[Figure]:
    """32 writers that all change one row of a view, without and with a synchronous standby."""
    view = "SELECT day, count(*) AS n FROM orders GROUP BY day"
    comparisons: list[tuple[Kind, Kind]] = [("immediate", "no view"), ("deferred", "no view")]
    for kinds in comparisons:
        yield Figure(f"32 writers on one group, {kinds[0]} / no view",
                     *many_writers(scale, kinds, 32, view))
        yield Figure(f"32 writers and a synchronous standby, {kinds[0]} / no view",
                     *many_writers(scale, kinds, 32, view, synchronous_standby))
