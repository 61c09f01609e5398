"""What the number of a union's members costs a write, and the adding of one more."""

from collections.abc import Iterator

from .database import Database
from .harness import Figure, Scale, benchmark, compare, milliseconds, number, require
from .machine import cores
from .writers import NO_FLUSH

VIEW = "SELECT customer, k, sum(amount) AS total FROM orders GROUP BY customer, k"
INSERT = "\\set k random(0, 9)\nINSERT INTO orders_1 VALUES (:k, 1)"
ROWS = 1000


def add_table(database: Database, name: str, rows: int) -> None:
    database.run(f"CREATE TABLE {name} WITH (autovacuum_enabled = off) AS"
                 f" SELECT i % 10 AS k, i AS amount FROM generate_series(1, {rows}) i")


def add_union(database: Database, members: int, rows: int) -> None:
    for member in range(members):
        add_table(database, f"orders_{member}", rows)
    database.run("SELECT livemv.create_union('orders', member_column => 'customer')",
                 r"SELECT livemv.union_sync('orders', 'orders\_%')")
    database.add_view("v", VIEW)


def throughput(scale: Scale, database: Database) -> float:
    """Without the connection's first write, which analyzes the view."""
    with cores(1):
        result = database.pgbench(scale, INSERT, settings=NO_FLUSH, skip_first_second=True)
    database.settle()
    return result


@benchmark
def union_write(scale: Scale) -> Iterator[Figure]:
    """One writer to one member of a union of 1,000, under an immediate aggregate view."""
    members = scale.of(1000)
    with Database("immediate") as many, Database("immediate") as few:
        add_union(many, members, 10)
        add_union(few, 3, 10)
        result = compare(scale.rounds,
                         lambda: throughput(scale, many),
                         lambda: throughput(scale, few))
    yield Figure(f"one writer, a union of {members:,} members / of three",
                 result.ratios, result.describe("tps"), must=0.8)


def scans_of_members(database: Database) -> int:
    database.run("SELECT pg_stat_force_next_flush()")
    return int(database.value(r"""
        SELECT sum(seq_scan) FROM pg_stat_user_tables WHERE relname LIKE 'orders\_%'
    """))


@benchmark
def union_add(scale: Scale) -> Iterator[Figure]:
    """Adding a member to a union of 1,000, under the same view."""
    members, rows = scale.of(1000), scale.of(ROWS)
    scans, times = [], []
    with Database("immediate") as database:
        add_union(database, members, rows)
        for turn in range(scale.rounds):
            add_table(database, f"joining_{turn}", rows)
            before = scans_of_members(database)
            call = f"SELECT livemv.union_add('orders', 'joining_{turn}')"
            times.append(milliseconds(lambda: database.run(call)))
            scans.append(float(scans_of_members(database) - before))
        require(not any(scans), f"other members were read: {scans} scans")
    yield Figure(f"adding to a union of {members:,}: scans of other members", scans,
                 f"{number(min(times))} to {number(max(times))} ms for {rows:,} rows",
                 lower_is_better=True)
