"""Views whose stages keep an order, a range or a recursion, on tables of a few hundred rows.

The random definitions of maintenance.py have too few rows for a long LIMIT, a wide frame or a deep
recursion. Each view here is drawn with random constants, and is checked after every change: stored
and read through its pending changes. A recomputation after an error is a failure.
"""

import argparse
import random
import time
from collections import Counter

import psycopg

ZONES = ["UTC", "Europe/Berlin", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia", "CET"]
# The clocks of one of those zones jump near each of these.
MOMENTS = ["2025-03-30", "2025-10-26", "2024-11-03", "2025-04-05", "2011-12-30", "1969-12-31"]


def direction(dice):
    return dice.choice(["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])


def first_rows(dice):
    count = dice.choice([1, 3, 40, 70, 100, 190, 1000])
    order = f"ORDER BY a{direction(dice)}, b{direction(dice)}"
    partition = dice.choice(["", "PARTITION BY k"])
    call = dice.choice(["row_number", "rank", "dense_rank"])
    return dice.choice([
        f"SELECT a, b FROM t {order} LIMIT {count}",
        f"SELECT a, b FROM t {order} LIMIT {count} OFFSET {dice.choice([2, 80])}",
        f"SELECT id, a FROM t ORDER BY a{direction(dice)} FETCH FIRST {count} ROWS WITH TIES",
        f"SELECT count(*) FROM (SELECT id FROM t LIMIT {count}) s",
        f"SELECT a, b, n FROM (SELECT a, b, {call}() OVER ({partition} {order}) AS n FROM t) s"
        f" WHERE n <= {count}",
        f"SELECT * FROM (SELECT a, b, {call}() OVER (w {order}) AS n, count(*) OVER w,"
        f" max(b) OVER w FROM t WINDOW w AS ({partition})) s WHERE n IN (1, {count})",
        f"SELECT * FROM (SELECT id, {call}() OVER w AS n, lead(a, {dice.randrange(3)}) OVER w,"
        f" lag(b) OVER w FROM t WINDOW w AS ({partition} {order}, id)) s WHERE n <= {count}",
        f"SELECT o.id, s.* FROM t o LEFT JOIN LATERAL (SELECT a, b FROM t WHERE k = o.id {order}"
        f" LIMIT {count}) s ON true WHERE o.id < 5",
        "SELECT k, min(a), max(b), max(at) AS latest FROM t GROUP BY k",
    ])


def window(dice):
    partition = dice.choice(["", "PARTITION BY k"])
    ties = f"{partition} ORDER BY a{direction(dice)}, b{direction(dice)}"
    start, end = dice.randrange(8), dice.randrange(8)
    span = dice.choice(["1 day", "90 min", "1 month"])
    return dice.choice([
        f"SELECT id, rank() OVER w, dense_rank() OVER w AS d, sum(b) OVER w FROM t"
        f" WINDOW w AS ({ties})",
        f"SELECT a, b, row_number() OVER w, lag(a, {start}) OVER w, lead(b, {end}) OVER w,"
        f" max(b) OVER (w ROWS UNBOUNDED PRECEDING) FROM t WINDOW w AS ({ties})",
        f"SELECT id, sum(b / 7.0::float8) OVER w, avg(b / 3.0::float8) OVER w,"
        f" avg(a / 7.0::float8) OVER (w ROWS {start} PRECEDING) AS moving FROM t"
        f" WINDOW w AS ({ties}, id)",
        f"SELECT id, sum(id) OVER ({ties} GROUPS BETWEEN {start} PRECEDING AND {end} FOLLOWING)"
        " FROM t",
        f"SELECT id, sum(id) OVER ({partition} ORDER BY at{direction(dice)} RANGE BETWEEN"
        f" '{span}' PRECEDING AND {dice.choice(['CURRENT ROW', repr(span) + ' FOLLOWING'])})"
        " FROM t",
        "SELECT count(DISTINCT n), max(n), sum(id) FROM"
        " (SELECT id, row_number() OVER () AS n FROM t) s",
    ])


def bucket(dice):
    zone = dice.choice(ZONES)
    unit = dice.choice(["minute", "hour", "day", "week", "month"])
    key = dice.choice([
        f"date_trunc('{unit}', at)", f"date_trunc('{unit}', at, '{zone}')", "at::date",
        f"date_trunc('{unit}', at AT TIME ZONE '{zone}')", f"(at AT TIME ZONE '{zone}')::date + 1",
        f"date_trunc('{unit}', at AT TIME ZONE '{zone}') AT TIME ZONE '{zone}'",
        f"date_trunc('{unit}', at + '1 mon 1 day')", "extract(year FROM at)",
        "date_bin('50 min', at, '2030-01-01 00:07')", "floor(extract(epoch FROM at) / 600) * 600",
        "to_timestamp(round(date_part('epoch', at) / 7200) * 7200)", "at::date::timestamptz",
        "extract(epoch FROM at)::bigint / 3600", "(a - 10) / 4", "-a / -3", "a - a % 5",
        "ceil(a / 2.5)", "((a - 10) / 4.0)::int", "div(a - 9, 4)",
        "trunc((a - 10)::real / 3) + 0"])  # with no -0, which is as right a key as 0
    return f"SELECT {key} AS key, array_agg(id ORDER BY id), min(b) FROM t GROUP BY 1"


def rollup(dice):
    zone = dice.choice(ZONES)
    key = dice.choice([
        "at::date", "date_trunc('hour', at)", "date_trunc('day', at)", "date_trunc('week', at)",
        f"date_trunc('hour', at, '{zone}')", f"(at AT TIME ZONE '{zone}')::date",
        "date_bin('30 min', at, '2030-01-01')", "floor(extract(epoch FROM at) / 900) * 900"])
    return dice.choice([
        f"SELECT {key} AS key, count(*), sum(a), max(b) FROM p GROUP BY 1",
        f"SELECT {key} AS key, count(DISTINCT k) FROM p GROUP BY 1",
        f"SELECT sum(n * n) FROM (SELECT count(*) AS n FROM p GROUP BY {key}) s",
        f"SELECT {key} AS key, count(c), min(CASE WHEN c < 9 THEN 1 WHEN c < 12 THEN 2 END) FROM p"
        f" {dice.choice(['', 'LEFT', 'RIGHT', 'FULL'])} JOIN (SELECT id, b AS c FROM t) s"
        " ON id = a GROUP BY 1"])


def recursion(dice):
    return dice.choice([
        "WITH RECURSIVE r (x, y) AS (SELECT a, b FROM t WHERE id % 9 = 0 UNION"
        " SELECT x, b FROM r JOIN t ON a = y AND id % 9 = 0) TABLE r",
        "WITH RECURSIVE r (x) AS (SELECT 1 UNION SELECT b FROM r JOIN t ON a = x AND id % 5 = 0)"
        " SELECT count(*), sum(x) FROM r",
        # Only rows that no root reaches can be on a cycle.
        "WITH RECURSIVE r AS (SELECT id, ARRAY[id] AS path FROM t WHERE a IS NULL UNION ALL"
        " SELECT t.id, path || t.id FROM r JOIN t ON a = r.id) TABLE r",
    ])


def value(dice, most):
    return "NULL" if dice.random() < 0.08 else str(dice.randrange(most))


def moment(dice, near):
    minutes = dice.randrange(-300, 300) * dice.choice([5, 5, 300])
    return "NULL" if dice.random() < 0.03 else f"'{near}'::timestamptz + '{minutes} min'"


def insert(dice, near, count):
    rows = (f"({value(dice, 3)}, {value(dice, 20)}, {value(dice, 20)}, {moment(dice, near)})"
            for _ in range(count))
    return f"INSERT INTO t (k, a, b, at) VALUES {', '.join(rows)}"


def change(dice, near):
    some = dice.choice([f"id = {dice.randrange(220)}", f"id % 40 = {dice.randrange(40)}",
                        f"a = {dice.randrange(20)}"])
    return dice.choice([
        insert(dice, near, dice.choice([1, 1, 2, 20])), insert(dice, near, 1),
        f"DELETE FROM t WHERE {some}", f"UPDATE t SET at = {moment(dice, near)} WHERE {some}",
        f"UPDATE t SET {dice.choice('kab')} = {value(dice, 20)} WHERE {some}"])


def new_partition(dice, near, day):
    """It mostly has more rows than a view has groups."""
    start, end = (f"('{near}'::date + {n})::timestamptz" for n in (day, day + 1))
    return (f"DO $$ BEGIN IF {start} < {end} THEN CREATE TABLE p{day + 2} PARTITION OF p"
            f" FOR VALUES FROM ({start}) TO ({end}); INSERT INTO p SELECT i % 3, i % 20,"
            f" i % {dice.randrange(2, 30)}, {start} + i * interval '2 min'"
            " FROM generate_series(0, 680) i; END IF; ANALYZE p; END $$")


def change_partitions(dice, near):
    day = dice.randrange(-2, 2)
    name = f"p{day + 2}"
    going = dice.choice([f"TRUNCATE {name}", f"DROP TABLE {name}",
                         f"ALTER TABLE p DETACH PARTITION {name}; DROP TABLE {name}"])
    return dice.choice([
        f"UPDATE p SET b = {value(dice, 40)} WHERE a = {dice.randrange(20)}",
        f"DO $$ BEGIN {going}; EXCEPTION WHEN undefined_table THEN END $$",
        f"DROP TABLE IF EXISTS {name}; {new_partition(dice, near, day)}"])


def rows(db, query):
    return Counter(row for row, in db.execute(f"SELECT q::text FROM ({query}) q"))


def run_round(dice, counts):
    near, script, errors = dice.choice(MOMENTS), [], []
    with psycopg.connect(autocommit=True, prepare_threshold=None) as db:
        def run(statement):
            script.append(f"{statement};")
            db.execute(statement)

        db.add_notice_handler(lambda notice: errors.extend(
            [notice.message_primary] * ("after an error" in notice.message_primary)))
        run(f"SET timezone = '{dice.choice(ZONES)}'; SET livemv.rewrite = off; SET jit = off;"
            f" SET work_mem = '{dice.choice(['64kB', '4MB'])}'; SET synchronous_commit = off;"
            f" SET livemv.debug_shortcuts = {dice.random() < 0.7};"
            " DROP TABLE IF EXISTS t, p CASCADE;"
            " CREATE TABLE t (id serial PRIMARY KEY, k int, a int, b int, at timestamptz);"
            " CREATE TABLE p (k int, a int, b int, at timestamptz) PARTITION BY RANGE (at);"
            " CREATE INDEX ON t (at); CREATE INDEX ON t (k, a); SET enable_seqscan = off")
        run(insert(dice, near, 200))
        for day in range(-2, 2):
            run(new_partition(dice, near, day))
        shapes = [first_rows, first_rows, window, bucket, rollup, recursion]
        views = {f"v{i}": shape(dice) for i, shape in enumerate(shapes)}
        for name, query in views.items():
            mode = dice.choice(["'immediate'", "'deferred', refresh_every => '1 hour'"])
            run(f"CREATE MATERIALIZED VIEW {name} AS {query};"
                f" SELECT livemv.enable('{name}', maintenance => {mode})")
        run("SET client_min_messages = debug1")
        for _ in range(25):
            run("; ".join(dice.choice([change, change, change_partitions])(dice, near)
                          for _ in range(dice.choice([1, 1, 3]))))
            for name, query in views.items():
                if dice.random() < 0.4:
                    run(f"SELECT livemv.refresh('{name}', 'incremental')")
                got, want = rows(db, f"TABLE {name}"), rows(db, query)
                assert got == want and not errors, "\n".join(
                    script + [f"-- {query}: {errors}, extra {got - want}, missing {want - got}"])
                counts["comparisons"] += 1
        folds, again = db.execute(
            "SELECT sum(folds), sum(recomputations) FROM livemv.status").fetchone()
        counts.update(folds=int(folds), recomputations=int(again), rounds=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    counts, deadline = Counter(), time.monotonic() + options.seconds
    while not counts or time.monotonic() < deadline:
        run_round(random.Random(f"{options.seed}/{counts['rounds']}"), counts)
    print(dict(counts))
    assert counts["recomputations"] < counts["folds"] / 3, "too few changes were folded"


if __name__ == "__main__":
    main()
