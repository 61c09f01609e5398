"""A Citus coordinator and two workers, all on this machine, with a sharded view and without."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from . import shop
from .database import Database, connect
from .harness import Figure, Scale, Unavailable, benchmark, compare, milliseconds, require
from .machine import wait_until

QUERY = "SELECT product % 20, count(*), avg(amount) FROM {} GROUP BY 1"
DEFINITION = "SELECT product, count(*), sum(amount), count(amount) n FROM viewed GROUP BY 1"


def server(name: str, *arguments: str) -> str:
    return subprocess.run(["scripts/server", *arguments], check=True, capture_output=True,
                          text=True, env={**os.environ, "LIVEMV_CLUSTER": name}).stdout


@contextmanager
def node(name: str) -> Iterator[str]:
    """Yields the folder of its socket."""
    host = str(Path(server(name, "log")).parent)
    server(name, "start", "shared_preload_libraries=citus,livemv", f"citus.local_hostname={host}",
           "citus.node_conninfo=sslmode=disable", "citus.enable_statistics_collection=off",
           "max_prepared_transactions=100", "shared_buffers=1GB", "fsync=on")
    try:
        with mock.patch.dict(os.environ, PGHOST=host), connect() as connection:
            connection.execute("CREATE EXTENSION citus; CREATE EXTENSION livemv")
        yield host
    finally:
        server(name, "stop")


@contextmanager
def cluster() -> Iterator[Database]:
    with connect() as local:
        if not local.execute("SELECT FROM pg_available_extensions WHERE name = 'citus'").rowcount:
            raise Unavailable("the server does not have Citus")
    with ExitStack() as stack:
        first, *others = (stack.enter_context(node(name)) for name in ("first", "east", "west"))
        stack.enter_context(mock.patch.dict(os.environ, PGHOST=first))
        coordinator = Database("auto")
        coordinator.name = "postgres"
        coordinator.connection = stack.enter_context(connect())
        coordinator.run(f"SELECT citus_set_coordinator_host('{first}', 5432)",
                        *(f"SELECT citus_add_node('{host}', 5432)" for host in others))
        yield coordinator


@benchmark
def citus(scale: Scale) -> Iterator[Figure]:
    """A grouped query over four million rows in eight shards, and what writers pay for the view."""
    rows = scale.of(4_000_000)
    with cluster() as database:
        for table in "viewed", "bare":
            database.run(
                f"CREATE TABLE {table} (id int, customer int, product int, amount numeric, x int)",
                f"SELECT create_distributed_table('{table}', 'customer', shard_count => 8)",
                f"INSERT INTO {table} {shop.sales_rows(1, rows)}", f"VACUUM ANALYZE {table}")
        database.run(f"CREATE MATERIALIZED VIEW v AS {DEFINITION}", "SELECT livemv.enable('v')")

        def read(table: str) -> float:
            return min(milliseconds(lambda: database.run(QUERY.format(table))) for _ in range(3))

        def write(table: str) -> float:
            script = shop.INSERT_SALE.replace("sales", table)
            return database.pgbench(scale, script, settings="-c synchronous_commit=off")

        def load(table: str) -> float:
            batch = shop.sales_rows(1, scale.of(1000))
            return milliseconds(
                lambda: database.run(*[f"INSERT INTO {table} {batch}"] * scale.of(100)))

        reads = compare(scale.rounds, lambda: read("bare"), lambda: read("viewed"))
        writes = compare(scale.rounds, lambda: write("viewed"), lambda: write("bare"))
        loads = compare(scale.rounds, lambda: load("bare"), lambda: load("viewed"))
        wait_until(lambda: database.value("SELECT livemv.is_fresh('v')"), 60, "the shards lag")
        require(database.value("SELECT livemv.verify('v')") == 0, "a shard's view is wrong")
    yield Figure("a grouped query on Citus, with a view / without", reads.ratios,
                 reads.describe("ms"), must=20)
    yield Figure("one-row inserts on Citus, with a view / without", writes.ratios,
                 writes.describe("tps"))
    yield Figure("batches in two-phase commits on Citus, with a view / without", loads.ratios,
                 loads.describe("ms"))
