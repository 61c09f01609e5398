# A maintained table's constraints hold across concurrent writers, and no write is lost as it is
# enrolled or released.

setup
{
  CREATE TABLE entries (account int, amount int);
  INSERT INTO entries VALUES (1, 10);
  CREATE TABLE balances (account int PRIMARY KEY, balance bigint CHECK (balance >= 0));
  CREATE FUNCTION maintain() RETURNS void LANGUAGE sql AS $$
    SELECT livemv.maintain_table('balances', 'SELECT account, sum(amount) FROM entries GROUP BY 1',
                                 on_stale => 'error', fold_timeout => '1 ms')
  $$;
}
teardown { DROP TABLE balances, entries; DROP FUNCTION maintain; }

session a
step a_begin { BEGIN; }
step a_old { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_spend { INSERT INTO entries VALUES (1, -7); }
step a_open { INSERT INTO entries VALUES (2, 1); }
step a_read { TABLE balances ORDER BY account; }
step a_commit { COMMIT; }

session b
step b_spend { INSERT INTO entries VALUES (1, -6); }
step b_open { INSERT INTO entries VALUES (2, 2); }

session owner
step begin { BEGIN; }
step maintain { SELECT maintain(); }
step release { SELECT livemv.release_table('balances'); }
step refresh { SELECT method FROM livemv.refresh('balances', 'merge'); }
step lock { LOCK balances; }
step lock_row { SELECT account FROM balances FOR UPDATE; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# Each would pass alone.
permutation maintain a_begin a_spend b_spend a_commit a_read
permutation maintain a_old a_spend b_spend a_commit a_read
# Both add the same key.
permutation maintain a_old a_open b_open a_commit a_read
# A writer waits instead of falling behind.
permutation maintain begin refresh b_spend commit a_read
permutation maintain begin lock b_spend commit a_read
permutation maintain begin lock_row b_spend commit a_read
# Writers that are under way, or that come during the call.
permutation a_begin a_spend maintain a_commit a_read
permutation begin maintain a_spend commit b_spend a_read
permutation maintain a_begin a_spend maintain a_commit a_read
permutation maintain a_begin a_spend release a_commit b_spend a_read
permutation maintain begin release b_spend rollback a_read
