"""One side of a comparison: a database of its own, its views, and the checks on them."""

import itertools
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import psycopg

from .harness import Scale, Unavailable, require

Kind = Literal["no view", "plain", "auto", "immediate", "deferred", "manual", "pg_ivm",
               "timescaledb"]

_serial = itertools.count()


def connect(name: str = "postgres") -> psycopg.Connection[tuple[Any, ...]]:
    return psycopg.connect(dbname=name, autocommit=True, prepare_threshold=None)


def require_pg_ivm() -> None:
    with connect() as server:
        if not server.execute("SELECT FROM pg_available_extensions WHERE name = 'pg_ivm'").rowcount:
            raise Unavailable("the server does not have pg_ivm")


def require_timescaledb() -> None:
    with connect() as server:
        if not server.execute("SELECT FROM pg_settings WHERE name ~ '^timescaledb'").rowcount:
            raise Unavailable("the server does not preload TimescaleDB")


class Database:
    """Its views are all of one kind. Leaving the context checks them, and drops the database."""

    def __init__(self, kind: Kind, *setup: str) -> None:
        self.kind = kind
        self.setup = setup
        self.name = f"bench_{os.getpid()}_{next(_serial)}"
        self.views: dict[str, str] = {}

    def __enter__(self) -> "Database":
        with connect() as server:
            server.execute(f"CREATE DATABASE {self.name}")
            if self.kind == "pg_ivm":
                server.execute(f"ALTER DATABASE {self.name} SET session_preload_libraries = pg_ivm")
        self.connection = connect(self.name)
        extension = self.kind if self.kind in ("pg_ivm", "timescaledb") else "livemv"
        self.run(f"CREATE EXTENSION {extension}", *self.setup, "VACUUM ANALYZE")
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.check()
        finally:
            self.connection.close()
            with connect() as server:
                server.execute(f"DROP DATABASE {self.name} WITH (FORCE)")

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.connection.execute(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def reconnect(self) -> None:
        self.connection.close()
        self.connection = connect(self.name)

    def add_view(self, name: str, definition: str, **options: str) -> None:
        if self.kind == "no view":
            return
        self.views[name] = definition
        if self.kind == "pg_ivm":
            self.run("SET search_path = public, pgivm")  # its schema depends on its version
            self.connection.execute("SELECT create_immv(%s, %s)", [name, definition])
        else:
            self.run(f"CREATE MATERIALIZED VIEW {name} AS {definition}")
        if self.kind not in ("plain", "pg_ivm"):
            options["maintenance"] = self.kind
            arguments = ", ".join(f"{option} => '{value}'" for option, value in options.items())
            self.run(f"SELECT livemv.enable('{name}', {arguments})")
        self.run(f"VACUUM ANALYZE {name}")

    def settle(self) -> None:
        """Leaves no work that would run during the other side's turn, and lets none be skipped."""
        for view in self.views:
            if self.kind in ("auto", "deferred"):
                self.run(f"SELECT livemv.refresh('{view}')")
        if self.kind == "immediate":
            behind = self.rows("SELECT view::text, stale_reason FROM livemv.status WHERE NOT fresh")
            require(not behind, f"views fell behind: {behind}")

    def check(self) -> None:
        """Compares each view's stored rows with what PostgreSQL computes from the sources."""
        self.settle()
        self.run("RESET ALL", "SET livemv.rewrite = off", "SET livemv.on_stale = serve")
        for view, definition in self.views.items():
            no_rows = self.connection.execute(f"SELECT * FROM ({definition}) d LIMIT 0")
            columns = no_rows.description or []
            stored = f"SELECT {', '.join(column.name for column in columns)} FROM {view}"
            wrong = self.value(f"""
                SELECT count(*) FROM (({stored} EXCEPT ALL ({definition}))
                                      UNION ALL (({definition}) EXCEPT ALL {stored})) differences
            """)
            require(wrong == 0, f"{wrong} rows of {self.kind} view {view} are wrong")
        self.run("RESET ALL")

    def reads_view(self, query: str) -> bool:
        plan = "\n".join(line for line, in self.rows(f"EXPLAIN {query}"))
        return any(re.search(rf"\bon {view}\b", plan) for view in self.views)

    def pgbench(
        self,
        scale: Scale,
        *scripts: str,
        clients: int = 1,
        protocol: str = "prepared",
        settings: str = "",
        skip_first_second: bool = False,
    ) -> float:
        """Transactions a second, with each transaction drawn from the scripts."""
        command = ["pgbench", "--no-vacuum", f"--client={clients}", f"--protocol={protocol}"]
        if not scale.seconds:
            command += ["--transactions=20"]
        elif skip_first_second:
            command += [f"--time={scale.seconds + 2}", "--progress=1"]
        else:
            command += [f"--time={scale.seconds}"]
        with tempfile.TemporaryDirectory() as folder:
            for position, script in enumerate(scripts):
                file = Path(folder, f"{position}.sql")
                file.write_text(f"{script}\n")
                command.append(f"--file={file}")
            run = subprocess.run([*command, self.name], capture_output=True, text=True, check=False,
                                 env={**os.environ, "PGOPTIONS": settings, "LC_ALL": "C"})
        require(run.returncode == 0, f"pgbench failed: {run.stderr}")
        require("failed transactions: 0 " in run.stdout, f"transactions failed: {run.stdout}")
        steady = re.findall(r"^progress: .* s, ([\d.]+) tps", run.stderr, re.MULTILINE)[1:]
        whole = re.findall(r"^tps = ([\d.]+)", run.stdout, re.MULTILINE)
        return statistics.mean(map(float, steady or whole))


@contextmanager
def pair(above: Kind, below: Kind, *setup: str) -> Iterator[tuple[Database, Database]]:
    with Database(above, *setup) as first, Database(below, *setup) as second:
        yield first, second
