"""The server's processes, which must be on this machine: their cores, memory and standby."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .database import Database, connect
from .harness import require


def _set_affinity(cpus: set[int]) -> None:
    with connect() as server:
        postmaster = "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)::int"
        for query in (postmaster, "SELECT pid FROM pg_stat_activity"):
            for pid, in server.execute(query).fetchall():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(pid, cpus)
    os.sched_setaffinity(0, cpus)


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Pins the clients and every process of the server, its background worker too."""
    available = os.sched_getaffinity(0)
    _set_affinity(set(sorted(available)[-count:]))
    try:
        yield
    finally:
        _set_affinity(available)


@contextmanager
def sampling(probe: Callable[[], float], interval: float) -> Iterator[list[float]]:
    """Yields a list that gains a reading every interval."""
    readings = [probe()]
    done = threading.Event()

    def keep_reading() -> None:
        while not done.wait(interval):
            readings.append(probe())

    thread = threading.Thread(target=keep_reading)
    thread.start()
    try:
        yield readings
        require(thread.is_alive(), "a probe failed")
    finally:
        done.set()
        thread.join()
    readings.append(probe())


def _private_megabytes(pid: int) -> float:
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, re.findall(r"^RssAnon:\s*(\d+) kB", status, re.MULTILINE))) / 1024


@contextmanager
def private_memory(database: Database) -> Iterator[list[float]]:
    """Samples the megabytes of the database's connection and its parallel workers together."""
    leader = database.connection.info.backend_pid
    with connect() as observer:

        def probe() -> float:
            workers = observer.execute(
                "SELECT pid FROM pg_stat_activity WHERE leader_pid = %s", [leader])
            return _private_megabytes(leader) + sum(_private_megabytes(pid) for pid, in workers)

        with sampling(probe, 0.02) as readings:
            yield readings


def wait_until(condition: Callable[[], object], seconds: float, otherwise: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, otherwise)
        time.sleep(0.05)


@contextmanager
def synchronous_standby() -> Iterator[None]:
    """Commits wait until pg_receivewal has flushed them, as they would for a standby."""
    with connect() as server, tempfile.TemporaryDirectory() as folder:

        def name_standby(name: str) -> None:
            server.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
            server.execute("SELECT pg_reload_conf()")

        def is_synchronous() -> int:
            query = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
            return server.execute(query).rowcount

        command = ["pg_receivewal", "--synchronous", "--no-loop", "-D", folder]
        with subprocess.Popen(command) as standby:
            try:
                name_standby("pg_receivewal")
                wait_until(is_synchronous, 30, "the standby did not become synchronous")
                yield
            finally:
                name_standby("")
                standby.terminate()
