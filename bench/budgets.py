"""What views may cost a writer: beside a large batch, and in WAL."""

import statistics
import threading
import time
from collections.abc import Iterator

from .database import Database, connect, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds

JOIN = "SELECT facts.id, name FROM facts JOIN kinds ON kinds.id = kind"


def tables(rows: int) -> str:
    return f"""
        CREATE TABLE kinds AS SELECT i AS id, 0 AS name FROM generate_series(0, 9) i;
        CREATE TABLE facts AS SELECT i AS id, i % 10 AS kind FROM generate_series(1, {rows}) i;
        CREATE INDEX ON facts (kind)"""


def p99_beside_batch(database: Database, batch: str, seconds: float) -> float:
    """In milliseconds, of one-row inserts that go on for the batch and at least `seconds`."""
    def run_batch() -> None:
        with connect(database.name) as other:
            other.execute(batch)

    thread = threading.Thread(target=run_batch)
    until = time.monotonic() + seconds
    latencies: list[float] = []
    thread.start()
    while thread.is_alive() or time.monotonic() < until or len(latencies) < 2:
        latencies.append(milliseconds(lambda: database.run("INSERT INTO facts VALUES (0, 9)")))
        time.sleep(0.002)
    database.settle()
    return statistics.quantiles(latencies, n=100, method="inclusive")[-1]


@benchmark
def writer_beside_batch(scale: Scale) -> Iterator[Figure]:
    """One-row inserts under a join view, while another writer changes half of the view's rows."""
    batch = "UPDATE kinds SET name = name + 1 WHERE id < 5"
    with pair("auto", "no view", tables(scale.of(1_000_000))) as (viewed, bare):
        viewed.add_view("v", JOIN)
        result = compare(scale.rounds, lambda: p99_beside_batch(viewed, batch, scale.seconds),
                         lambda: p99_beside_batch(bare, batch, scale.seconds))
    yield Figure("p99 latency of a writer beside a large batch, auto / no view",
                 result.ratios, result.describe("ms"), lower_is_better=True)


def wal_per_insert(database: Database, count: int) -> float:
    start = database.value("SELECT pg_current_wal_insert_lsn()::text")
    database.run(f"""DO $$ BEGIN
        FOR i IN 1..{count} LOOP INSERT INTO facts VALUES (i, i % 10); COMMIT; END LOOP; END $$""")
    return float(database.value(f"SELECT pg_current_wal_insert_lsn() - '{start}'")) / count


@benchmark
def wal_of_many_views(scale: Scale) -> Iterator[Figure]:
    """The WAL of one-row commits under one deferred view, and under ten and twenty."""
    with pair("deferred", "deferred", tables(scale.of(10_000))) as (many, one):
        for count, must, aim in (10, 0.75, 1), (20, 0.5, None):
            for side, views in (many, count), (one, 1):
                for n in range(len(side.views), views):
                    definition = f"SELECT kind, sum(id + {n}) AS total FROM facts GROUP BY kind"
                    side.add_view(f"v{n}", definition, refresh_every="1 hour")
            result = compare(scale.rounds, lambda: wal_per_insert(one, scale.of(2000)),
                             lambda: wal_per_insert(many, scale.of(2000)))
            yield Figure(f"WAL of a commit under 1 deferred view / under {count}", result.ratios,
                         result.describe("bytes"), must=must, aim=aim)
