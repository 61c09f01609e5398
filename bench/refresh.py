"""livemv's refreshes against core's, on two cores, of twin materialized views on one table."""

from collections.abc import Iterator

from . import shop
from .database import Database
from .harness import Figure, Scale, benchmark, compare, milliseconds, number, require
from .machine import cores, private_memory

ROWS = 3_000_000
FILTER = "SELECT id, customer, product, amount FROM sales WHERE amount >= 100"  # nine rows in ten


def against_core(
    scale: Scale, definition: str, method: str, work_mem: str = "4MB"
) -> tuple[list[float], str]:
    """How many times as fast as core. A merge finds 1% of the source's rows changed."""
    with Database("plain", shop.sales(scale.of(ROWS))) as database, cores(2):
        for view in "ours", "cores":
            database.add_view(view, definition)
            if method == "merge":
                database.run(f"CREATE UNIQUE INDEX ON {view} (id)")
        workers: set[int] = set()

        def change() -> None:
            database.run("UPDATE sales SET amount = amount + 1 WHERE id % 100 = 0", "VACUUM")

        def start_turn() -> None:
            database.run("CHECKPOINT")
            database.reconnect()
            database.run(f"SET work_mem = '{work_mem}'")

        def refresh() -> None:
            [(ran, launched)] = database.rows(
                f"SELECT method, workers FROM livemv.refresh('ours', method => '{method}')")
            require(ran == method, f"{ran} ran instead of {method}")
            workers.add(launched)

        def ours() -> float:
            start_turn()
            return milliseconds(refresh)

        def core() -> float:
            start_turn()
            how = "CONCURRENTLY" if method == "merge" else ""
            return milliseconds(lambda: database.run(f"REFRESH MATERIALIZED VIEW {how} cores"))

        result = compare(scale.rounds, core, ours, change)
        database.check()

        # Sampling takes time from the two cores, so memory has a round of its own.
        change()
        core()
        start_turn()
        with private_memory(database) as megabytes:
            refresh()
    return result.ratios, (f"{result.describe('ms')}, {max(workers)} workers,"
                           f" peak {number(max(megabytes))} MB with work_mem {work_mem}")


@benchmark
def swap(scale: Scale) -> Iterator[Figure]:
    """A swap of a filter over three million rows."""
    yield Figure("swap / core's REFRESH", *against_core(scale, FILTER, "swap"), must=3, aim=4)


@benchmark
def merge(scale: Scale) -> Iterator[Figure]:
    """A merge of the same view, with a unique index on both sides, and work_mem to hold it."""
    yield Figure("merge with 1% changed / core's REFRESH CONCURRENTLY",
                 *against_core(scale, FILTER, "merge", "256MB"), must=10, aim=20)


@benchmark
def merge_spilling(scale: Scale) -> Iterator[Figure]:
    """The same with 4 MB of work_mem, the server's default."""
    yield Figure("merge that spills / core's REFRESH CONCURRENTLY",
                 *against_core(scale, FILTER, "merge"))


@benchmark
def swap_join(scale: Scale) -> Iterator[Figure]:
    """A swap of a join of three tables."""
    yield Figure("swap of a join / core's REFRESH",
                 *against_core(scale, shop.VIEWS["join"], "swap"))


@benchmark
def swap_aggregate(scale: Scale) -> Iterator[Figure]:
    """A swap of an aggregate of 200,000 groups."""
    definition = """SELECT customer, product, count(*) AS n, sum(amount) AS total
                    FROM sales GROUP BY customer, product"""
    yield Figure("swap of an aggregate / core's REFRESH", *against_core(scale, definition, "swap"),
                 must=1.2, aim=1.8)


@benchmark
def enable(scale: Scale) -> Iterator[Figure]:
    """Making each of five views live, against storing one run of its definition in a table."""
    with Database("plain", shop.sales(scale.of(ROWS // 3))) as database:
        def start_over() -> None:
            database.run("DROP MATERIALIZED VIEW IF EXISTS v", "DROP TABLE IF EXISTS once",
                         f"CREATE MATERIALIZED VIEW v AS {definition} WITH NO DATA")

        database.run("SET livemv.rewrite = off")
        for name, definition in shop.VIEWS.items():
            result = compare(
                scale.rounds,
                lambda: milliseconds(lambda: database.run("SELECT livemv.enable('v')")),
                lambda: milliseconds(lambda: database.run(f"CREATE TABLE once AS {definition}")),
                start_over)
            require(database.value("SELECT livemv.verify('v')") == 0, f"{name} is wrong")
            yield Figure(f"enable of {name}, time / one run of its definition", result.ratios,
                         result.describe("ms"), lower_is_better=True)
