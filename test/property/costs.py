"""Random views on skewed data, and the rows that random statements read with and without them.

Two schemas hold the same tables, and only one has views. Each statement runs in both, and its
commit counts. The budgets are of time and not of rows, so the worst ratio of one statement is only
reported. What must hold is that the queries read at most twice the rows between them, and that
writes do not go on reading whole tables.
"""

import argparse
import random
import time

import psycopg

ROWS, SHOPS = 20_000, 200
SPARE_ROWS = 300

TABLES = f"""
CREATE TABLE shops AS SELECT i AS id, i % 7 AS region FROM generate_series(0, {SHOPS}) i;
CREATE TABLE sales AS
  SELECT i AS id, floor({SHOPS} * (i * 7919 % 1000 / 1000.0) ^ 6)::int AS shop, i % 30 AS day,
         i % 97 AS amount
  FROM generate_series(1, {ROWS}) i;
ALTER TABLE shops ADD PRIMARY KEY (id);
ALTER TABLE sales ADD PRIMARY KEY (id);
CREATE INDEX ON sales (shop);
ALTER TABLE shops SET (autovacuum_enabled = off);
ALTER TABLE sales SET (autovacuum_enabled = off);
ANALYZE shops, sales;
"""
JOIN = "sales JOIN shops ON shops.id = shop"
AGGREGATES = ["count(*)", "sum(amount)", "avg(amount)", "max(amount)", "count(DISTINCT day)",
              "percentile_disc(0.5) WITHIN GROUP (ORDER BY amount)"]

# This transaction's reads, and those that the connection has yet to report. None is reported
# within a procedure.
MEASURE = """
CREATE FUNCTION public.rows_read() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE oid >= 16384 $$;
CREATE PROCEDURE public.measure(statement text, INOUT total numeric = NULL) LANGUAGE plpgsql AS $$
BEGIN
  total := public.rows_read();
  EXECUTE statement;
  COMMIT;
  total := public.rows_read() - total;
END $$;
"""


def grouped(dice, condition="true"):
    source, keys = dice.choice([("sales", ["shop", "day"]), (JOIN, ["shop", "day", "region"])])
    keys = dice.sample(keys, dice.randint(0, 2))
    outputs = keys + [f"{call} AS a{n}" for n, call in enumerate(dice.sample(AGGREGATES, 2))]
    grouping = ", ".join(keys) or "()"
    return f"SELECT {', '.join(outputs)} FROM {source} WHERE {condition} GROUP BY {grouping}"


def definition(dice):
    return dice.choice([
        grouped(dice), grouped(dice), grouped(dice),
        f"SELECT sales.id, shop, region, amount FROM {JOIN}",
        "SELECT id, shop, rank() OVER (PARTITION BY shop ORDER BY amount) FROM sales",
    ])


def some_shop(dice):
    return dice.choice([0, dice.randrange(SHOPS)])


def query(dice):
    return dice.choice([
        grouped(dice), grouped(dice, f"shop = {some_shop(dice)}"),
        f"SELECT region, amount FROM {JOIN} WHERE sales.id = {dice.randrange(ROWS)}",
    ])


def write(dice, number):
    return dice.choice([
        f"INSERT INTO sales VALUES (-{number}, {some_shop(dice)}, 3, {dice.randrange(200)})",
        f"UPDATE sales SET amount = amount + 1 WHERE id = {dice.randrange(ROWS)}",
        f"DELETE FROM sales WHERE id = {dice.randrange(ROWS)}",
        f"UPDATE shops SET region = region + 1 WHERE id = {some_shop(dice)}",
    ])


def rows_read(db, schema, statement):
    db.execute(f"SET search_path = {schema}")
    return int(db.execute("CALL public.measure(%s)", [statement]).fetchone()[0])


def run_round(db, dice, worst):
    for schema in "bare", "viewed":
        db.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
        db.execute(f"SET search_path = {schema}; {TABLES}")
    views = [definition(dice) for _ in range(4)]
    for n, view in enumerate(views):
        db.execute(f"CREATE MATERIALIZED VIEW v{n} AS {view}")
        db.execute(f"SELECT livemv.enable('v{n}'); ANALYZE v{n}")

    extra, queried = [], [0, 0]
    for number in range(1, 81):
        is_write = dice.random() < 0.6
        statement = write(dice, number) if is_write else query(dice)
        bare, viewed = (rows_read(db, schema, statement) for schema in ("bare", "viewed"))
        kind = "write" if is_write else "query"
        worst[kind] = max(worst[kind], (viewed / (bare + SPARE_ROWS), statement))
        if is_write:
            extra.append(viewed - bare)
        else:
            queried = [queried[0] + bare + SPARE_ROWS, queried[1] + viewed]
    assert queried[1] <= 2 * queried[0], f"queries read {queried} rows without and with {views}"
    later = extra[len(extra) // 2:]  # the first writers compile the views, and learn their costs
    # A commit's allowance buys some thousands of rows, and a busy machine has each writer try.
    assert sum(later) / len(later) < ROWS, f"writes read {extra} more rows under {views}"
    assert db.execute("SELECT sum(livemv.verify(view)) FROM livemv.status").fetchone() == (0,)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    worst = {"query": (0.0, ""), "write": (0.0, "")}
    settings = "-c jit=off -c client_min_messages=error -c max_parallel_workers_per_gather=0"
    with psycopg.connect(autocommit=True, options=f"{settings} -c livemv.allowance=3ms") as db:
        db.execute(MEASURE)
        deadline = time.monotonic() + options.seconds
        run_round(db, dice, worst)
        while time.monotonic() < deadline:
            run_round(db, dice, worst)
    for kind, (ratio, statement) in worst.items():
        print(f"worst {kind}: {ratio:.2f} times the rows, with {SPARE_ROWS} to spare: {statement}")


if __name__ == "__main__":
    main()
