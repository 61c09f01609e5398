"""What large transactions pay for a view, in time and in memory."""

from collections.abc import Iterator

from . import shop
from .database import Database, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds, number
from .machine import private_memory

WORK_MEM_MB = 16
NO_TIMEOUT = "1 hour"  # a fold that is cut short would leave its work out of the figure


@benchmark
def copy(scale: Scale) -> Iterator[Figure]:
    """COPY of a million rows into an empty table with a primary key, until the view is fresh."""
    with pair("auto", "no view", shop.sales(0)) as (viewed, bare):
        viewed.add_view("v", shop.VIEWS["sum_avg"])
        rows = scale.of(1_000_000)
        export = f"COPY ({shop.sales_rows(1, rows)}) TO STDOUT"
        with bare.connection.cursor().copy(export) as source:
            data = b"".join(source)

        def speed(database: Database) -> float:
            def load() -> None:
                with database.connection.cursor().copy("COPY sales FROM STDIN") as target:
                    target.write(data)
                database.settle()

            database.run("TRUNCATE sales", "CHECKPOINT")
            database.settle()
            return rows / milliseconds(load) * 1000

        result = compare(scale.rounds, lambda: speed(viewed), lambda: speed(bare))
    yield Figure("COPY under an aggregate / no view",
                 result.ratios, result.describe("rows/s"), must=0.7, aim=0.9)


def large_transaction(scale: Scale, shape: str, batch: int) -> Iterator[Figure]:
    many = scale.of(10_000_000)
    growth: dict[int, list[float]] = {many: [], many // 10: []}
    with Database("immediate", shop.sales(0)) as database:
        for view in "sum_avg", "filter":
            database.add_view(f"v_{view}", shop.VIEWS[view], fold_timeout=NO_TIMEOUT)

        def insert(rows: int) -> float:
            statements = [
                f"INSERT INTO sales {shop.sales_rows(done + 1, min(rows, done + batch))}"
                for done in range(0, rows, batch)
            ]
            database.run("TRUNCATE sales", "VACUUM", "CHECKPOINT")
            database.reconnect()  # a process keeps some of the memory that it has freed
            database.run(f"SET work_mem = '{WORK_MEM_MB}MB'")
            with private_memory(database) as megabytes:
                elapsed = milliseconds(lambda: database.run("BEGIN", *statements, "COMMIT"))
            growth[rows].append(max(megabytes) - megabytes[0])
            database.check()
            return elapsed

        times = compare(min(scale.rounds, 3), lambda: insert(many), lambda: insert(many // 10))
    yield Figure(f"{many:,} rows in {shape}, peak memory / work_mem",
                 [megabytes / WORK_MEM_MB for megabytes in growth[many]],
                 f"{number(max(growth[many]))} MB, and {number(max(growth[many // 10]))} MB"
                 " for a tenth of the rows", lower_is_better=True)
    yield Figure(f"{many:,} rows in {shape}, time / time for a tenth",
                 times.ratios, times.describe("ms"), lower_is_better=True)


@benchmark
def large_many_statements(scale: Scale) -> Iterator[Figure]:
    """Ten million rows in one transaction of 1,000 statements, under an aggregate and a filter."""
    yield from large_transaction(scale, "1,000 statements", scale.of(10_000))


@benchmark
def large_one_statement(scale: Scale) -> Iterator[Figure]:
    """The same in one statement."""
    yield from large_transaction(scale, "one statement", scale.of(10_000_000))
