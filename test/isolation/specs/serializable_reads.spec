# A SERIALIZABLE reader by name has the conflicts that the definition would have in the view's place:
# write skew on one account is caught, and separate accounts leave each other alone.

setup
{
  CREATE TABLE entries AS
    SELECT (i / 5)::numeric AS account, 20 AS amount FROM generate_series(0, 19999) i;
  CREATE INDEX ON entries (account);
  ANALYZE entries;
  CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
  CREATE MATERIALIZED VIEW inlined WITH (livemv.maintenance = immediate) AS
    SELECT account, sum(amount) FROM entries GROUP BY 1;
  CREATE MATERIALIZED VIEW coded WITH (livemv.maintenance = deferred) AS
    SELECT account, sum(same(amount)) FROM entries GROUP BY 1;
  CREATE MATERIALIZED VIEW pinned WITH (livemv.maintenance = immediate) AS
    SELECT account, same(amount), to_timestamp(amount)::date FROM entries;
  CREATE UNIQUE INDEX ON inlined (account);
  CREATE TABLE kept (account numeric, sum bigint);
  SELECT livemv.maintain_table('kept', 'SELECT account, sum(amount) FROM entries GROUP BY 1');
}

teardown
{
  DROP TABLE kept, entries CASCADE;
  DROP FUNCTION same;
}

session a
setup { DO $$ BEGIN PERFORM FROM inlined, coded LIMIT 1; END $$; }
step a_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_inlined { SELECT sum FROM inlined WHERE account = 10; }
step a_coded { SELECT sum FROM coded WHERE account = 10; }
step a_pinned { SELECT sum(same) FROM pinned WHERE account = (SELECT 10); }
step a_stored { SELECT sum, ctid IS NOT NULL AS stored FROM inlined WHERE account = 10; }
step a_locked { SELECT sum FROM kept WHERE account = 10 FOR SHARE; }
step a_fresh { SELECT livemv.is_fresh('inlined'); }
step a_write { INSERT INTO entries VALUES (10, -80); }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_same { SELECT sum FROM inlined WHERE account = 10; }
step b_write_same { INSERT INTO entries VALUES (10, -80); }
step b_inlined { SELECT sum FROM inlined WHERE account = 3000; }
step b_coded { SELECT sum FROM coded WHERE account = 3000; }
step b_pinned { SELECT sum(same) FROM pinned WHERE account = (SELECT 3000); }
step b_fresh { SELECT livemv.is_fresh('inlined'); }
step b_write { INSERT INTO entries VALUES (3000, -80); }
step b_commit { COMMIT; }

# The second commit fails.
permutation a_begin b_begin a_inlined b_same a_write b_write_same a_commit b_commit
permutation a_begin b_begin a_coded b_same a_write b_write_same a_commit b_commit
permutation a_begin b_begin a_stored b_same a_write b_write_same a_commit b_commit
permutation a_begin b_begin a_locked b_same a_write b_write_same a_commit b_commit

# Both commit.
permutation a_begin b_begin a_inlined b_inlined a_write b_write a_commit b_commit
permutation a_begin b_begin a_coded b_coded a_write b_write a_commit b_commit
permutation a_begin b_begin a_pinned b_pinned a_write b_write a_commit b_commit
permutation a_begin b_begin a_stored b_inlined a_write b_write a_commit b_commit
permutation a_begin b_begin a_fresh b_fresh a_write b_write a_commit b_commit
