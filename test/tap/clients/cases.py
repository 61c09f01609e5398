"""Runs a client's cases, and prints the lines that clients.pl reads."""

from collections.abc import Callable

import psycopg

REPORT = """SELECT o.day, o.status, s.name, s.region, count(*), sum(items) AS items, sum(total),
       avg(total), max(total)::numeric(12, 3) AS largest
FROM orders o JOIN shops s ON s.id = o.shop WHERE o.shop = %s
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2"""


def run(cases: dict[str, Callable], observe: Callable[[Callable, str], object]) -> None:
    """`observe` runs one case on a new connection with the given options."""
    with psycopg.connect(autocommit=True) as watcher:
        def rewrites() -> int:
            return watcher.execute("SELECT rewrites()").fetchone()[0]

        for name, case in cases.items():
            for setting in "off", "on":
                before = rewrites()
                seen = observe(case, f"-c livemv.rewrite={setting}")
                print(name, setting, rewrites() - before, repr(seen), sep="\t")
