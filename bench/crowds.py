"""Many views on one table, under the default options."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from . import shop
from .database import Database, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds, number
from .machine import cores, private_memory
from .writers import NO_FLUSH, many_writers

ROWS = 40_000
TABLE = f"""CREATE TABLE sales (id int PRIMARY KEY, customer int NOT NULL, amount int NOT NULL);
            INSERT INTO sales SELECT i, i % 2000, i % 100 FROM generate_series(1, {ROWS}) i"""
UPDATE = f"\\set id random(1, {ROWS})\nUPDATE sales SET amount = amount + 1 WHERE id = :id;"


def add_sums(database: Database, count: int) -> None:
    for n in range(len(database.views), count):
        database.add_view(
            f"v{n}", f"SELECT customer, sum(amount + {n}) AS total FROM sales GROUP BY customer")


def wait_for_worker(database: Database) -> None:
    while database.views and not database.value(
            "SELECT bool_and(livemv.is_fresh(view)) FROM livemv.live_views() AS view"):
        time.sleep(0.01)


@benchmark
def many_views(scale: Scale) -> Iterator[Figure]:
    """One writer under 10 and 100 views that all change, on one core, until all are fresh."""
    def throughput(database: Database) -> float:
        with cores(1):
            began = time.perf_counter()
            rate = database.pgbench(scale, UPDATE, settings=NO_FLUSH)
            writing = time.perf_counter() - began
            wait_for_worker(database)
            return rate * writing / (time.perf_counter() - began)

    with pair("auto", "no view", TABLE) as (views, bare):
        for count, must, aim in (10, 0.45, 0.7), (100, 0.12, 0.3):
            add_sums(views, min(count, scale.of(100)))
            result = compare(scale.rounds, lambda: throughput(views), lambda: throughput(bare))
            yield Figure(f"one writer, {count} views / no view", result.ratios,
                         result.describe("tps"), must=must, aim=aim)


@benchmark
def hot_group_auto(scale: Scale) -> Iterator[Figure]:
    """32 writers that all change one row of a view."""
    view = "SELECT day, count(*) AS n FROM orders GROUP BY day"
    yield Figure("32 writers on one group, auto / no view",
                 *many_writers(scale, ("auto", "no view"), 32, view), must=0.8, aim=0.95)


@benchmark
def first_statements(scale: Scale) -> Iterator[Figure]:
    """A new connection's first query and first write under 1,000 views, in processor time."""
    def cost(database: Database, statement: str) -> float:
        def once() -> float:
            wait_for_worker(database)
            database.reconnect()
            file = Path(f"/proc/{database.connection.info.backend_pid}/schedstat")
            before = int(file.read_text().split()[0])
            database.run(statement)
            time.sleep(0.01)  # the count is brought up to date as the backend goes to sleep
            return (int(file.read_text().split()[0]) - before) / 1e6

        return statistics.median(once() for _ in range(3))

    statements = {"query": "SELECT amount FROM sales WHERE id = 7",
                  "write": "UPDATE sales SET amount = amount + 1 WHERE id = 7"}
    with pair("auto", "no view", TABLE) as (views, bare):
        for n in range(scale.of(1000)):
            views.add_view(f"v{n}", f"""SELECT customer, sum(amount) AS total FROM sales
                                        WHERE id <= {10 + n} GROUP BY customer""")
        for name, statement in statements.items():
            result = compare(scale.rounds, lambda: cost(bare, statement),
                             lambda: cost(views, statement))
            yield Figure(f"a first {name} with no views / with 1,000", result.ratios,
                         result.describe("ms"), must=0.1, aim=0.5)
        yield memory_after("1,000 views", views, bare, [*statements.values()] * 100)


def memory_after(title: str, views: Database, bare: Database, statements: list[str]) -> Figure:
    def megabytes(database: Database) -> float:
        database.reconnect()
        with private_memory(database) as readings:
            database.run(*statements)
        return readings[-1]

    result = compare(1, lambda: megabytes(views), lambda: megabytes(bare))
    return Figure(f"a connection's memory, {title} / no view", result.ratios,
                  result.describe("MB"), lower_is_better=True)


@benchmark
def many_partitions(scale: Scale) -> Iterator[Figure]:
    """The memory of a connection that has written each of 1,000 partitions, and read them all."""
    keys = range(scale.of(1000))
    setup = ["CREATE TABLE sales (customer int, amount int) PARTITION BY LIST (customer)",
             *(f"CREATE TABLE sales_{n} PARTITION OF sales FOR VALUES IN ({n})" for n in keys)]
    with pair("auto", "no view", *setup) as (views, bare):
        add_sums(views, 1)
        statements = [*(f"INSERT INTO sales VALUES ({n}, 1)" for n in keys),
                      "SELECT customer, sum(amount + 0) FROM sales GROUP BY customer"]
        yield memory_after("a view of 1,000 partitions", views, bare, statements)


@benchmark
def fold_delay(scale: Scale) -> Iterator[Figure]:
    """How soon the worker has folded a change that a writer logged."""
    def wait() -> None:
        while not database.value("SELECT livemv.is_fresh('v')"):
            time.sleep(0.001)

    with Database("deferred", shop.sales(scale.of(ROWS))) as database:
        database.add_view("v", shop.VIEWS["sum_avg"])
        waits = []
        for pause in range(scale.of(40)):
            time.sleep(0.01 * (pause % 10))
            database.run("INSERT INTO sales (customer, product, amount) VALUES (1, 1, 1)")
            waits.append(milliseconds(wait))
    yield Figure("milliseconds from a logged change to its fold", [statistics.median(waits)],
                 f"at most {number(max(waits))}", must=50, lower_is_better=True)
