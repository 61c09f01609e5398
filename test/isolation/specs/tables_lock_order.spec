# A writer waits for a maintained table with constraints. Meanwhile it holds no view that the
# transaction which it waits for has yet to fold.

setup
{
  CREATE TABLE entries (amount int);
  CREATE TABLE fees (amount int);
  CREATE TABLE notes (n int);
  CREATE MATERIALIZED VIEW aside WITH (livemv.maintenance = immediate) AS SELECT count(*) FROM notes;
  CREATE MATERIALIZED VIEW feeder WITH (livemv.maintenance = immediate) AS SELECT sum(amount) FROM entries;
  CREATE TABLE balance (sum bigint CHECK (sum >= 0));
  SELECT FROM livemv.maintain_table('balance',
    'SELECT f.sum - coalesce(sum(amount), 0) AS sum FROM feeder f LEFT JOIN fees ON true GROUP BY f.sum');
}
teardown { DROP TABLE balance, entries, fees, notes CASCADE; }

session holder
setup { BEGIN; }
step refresh { SELECT FROM livemv.refresh('balance'); }
step truncate { TRUNCATE fees; }
step note { INSERT INTO notes VALUES (1); }
step enter { INSERT INTO entries VALUES (10); }
step commit { COMMIT; }

session writer
setup { SET livemv.on_stale = error; }
step note_and_fee { INSERT INTO notes VALUES (2); INSERT INTO fees VALUES (3); }
step other_enter { INSERT INTO entries VALUES (100); }
step check { SELECT count, feeder.sum AS entered, balance.sum FROM aside, feeder, balance; }

permutation refresh note_and_fee note enter commit check
permutation refresh other_enter enter commit check
permutation truncate other_enter commit check
