# Commands that need several locks never make a reader or a writer the victim of a deadlock.

setup
{
  CREATE TABLE t (k int);
  CREATE TABLE u (k int) PARTITION BY LIST (k);
  CREATE TABLE u_all PARTITION OF u DEFAULT;
  CREATE TABLE w (k int);
  CREATE MATERIALIZED VIEW below WITH (livemv.maintenance = deferred) AS SELECT * FROM t JOIN u USING (k);
  CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS TABLE below UNION ALL TABLE w;
  CREATE TABLE summary (k int);

  CREATE TABLE lots (k int);
  CREATE TABLE bins (k int);
  CREATE MATERIALIZED VIEW first WITH (livemv.maintenance = immediate) AS TABLE lots;
  CREATE MATERIALIZED VIEW second WITH (livemv.maintenance = immediate) AS TABLE first;
  CREATE TABLE ledger (k int CHECK (k > 0));
  SELECT FROM livemv.maintain_table('ledger', 'TABLE second UNION ALL TABLE bins');

  -- At first a command waits briefly with the locks that it has.
  CREATE PROCEDURE await_long_wait() LANGUAGE plpgsql AS $$
  BEGIN
    FOR try IN 1..3000 LOOP
      IF EXISTS (SELECT FROM pg_locks WHERE waitstart < clock_timestamp() - interval '150 ms') THEN
        RETURN;
      END IF;
      PERFORM pg_sleep(0.01);
    END LOOP;
    RAISE 'nobody waits';
  END $$;
}
teardown
{
  DROP TABLE ledger, summary, t, u, w, lots, bins CASCADE;
  DROP PROCEDURE await_long_wait;
}

session client
setup { BEGIN; }
step write_t { INSERT INTO t VALUES (1); }
step write_u { INSERT INTO u VALUES (1); }
step touch_u { DELETE FROM u WHERE false; }
step write_w { INSERT INTO w VALUES (1); }
step write_lots { INSERT INTO lots VALUES (1); }
step write_summary { INSERT INTO summary VALUES (2); }
step truncate_t { TRUNCATE t; }
step truncate_w { TRUNCATE w; }
step truncate_lots { TRUNCATE lots; }
step truncate_bins { TRUNCATE bins; }
step read_above { TABLE above; }
step peek_above { SET LOCAL livemv.on_stale = serve; TABLE above; }
step read_second { TABLE second; }
step empty_too { REFRESH MATERIALIZED VIEW above WITH NO DATA; }
step restate_too { SELECT FROM livemv.maintain_table('ledger', 'TABLE second UNION ALL TABLE bins'); }
step fold_first { SELECT FROM livemv.refresh('first', 'merge'); }
step lock_ledger { SELECT FROM ledger FOR SHARE; }
step refresh_above { SELECT FROM livemv.refresh('above'); }
step await { CALL await_long_wait(); }
step commit { COMMIT; }

session owner
setup { SET client_min_messages = warning; SET deadlock_timeout = '100ms'; }
step create
{
  DO $$ BEGIN
    CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = immediate) AS TABLE t UNION ALL TABLE w;
  EXCEPTION WHEN deadlock_detected THEN RAISE WARNING 'gave way';
  END $$;
}
step suspend { SELECT FROM livemv.suspend('t'); ALTER TABLE t ALTER k TYPE bigint; }
step resume { SELECT FROM livemv.resume('t'); }
step redefine { SELECT FROM livemv.redefine('first', 'TABLE w'); }
step maintain { SELECT FROM livemv.maintain_table('summary', 'TABLE w'); }
step restate { SELECT FROM livemv.maintain_table('ledger', 'TABLE second UNION ALL TABLE w'); }
step redefine_second { SELECT FROM livemv.redefine('second', 'SELECT k + 1 AS k FROM first'); }
step enable_ledger { SELECT FROM livemv.enable('ledger', rewrite => false); }
step lag { INSERT INTO t VALUES (3); INSERT INTO u VALUES (3); }
step swap_above { REFRESH MATERIALIZED VIEW above; }
step swap_second { REFRESH MATERIALIZED VIEW second; }
step merge_first { REFRESH MATERIALIZED VIEW CONCURRENTLY first; }
step empty_above { REFRESH MATERIALIZED VIEW above WITH NO DATA; }
step empty_lots { TRUNCATE lots; }
step check { SELECT sum(livemv.verify(view)) AS wrong FROM livemv.status; }

# CREATE has read its sources before livemv hears of it, and cannot give those locks back. It is the
# one that fails, however long it has waited.
permutation write_t create await truncate_t(*, create) commit
permutation write_t create await truncate_w(*, create) commit
permutation truncate_w create commit check

# A new query's sources are not held during the wait.
permutation write_w redefine await truncate_w commit check
permutation write_w maintain await truncate_w commit check

# Nor is the table that gets it, nor its old sources.
permutation write_w maintain await write_summary commit check
permutation write_w restate await write_lots commit check
permutation lock_ledger enable_ledger await truncate_bins commit check

# resume needs the other sources, and the views downstream with theirs.
permutation suspend write_u resume await write_t commit check
permutation suspend touch_u resume await write_t commit check
permutation suspend write_w resume await write_t commit check
permutation suspend peek_above resume await write_t commit check

# The reader that a swap waits for goes on to refresh the view, or to write what feeds a constraint.
permutation lag read_above swap_above await refresh_above commit check
permutation read_second swap_second await write_lots commit check

# Whoever has truncated a source must fold all the way to that constraint.
permutation truncate_lots merge_first await commit check
permutation truncate_bins swap_second await commit check
permutation truncate_bins redefine_second await commit check

# Nor is a view that is not populated held while its refresh waits, as in a parallel restore.
permutation empty_above write_w swap_above await empty_too commit check

# A view upstream that was fresh when it was locked may yet have to be folded, after a pause.
permutation restate_too empty_lots fold_first commit check
