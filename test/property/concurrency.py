"""Eight writers on views of every kind, while the views are administered and read.

No two writers share a row, and a SERIALIZABLE one reads only its own partition. Without views this
load can neither deadlock nor fail to serialize, so any error is a failure, bar one of TRUNCATE.
Readers compare the rewritten, the by-name and the plain answer in one snapshot.
"""

import argparse
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import psycopg

Connection = psycopg.Connection[tuple[object, ...]]
Step = Callable[[Connection, random.Random], str]

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
WRITERS = 8

SCHEMA = """
CREATE TABLE orders (writer int, shop int, item int, total numeric) PARTITION BY LIST (writer);
CREATE TABLE shops (writer int, shop int, region int);
CREATE TABLE returns (writer int, item int, amount int);
CREATE TABLE lots (writer int, bin int);
CREATE TABLE bins (writer int, bin int, region int);
CREATE INDEX ON orders (shop);
CREATE INDEX ON shops (shop);
"""


@dataclass(frozen=True)
class View:
    name: str
    maintenance: str
    query: str


# It has constraints, so its writers wait for it, and for the view that it reads. None of them is
# SERIALIZABLE, since its fold could then fail to serialize.
LEDGER = View("ledger", "immediate",
              "SELECT region, sum(n) AS n FROM {stocks} s JOIN bins USING (bin) GROUP BY region")

VIEWS = [
    View("sums", "auto", "SELECT shop, count(*) AS n, sum(total) FROM orders GROUP BY shop"),
    View("peaks", "deferred", "SELECT item, min(total), max(total) FROM orders GROUP BY item"),
    View("joined", "immediate", "SELECT region, item, total FROM orders JOIN shops USING (shop)"),
    View("regions", "deferred",
         "SELECT region, count(*), sum(total) FROM orders JOIN shops USING (shop) GROUP BY region"),
    View("refunds", "auto",
         "SELECT o.item, total, amount FROM orders o LEFT JOIN returns r ON r.item = o.item"),
    View("idle", "deferred", "SELECT shop, region FROM shops s "
         "WHERE NOT EXISTS (SELECT FROM orders o WHERE o.shop = s.shop)"),
    View("median", "auto",
         "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM orders"),
    View("refunded", "manual", "SELECT item, sum(amount) FROM returns GROUP BY item"),
    View("sizes", "auto", "SELECT n, count(*), sum(sum) FROM {sums} s GROUP BY n"),
    View("best", "deferred", "SELECT region, max(total) FROM {joined} j GROUP BY region"),
    View("spread", "immediate",
         "SELECT item, max - min AS width, amount FROM {peaks} p JOIN returns USING (item)"),
    View("stocks", "auto", "SELECT bin, count(*) AS n FROM lots GROUP BY bin"),
    LEDGER,
]
FREE_VIEWS = VIEWS[:-2]  # those that may fall behind


def as_written(view: View) -> str:
    return view.query.format(**{other.name: other.name for other in VIEWS})


def on_tables(view: View) -> str:
    return view.query.format(**{other.name: f"({other.query})" for other in VIEWS})


def answer(db: Connection, query: str, rewrite: str) -> Counter[object]:
    db.execute(f"SET LOCAL livemv.rewrite = {rewrite}")
    # Prepared, so that plans outlive what happens to the views.
    rows = db.execute(f"SELECT r::text FROM ({query}) r", prepare=rewrite == "force")
    return Counter(row for row, in rows)


def compare(db: Connection, view: View, reads: dict[str, tuple[str, str]]) -> None:
    """The plain query goes first: its locks hold off TRUNCATE, which no snapshot does."""
    plain = answer(db, on_tables(view), "off")
    for how, (query, rewrite) in reads.items():
        found = answer(db, query, rewrite)
        assert found == plain, (
            f"{view.name}, {how}: has {dict(found - plain)}, lacks {dict(plain - found)}")


def change(writer: int, level: str, dice: random.Random) -> str:
    shop, item, number = dice.randrange(40), dice.randrange(60), dice.randrange(100)
    mine = f"writer = {writer}"
    changes = [
        f"INSERT INTO orders VALUES ({writer}, {shop}, {item}, {number})",
        f"INSERT INTO orders_{writer} SELECT {writer}, {shop}, {item} + i, {number} + i "
        "FROM generate_series(1, 3) i",
        f"UPDATE orders SET total = total + 1, shop = {shop} WHERE {mine} AND item = {item}",
        f"DELETE FROM orders WHERE {mine} AND total % 5 = {number % 5}",
        f"INSERT INTO shops VALUES ({writer}, {shop}, {number % 4})",
        f"INSERT INTO returns VALUES ({writer}, {item}, {number})",
    ]
    if level != "SERIALIZABLE":
        changes += [
            f"UPDATE shops SET region = {number % 4} WHERE {mine} AND shop % 4 = {shop % 4}",
            f"DELETE FROM shops WHERE {mine} AND shop % 3 = {shop % 3}",
            f"DELETE FROM returns WHERE {mine} AND item % 3 = {item % 3}",
            f"INSERT INTO lots VALUES ({writer}, {shop % 8})",
            f"DELETE FROM bins WHERE {mine} AND bin = {shop % 8}; "
            f"INSERT INTO bins VALUES ({writer}, {shop % 8}, {number % 4})",
        ]
    return dice.choice(changes)


def write(writer: int, db: Connection, dice: random.Random) -> str:
    level = dice.choices(LEVELS, [4, 4, 1])[0]
    db.execute(f"BEGIN ISOLATION LEVEL {level}")
    for _ in range(dice.randint(1, 4)):
        statement = change(writer, level, dice)
        if dice.random() < 0.1:
            statement = f"SAVEPOINT s; {statement}; {dice.choice(['RELEASE', 'ROLLBACK TO'])} s"
        db.execute(statement)
    if level == "REPEATABLE READ" and dice.random() < 0.2:
        view = dice.choice(VIEWS)
        compare(db, view, {"with its own changes": (on_tables(view), "force")})

    ending = dice.choices(["COMMIT", "ROLLBACK"], [15, 1])[0]
    if dice.random() < 0.04:
        db.execute(f"PREPARE TRANSACTION 'writer {writer}'")
        time.sleep(dice.random() / 50)
        ending += f" PREPARED 'writer {writer}'"
    db.execute(ending)
    time.sleep(dice.random() / 20)
    return f"write at {level}"


def read(db: Connection, dice: random.Random) -> str:
    view, level = dice.choice(VIEWS), dice.choices(LEVELS, [2, 6, 1])[0]
    by_name = f"TABLE {view.name}"
    db.execute(f"BEGIN ISOLATION LEVEL {level}")
    if level == "READ COMMITTED":
        plain = f"({on_tables(view)})"
        query = f"({plain} EXCEPT ALL {by_name}) UNION ALL ({by_name} EXCEPT ALL {plain})"
        wrong = answer(db, query, "off")
        assert not wrong, f"{view.name}, in one statement: {dict(wrong)} differ"
    else:
        db.execute(f"SELECT pg_sleep({dice.choice([0, 0, 0.05])})")  # the snapshot grows old
        compare(db, view, {"rewritten": (as_written(view), "force"), "by name": (by_name, "off")})
    db.execute("COMMIT")
    return f"read at {level}"


def refresh(db: Connection, dice: random.Random) -> str:
    view = dice.choice(VIEWS)
    method = dice.choice(["auto", "auto", "merge", "swap"])
    with db.transaction():
        db.execute(f"SET TRANSACTION ISOLATION LEVEL {dice.choice(LEVELS[:2])}")
        db.execute(f"SELECT livemv.refresh('{view.name}', '{method}')")
    time.sleep(dice.random() / 5)
    return "refresh"


def truncate(db: Connection, dice: random.Random) -> str:
    table = dice.choice(["shops", "returns", "lots", "bins", f"orders_{dice.randrange(WRITERS)}"])
    try:
        db.execute(f"TRUNCATE {table}")
    except psycopg.errors.DeadlockDetected:
        # As the manual says, it can lose to the creation of a view that holds the table.
        creating = db.execute("SELECT FROM pg_stat_activity WHERE state = 'active'"
                              " AND query LIKE 'CREATE MATERIALIZED VIEW passing%'")
        if not creating.rowcount:
            raise
        return "truncate that lost to a creation"
    time.sleep(dice.random() * 2)
    return "truncate"


def enable(db: Connection, dice: random.Random) -> str:
    view = dice.choice(FREE_VIEWS)
    for mode in dice.choice(["auto", "immediate", "deferred", "manual"]), view.maintenance:
        db.execute(f"CALL livemv.enable_concurrently('{view.name}', maintenance => '{mode}')")
        time.sleep(dice.random())
    return "enable"


def replace(db: Connection, dice: random.Random) -> str:
    first, second = dice.sample(FREE_VIEWS, 2)
    commands = [
        "DROP MATERIALIZED VIEW IF EXISTS passing",
        "CREATE MATERIALIZED VIEW passing WITH (livemv.maintenance = immediate) AS "
        f"SELECT count(*) FROM ({on_tables(first)}) r",
        f"SELECT livemv.redefine('passing', 'SELECT count(*) FROM ({on_tables(second)}) r')",
        "SELECT livemv.disable('passing')",
    ]
    for command in commands[:dice.randint(3, 4)]:
        db.execute(command)
        time.sleep(dice.random() / 2)
    return "replace"


def maintain_again(db: Connection, dice: random.Random) -> str:
    db.execute("SELECT livemv.maintain_table('ledger', %s)", [as_written(LEDGER)])
    time.sleep(dice.random() * 4)
    return "maintain_again"


def resume(db: Connection) -> None:
    for table, in db.execute("SELECT DISTINCT source FROM livemv.suspensions").fetchall():
        db.execute(f"SELECT livemv.resume('{table}')")


def suspend(db: Connection, dice: random.Random) -> str:
    resume(db)  # after a restart
    db.execute("SELECT livemv.suspend(%s)", [dice.choice(["shops", "returns"])])
    time.sleep(dice.random() / 4)
    resume(db)
    time.sleep(dice.random() * 4)
    return "suspend"


def set_paused(db: Connection, paused: bool) -> None:
    db.execute("ALTER SYSTEM " + ("SET livemv.paused = on" if paused else "RESET livemv.paused"))
    db.execute("SELECT pg_reload_conf()")


def pause(db: Connection, dice: random.Random) -> str:
    set_paused(db, True)
    time.sleep(dice.random() / 4)
    set_paused(db, False)
    time.sleep(1 + dice.random() * 3)
    return "pause"


def connect() -> Connection:
    db = psycopg.connect(autocommit=True, options="-c jit=off -c client_min_messages=error")
    db.execute(f"SET livemv.debug_shortcuts = {db.info.backend_pid % 3 != 0}")
    db.execute(f"SET livemv.allowance = {[1, 3, 1000, 1000][db.info.backend_pid % 4]}")
    db.prepare_threshold = 2**30  # only where asked
    return db


def finish_prepared(db: Connection, pattern: str) -> None:
    query = "SELECT gid FROM pg_prepared_xacts WHERE gid LIKE %s"
    for name, in db.execute(query, [pattern]).fetchall():
        db.execute(f"COMMIT PREPARED '{name}'")


@dataclass
class Load:
    seed: int
    survives_restarts: bool
    stop = threading.Event()

    def repeat(self, name: str, step: Step) -> Counter[str]:
        """Every step runs at least once, however slow the machine is."""
        dice = random.Random(f"{self.seed}/{name}")
        done: Counter[str] = Counter()
        try:
            while not (done and self.stop.is_set()):
                db = self.wait_for_server()
                try:
                    finish_prepared(db, name)
                    while not (done and self.stop.is_set()):
                        done[step(db, dice)] += 1
                except psycopg.Error as error:
                    # A parallel worker may hear of a shutdown before its leader does.
                    stopped = db.broken or isinstance(error, psycopg.errors.AdminShutdown)
                    if not (self.survives_restarts and stopped):
                        raise
                finally:
                    db.close()
        finally:
            self.stop.set()
        return done

    def wait_for_server(self) -> Connection:
        for _ in range(600 if self.survives_restarts else 0):
            try:
                return connect()
            except psycopg.OperationalError:
                time.sleep(0.2)
        return connect()


def set_up(db: Connection) -> None:
    db.execute(SCHEMA)
    for writer in range(WRITERS):
        db.execute(f"CREATE TABLE orders_{writer} PARTITION OF orders FOR VALUES IN ({writer})")
    for view in VIEWS[:-1]:
        db.execute(f"""CREATE MATERIALIZED VIEW {view.name}
                       WITH (livemv.maintenance = {view.maintenance}, livemv.on_stale = compute)
                       AS {as_written(view)}""")
    db.execute("CREATE TABLE ledger (region int PRIMARY KEY, n numeric CHECK (n > 0))")
    db.execute("SELECT livemv.maintain_table('ledger', %s)", [as_written(LEDGER)])


def check_at_rest(db: Connection) -> None:
    """A fold of what is pending, and no recomputation, must leave the stored rows right."""
    while db.execute("SHOW livemv.paused").fetchone() != ("off",):
        time.sleep(0.05)
    db.execute("SET livemv.on_stale = serve")
    for view in VIEWS:
        db.execute(f"SELECT livemv.refresh('{view.name}')")
        with db.transaction():
            compare(db, view, {"stored": (f"TABLE {view.name}", "off")})
    for row in db.execute("SELECT view, folds, recomputations, rewrites FROM livemv.status"):
        print("{}: {} folds, {} recomputations, {} rewrites".format(*row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--restarts", action="store_true", help="connect again if the server stops")
    options = parser.parse_args()

    with connect() as db:
        set_up(db)
    steps: dict[str, Step] = {f"writer {i}": partial(write, i) for i in range(WRITERS)}
    steps |= {"reader": read, "other reader": read, "refresher": refresh, "truncator": truncate,
              "enabler": enable, "replacer": replace, "pauser": pause, "restater": maintain_again,
              "suspender": suspend}
    load = Load(options.seed, options.restarts)
    with ThreadPoolExecutor(len(steps)) as pool:
        runs = [pool.submit(load.repeat, name, step) for name, step in steps.items()]
        load.stop.wait(options.seconds)
        load.stop.set()
    print(dict(sum((run.result() for run in runs), Counter[str]())))
    with load.wait_for_server() as db:
        finish_prepared(db, "writer %")
        set_paused(db, False)
        resume(db)
        check_at_rest(db)


if __name__ == "__main__":
    main()
