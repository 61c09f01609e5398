"""An hourly rollup of floats, beside a continuous aggregate of TimescaleDB's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .database import Database, require_timescaledb
from .harness import Comparison, Figure, Scale, benchmark, compare, milliseconds, require

DEVICES = 100
DAYS = 10
ROLLUP = """SELECT {hour} AS hour, device, avg(value), min(value), max(value)
            FROM readings {where} GROUP BY 1, 2"""
COLUMNS = "readings (at timestamptz NOT NULL, device int NOT NULL, value float8)"
START = f"date_trunc('day', now(), 'UTC') - interval '{DAYS} days'"


class Series:
    """Every device reports at each step, and a batch is ten steps."""

    def __init__(self, database: Database, scale: Scale) -> None:
        self.database = database
        self.steps = scale.of(10_000)
        self.seconds = DAYS * 86400 / self.steps
        self.start = database.value(f"SELECT ({START})::text")
        self.dropped = 0
        if database.kind == "timescaledb":
            self.create_hypertable()
        else:
            self.create_partitions()
        self.insert(0, self.steps)
        database.run("VACUUM ANALYZE")

    def time(self, seconds: float | str) -> str:
        return f"timestamptz '{self.start}' + {seconds} * interval '1 second'"

    def create_hypertable(self) -> None:
        self.database.run(
            f"CREATE TABLE {COLUMNS}",
            "SELECT create_hypertable('readings', by_range('at', interval '1 day'))")

    def create_partitions(self) -> None:
        self.database.run(f"CREATE TABLE {COLUMNS} PARTITION BY RANGE (at)",
                          "CREATE INDEX ON readings (at DESC)",
                          "CREATE TABLE later PARTITION OF readings DEFAULT")
        for day in range(3 * DAYS):
            first, last = (self.time(midnight * 86400) for midnight in (day, day + 1))
            self.database.run(f"CREATE TABLE day_{day} PARTITION OF readings"
                              f" FOR VALUES FROM ({first}) TO ({last})")

    def roll_up(self) -> None:
        if self.database.kind == "timescaledb":
            query = ROLLUP.format(hour="time_bucket('1 hour', at)", where="")
            self.database.run("CREATE MATERIALIZED VIEW hourly WITH (timescaledb.continuous,"
                              f" timescaledb.materialized_only = false) AS {query}")
        else:
            query = ROLLUP.format(hour="date_trunc('hour', at, 'UTC')", where="")
            self.database.run(f"CREATE MATERIALIZED VIEW hourly AS {query}",
                              "SELECT livemv.enable('hourly')",
                              "CREATE INDEX ON hourly (hour DESC)")  # as TimescaleDB does by itself
        self.database.run("VACUUM ANALYZE")

    def insert(self, first: int, count: int) -> None:
        self.database.run(f"""
            INSERT INTO readings SELECT {self.time(f"step * {self.seconds}")}, device, random()
            FROM generate_series({first}, {first + count - 1}) step,
                 generate_series(1, {DEVICES}) device""")

    def append(self, batches: int) -> None:
        for _ in range(batches):
            self.insert(self.steps, 10)
            self.steps += 10

    def refresh(self) -> None:
        self.database.run("CALL refresh_continuous_aggregate('hourly', NULL, NULL)"
                          if self.database.kind == "timescaledb" else
                          "SELECT livemv.refresh('hourly')")

    def ingest(self) -> None:
        for _ in range(5):
            self.append(10)
            self.refresh()

    def read_last_day(self) -> None:
        since = self.time(self.steps * self.seconds - 86400)
        for _ in range(20):
            self.database.run(f"SELECT hour, avg(avg), max(max) FROM hourly WHERE hour >= {since}"
                              " GROUP BY 1")

    def write_late(self) -> None:
        for batch in range(10):
            self.insert(round((DAYS - 1 - batch / 3) * 86400 / self.seconds), 10)
        self.refresh()

    def drop_day(self) -> None:
        self.dropped += 1
        self.database.run(
            f"SELECT drop_chunks('readings', older_than => {self.time(self.dropped * 86400)})"
            if self.database.kind == "timescaledb" else f"DROP TABLE day_{self.dropped - 1}")
        self.refresh()


@contextmanager
def rolled_up(scale: Scale) -> Iterator[tuple[Series, Series]]:
    require_timescaledb()
    with Database("timescaledb") as theirs, Database("auto") as ours:
        sides = Series(theirs, scale), Series(ours, scale)
        for side in sides:
            side.roll_up()
        yield sides
        require(ours.value("SELECT livemv.verify('hourly')") == 0, "the rollup is wrong")


@benchmark
def rollup(scale: Scale) -> Iterator[Figure]:
    """Ingest, reads, late rows and retention under an hourly rollup, against TimescaleDB."""
    with rolled_up(scale) as (theirs, ours):
        def times(work: Callable[[Series], object]) -> Comparison:
            return compare(scale.rounds, lambda: milliseconds(lambda: work(theirs)),
                           lambda: milliseconds(lambda: work(ours)))

        ingest = times(Series.ingest)
        for side in theirs, ours:
            side.append(5)
        reads, late, retention = map(
            times, (Series.read_last_day, Series.write_late, Series.drop_day))
    yield Figure("ingest under an hourly rollup / TimescaleDB", ingest.ratios,
                 ingest.describe("ms"), must=1, aim=1.5)
    yield Figure("reading its last day / a real-time aggregate", reads.ratios,
                 reads.describe("ms"), must=1)
    yield Figure("late rows and a refresh / TimescaleDB", late.ratios, late.describe("ms"))
    yield Figure("a dropped day and a refresh / TimescaleDB", retention.ratios,
                 retention.describe("ms"))


@benchmark
def tick(scale: Scale) -> Iterator[Figure]:
    """Moving a window of seven days over a million rows, against computing it again."""
    with Database("manual") as database:
        Series(database, scale)
        query = ROLLUP.format(hour="date_trunc('hour', at, 'UTC')",
                              where="WHERE at > now() - interval '7 days'")
        database.run(f"CREATE MATERIALIZED VIEW plain AS {query}",
                     f"CREATE MATERIALIZED VIEW week AS {query}",
                     "SELECT livemv.enable('week', maintenance => 'deferred',"
                     " refresh_every => '1 hour')", "SELECT livemv.refresh('week')")

        def let_a_step_expire() -> None:
            database.run(f"""
                INSERT INTO readings SELECT clock_timestamp() - interval '7 days' + '0.2 s', i, 1
                FROM generate_series(1, {DEVICES}) i""",
                         "SELECT livemv.refresh('week')", "SELECT pg_sleep(0.25)")

        result = compare(
            scale.rounds,
            lambda: milliseconds(lambda: database.run("REFRESH MATERIALIZED VIEW plain")),
            lambda: milliseconds(lambda: database.run("SELECT livemv.refresh('week')")),
            let_a_step_expire)
        require(database.value("SELECT livemv.verify('week')") == 0, "the window is wrong")
    yield Figure("a tick that drops 100 rows / REFRESH", result.ratios, result.describe("ms"))
