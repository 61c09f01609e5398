"""Writers, DDL, enabling and disabling all at once.

A view that says it is fresh must equal its definition in that snapshot, and once everything has
stopped a fold must make each one right. No write may fail, short of a deadlock with the DDL.
"""

import random
import time

import psycopg
from psycopg import errors

from _churn import Connection, churn, parse_arguments

SCHEMA = """
CREATE TABLE p (k int, v int, w int) PARTITION BY LIST (k);
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
CREATE TABLE p1 (LIKE p);
CREATE TABLE p2 (LIKE p);
CREATE TABLE names AS SELECT k, 'name ' || k AS name FROM generate_series(0, 2) k;
CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE VIEW front AS SELECT k, v FROM p;
"""
VIEWS = {
    "sums": "SELECT k, count(*), sum(f(v)) FROM front GROUP BY k",
    "joined": "SELECT name, w FROM p JOIN names USING (k)",
    "peaks": "SELECT k, max(w) FROM p GROUP BY k",
}
MODES = ["auto", "immediate", "deferred", "manual"]


def write(db: Connection, dice: random.Random) -> None:
    k = dice.randrange(3)
    table = "p" if k == 0 else f"p{k}"
    with db.transaction():
        db.execute(f"INSERT INTO {table} VALUES ({k}, {dice.randrange(99)}, {dice.randrange(99)})")
        time.sleep(dice.random() / 500)
        db.execute(
            f"""DELETE FROM p{k} WHERE ctid IN
                (SELECT ctid FROM p{k} WHERE v % 9 = {dice.randrange(9)} FOR UPDATE SKIP LOCKED)"""
        )


def toggle_partition(db: Connection, dice: random.Random) -> str:
    k = dice.choice([1, 2])
    link = db.execute(
        f"SELECT inhdetachpending FROM pg_inherits WHERE inhrelid = 'p{k}'::regclass"
    ).fetchone()
    if link is None:
        return f"ALTER TABLE p ATTACH PARTITION p{k} FOR VALUES IN ({k})"
    manner = "FINALIZE" if link[0] else dice.choice(["", "CONCURRENTLY"])
    return f"ALTER TABLE p DETACH PARTITION p{k} {manner}"


def change_sources(db: Connection, dice: random.Random) -> None:
    table = f"p{dice.randrange(3)}"
    commands = dice.choice(
        [
            [toggle_partition(db, dice)],
            [f"TRUNCATE {table}", toggle_partition(db, dice)],
            [f"CREATE OR REPLACE VIEW front AS SELECT k, {dice.choice('vw')} AS v FROM p"],
            [
                "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql "
                f"AS 'SELECT $1 + {dice.randrange(2)}'"
            ],
            [f"ALTER TABLE {table} {action} TRIGGER ALL" for action in ("DISABLE", "ENABLE")],
            [f"VACUUM FULL {table}"],
        ]
    )
    for command in commands:
        try:
            db.execute(command)
        except errors.ObjectNotInPrerequisiteState:
            return  # an interrupted detach of the other partition
        time.sleep(dice.random() / 50)


def change_views(db: Connection, dice: random.Random) -> None:
    view = dice.choice(list(VIEWS))
    arguments = f"'{view}', maintenance => '{dice.choice(MODES)}'"
    if dice.random() < 0.3:
        db.execute(f"SELECT livemv.disable('{view}')")
    db.execute(
        dice.choice(
            [
                f"SELECT livemv.enable({arguments})",
                f"CALL livemv.enable_concurrently({arguments})",
            ]
        )
    )
    time.sleep(dice.random() / 5)


def differences(view: str) -> str:
    return f"""SELECT count(*) FROM (
        (TABLE {view} EXCEPT ALL {VIEWS[view]}) UNION ALL ({VIEWS[view]} EXCEPT ALL TABLE {view})
    ) AS rows"""


def check(db: Connection, dice: random.Random) -> None:
    view = dice.choice(list(VIEWS))
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # Some DDL shows through any snapshot, so ask before and after.
        fresh = f"SELECT fresh FROM livemv.status WHERE view = '{view}'::regclass"
        before = db.execute(fresh).fetchone()
        wrong = db.execute(differences(view)).fetchone()
        if before == db.execute(fresh).fetchone() == (True,):
            assert wrong == (0,), f"{view} is fresh, and {wrong} rows differ"
    time.sleep(0.002)


def connect() -> Connection:
    options = "-c livemv.on_stale=serve -c livemv.rewrite=off -c deadlock_timeout=50ms"
    return psycopg.connect(autocommit=True, prepare_threshold=None, options=options)


def main() -> None:
    arguments = parse_arguments(__doc__, seconds=8)
    with connect() as db:
        db.execute(SCHEMA)
        for view, query in VIEWS.items():
            db.execute(f"CREATE MATERIALIZED VIEW {view} WITH (livemv.rewrite) AS {query}")

        churn(connect, [write, write, change_sources, change_views, check], arguments)

        for view in VIEWS:
            db.execute(f"SELECT livemv.enable('{view}')")
            assert db.execute(differences(view)).fetchone() == (0,), f"{view} ends wrong"


if __name__ == "__main__":
    main()
