"""Members of two nested unions come and go, while all of them are written and read.

In every snapshot a read of a live view must equal its definition. No view may ever be recomputed,
and no write may fail, short of a deadlock with a change of members.
"""

import random
import time

import psycopg

from _churn import Connection, churn, parse_arguments

SCHEMA = """
CREATE TABLE t0 (k int, v int);
CREATE TABLE t1 (v int, k int);
CREATE TABLE t2 (k int, v int) PARTITION BY HASH (k);
CREATE TABLE t2_0 PARTITION OF t2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE t2_1 PARTITION OF t2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE t3 (k int, v int);
CREATE TABLE names AS SELECT k, 'name ' || k AS name FROM generate_series(0, 3) k;
CREATE VIEW odd AS SELECT k, v FROM t0 WHERE v % 2 = 1;
CREATE VIEW counts AS SELECT k, count(*)::int AS v FROM t3 GROUP BY k;
CREATE MATERIALIZED VIEW doubled WITH (livemv.rewrite) AS SELECT k, v * 2 AS v FROM t3;
SELECT livemv.create_union('low', '{t1}'), livemv.create_union('u', '{t0}', 'origin');
"""
VIEWS = {
    "sums": ("immediate", "SELECT origin, k, count(*), sum(v) FROM u GROUP BY origin, k"),
    "joined": ("immediate", "SELECT name, origin, v FROM u JOIN names USING (k)"),
    "lazy": ("deferred", "SELECT k, avg(v) FROM u GROUP BY k"),
    "both_unions": ("deferred", "SELECT DISTINCT u.k, low.v FROM u JOIN low USING (v)"),
}
MEMBERS = ["t0", "t1", "t2", "t2_0", "t3", "odd", "counts", "doubled"]


def connect() -> Connection:
    options = "-c livemv.rewrite=off -c jit=off -c deadlock_timeout=100ms"
    return psycopg.connect(autocommit=True, options=options)


def write(db: Connection, dice: random.Random) -> None:
    table = f"t{dice.randrange(4)}"
    with db.transaction():
        db.execute(f"DELETE FROM {table} WHERE v % 9 = {dice.randrange(9)}")
        time.sleep(dice.random() / 100)
        db.execute(f"INSERT INTO {table} (k, v) VALUES ({dice.randrange(4)}, {dice.randrange(99)})")


def change_members(db: Connection, dice: random.Random) -> None:
    with db.transaction(force_rollback=dice.random() < 0.2):
        for _ in range(dice.choice([1, 1, 2])):
            union = dice.choice(["u", "u", "low"])
            member = dice.choice(MEMBERS + (["low"] * 2 if union == "u" else []))
            present = db.execute(
                f"SELECT FROM livemv.members_of('{union}') WHERE member = '{member}'::regclass"
            ).rowcount
            db.execute(f"SELECT livemv.union_{'drop' if present else 'add'}('{union}', '{member}')")
    time.sleep(dice.random() / 20)


def check_view(db: Connection, view: str) -> None:
    query = VIEWS[view][1]
    wrong = db.execute(
        f"(TABLE {view} EXCEPT ALL {query}) UNION ALL ({query} EXCEPT ALL TABLE {view})"
    ).fetchall()
    assert not wrong, f"{view} differs by {wrong}"


def check(db: Connection, dice: random.Random) -> None:
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute("SELECT 1")
        time.sleep(dice.random() / 50)
        check_view(db, dice.choice(list(VIEWS)))


def recomputations(db: Connection) -> list[tuple[object, ...]]:
    return db.execute("SELECT view::text, recomputations FROM livemv.status ORDER BY 1").fetchall()


def main() -> None:
    arguments = parse_arguments(__doc__, seconds=8)
    with connect() as db:
        db.execute(SCHEMA)
        for view, (mode, query) in VIEWS.items():
            db.execute(
                f"CREATE MATERIALIZED VIEW {view} WITH (livemv.maintenance = {mode}) AS {query}"
            )
        before = recomputations(db)

        churn(connect, [write, write, change_members, check], arguments)

        db.execute("SET livemv.on_stale = serve")
        for view in VIEWS:
            db.execute(f"SELECT livemv.refresh('{view}', 'incremental')")
            check_view(db, view)
        assert recomputations(db) == before, f"from {before} to {recomputations(db)}"


if __name__ == "__main__":
    main()
