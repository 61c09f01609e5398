"""Concurrent writers, at every isolation level, under a maintained table with constraints.

No snapshot may see the table behind or different from its query, a constraint is never broken, and
a copy that its triggers keep stays equal to it.
"""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg import errors

Connection = psycopg.Connection[tuple[object, ...]]

QUERY = """
SELECT account, sum(amount) AS balance, name,
       row_number() OVER (PARTITION BY account % 3 ORDER BY sum(amount), account) * 3 + account % 3
FROM entries JOIN accounts ON id = account GROUP BY account, name
"""
SCHEMA = """
CREATE TABLE accounts (id int PRIMARY KEY, name text);
CREATE TABLE entries (account int, amount int);
CREATE TABLE balances (
  account int PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
  gone text, balance bigint CHECK (balance > -40), name text, place bigint UNIQUE);
ALTER TABLE balances DROP gone;
CREATE TABLE mirror (LIKE balances);
CREATE FUNCTION mirror() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP <> 'INSERT' THEN INSERT INTO mirror SELECT OLD.*, -1; END IF;
  IF TG_OP <> 'DELETE' THEN INSERT INTO mirror SELECT NEW.*, 1; END IF;
  RETURN NULL;
END $$;
ALTER TABLE mirror ADD weight int;
CREATE TRIGGER mirror AFTER INSERT OR UPDATE OR DELETE ON balances
  FOR EACH ROW EXECUTE FUNCTION mirror();
INSERT INTO accounts SELECT i, repeat(md5(i::text), i * 20) FROM generate_series(0, 11) i;
"""
MIRROR = """
SELECT account, balance, name, place FROM mirror GROUP BY 1, 2, 3, 4 HAVING sum(weight) > 0
"""
LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
REFUSALS = (
    errors.CheckViolation,
    errors.SerializationFailure,
    errors.DeadlockDetected,
)


def statement(dice: random.Random) -> str:
    account = dice.randrange(12)
    insert = f"INSERT INTO entries VALUES ({account}, {dice.randrange(-30, 30)})"
    return dice.choice(
        [
            insert,
            insert,
            insert,
            f"DELETE FROM entries WHERE account = {account} AND amount % 3 = 0",
            f"UPDATE entries SET account = {dice.randrange(12)} WHERE amount = {account}",
            f"UPDATE accounts SET name = name || 'x' WHERE id = {account}",
            f"DELETE FROM accounts WHERE id = {account}",
            f"INSERT INTO accounts VALUES ({account}, 'new') ON CONFLICT DO NOTHING",
            f"SAVEPOINT s; {insert}; SELECT FROM balances FOR SHARE; ROLLBACK TO s",
        ]
    )


def differences(db: Connection, left: str, right: str) -> list[tuple[object, ...]]:
    return db.execute(
        f"(({left}) EXCEPT ALL ({right})) UNION ALL (({right}) EXCEPT ALL ({left}))"
    ).fetchall()


def check(db: Connection) -> None:
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute("SET LOCAL livemv.on_stale = error")
        assert not differences(db, "TABLE balances", QUERY)
        assert not differences(db, "TABLE balances", MIRROR)


def write(seed: int, deadline: float) -> int:
    dice = random.Random(seed)
    committed = 0
    with psycopg.connect(autocommit=True) as db:
        db.execute("SET livemv.rewrite = off; SET deadlock_timeout = '20ms'")
        db.execute(f"SET livemv.debug_shortcuts = {seed % 2 == 0}")
        while time.monotonic() < deadline or not committed:
            level = dice.choice(LEVELS)
            try:
                with db.transaction():
                    db.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
                    for _ in range(dice.randint(1, 3)):
                        db.execute(statement(dice))
                committed += 1
            except REFUSALS:
                pass
            except errors.ForeignKeyViolation:
                # The server checks a key in the transaction's snapshot, which may lack an account.
                assert level != "READ COMMITTED"
            check(db)
    return committed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()
    with psycopg.connect(autocommit=True) as db:
        db.execute(SCHEMA)
        db.execute("SELECT livemv.maintain_table('balances', %s)", [QUERY])
    with ThreadPoolExecutor() as pool:
        deadline = time.monotonic() + arguments.seconds
        writers = [pool.submit(write, arguments.seed * 10 + i, deadline) for i in range(3)]
        print(f"{sum(writer.result() for writer in writers)} transactions committed")


if __name__ == "__main__":
    main()
