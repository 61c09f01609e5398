"""What a one-row write costs under everyday views, when its key has few rows and when many."""

from collections.abc import Iterator

from .database import Database
from .harness import Comparison, Figure, Scale, benchmark
from .writers import one_writer

PER_TENANT = "PARTITION BY tenant ORDER BY at"
SHAPES = {
    "left join": "SELECT t.id, count(e.id) AS n FROM tenants t"
                 " LEFT JOIN events e ON tenant = t.id GROUP BY 1",
    "anti join": "SELECT id FROM tenants t"
                 " WHERE NOT EXISTS (SELECT FROM events WHERE tenant = t.id)",
    "subquery": "SELECT id, (SELECT sum(amount) FROM events WHERE tenant = t.id) FROM tenants t",
    "bucket": "SELECT date_trunc('hour', at), percentile_disc(0.5) WITHIN GROUP (ORDER BY amount)"
              " FROM events GROUP BY 1",
    "lost max": "SELECT tenant, max(at) FROM events GROUP BY 1",
    "latest": "SELECT DISTINCT ON (tenant) tenant, amount FROM events ORDER BY tenant, at DESC",
    "top ten": "SELECT id, amount FROM events ORDER BY at DESC LIMIT 10",
    "lag": f"SELECT id, lag(amount) OVER ({PER_TENANT}) FROM events",
    "running total": f"SELECT id, sum(amount) OVER ({PER_TENANT}) FROM events",
    "rank": f"SELECT id, rank() OVER ({PER_TENANT}) FROM events",
    "floats": "SELECT tenant, avg(x), var_pop(x) > 0 AS varies FROM events GROUP BY 1",
    "recursion": "WITH RECURSIVE r AS (SELECT id, id AS root FROM events WHERE parent IS NULL"
                 " UNION ALL SELECT e.id, root FROM r JOIN events e ON parent = r.id)"
                 " SELECT id, root FROM r",
}
# The newest row of the key comes and goes, each in a transaction of its own.
WRITES = ["INSERT INTO events VALUES (0, 1, '2025-01-01 00:00:30', 5, 0.5, 1);\n"
          "DELETE FROM events WHERE id = 0;"]


def events(rows: int) -> str:
    """Tenant 1 has them all, one to a minute. They are also one tree."""
    return f"""
        CREATE TABLE tenants AS SELECT generate_series(1, 1000) AS id;
        ALTER TABLE tenants ADD PRIMARY KEY (id);
        CREATE TABLE events (id int PRIMARY KEY, tenant int, at timestamptz, amount numeric,
                             x float8, parent int);
        INSERT INTO events
        SELECT i, 1, timestamptz '2025-01-01' - (i - 1) * interval '1 min', i % 97, i / 4.0,
               CASE WHEN i > 1 THEN (i + 6) / 8 END
        FROM generate_series(1, {rows}) i;
        CREATE INDEX ON events (tenant, at);
        CREATE INDEX ON events (at);
        CREATE INDEX ON events (parent)"""


@benchmark
def shapes(scale: Scale) -> Iterator[Figure]:
    """One writer under each everyday shape, at a key of 1,000 rows and of 100,000."""
    few, many = events(scale.of(1000)), events(scale.of(100_000))
    with (Database("immediate", few) as small, Database("immediate", many) as large,
          Database("no view", many) as bare):
        for name, definition in SHAPES.items():
            times: dict[Database, list[float]] = {side: [] for side in (small, large, bare)}
            for side in times:
                side.add_view("v", definition)
            for turn in range(scale.rounds):
                for side in list(times)[::-1 if turn % 2 else 1]:
                    side.run("VACUUM")
                    times[side].append(1e6 / 2 / one_writer(scale, side, WRITES))
            for side in small, large:
                side.check()
                side.run("DROP MATERIALIZED VIEW v")
                side.views.clear()
            for other, title, must in (small, "a key of 1,000", 2), (bare, "no view", 5):
                result = Comparison(times[large], times[other])
                yield Figure(f"time of a write, {name}, key of 100,000 / {title}", result.ratios,
                             result.describe("µs"), must=must, lower_is_better=True)
