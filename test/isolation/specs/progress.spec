# livemv.progress, while work is held up at a row of the source, and who may see it.

setup
{
  SET client_min_messages = error;
  CREATE ROLE regress_progress_monitor IN ROLE pg_monitor;
  CREATE ROLE regress_progress_other;
  CREATE FUNCTION pause(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
  BEGIN
    IF n = 300 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
    RETURN 1000 / n;
  END $$;
  CREATE TABLE source AS SELECT generate_series(1, 400) AS n;
  CREATE MATERIALIZED VIEW paused AS SELECT n, pause(n) FROM source;
}

teardown
{
  DROP TABLE source CASCADE;
  DROP FUNCTION pause;
  DROP ROLE regress_progress_monitor, regress_progress_other;
}

session worker
setup       { SET client_min_messages = error; }
step swap   { SELECT inserted FROM livemv.refresh('paused', 'swap'); }
step merge  { SELECT inserted FROM livemv.refresh('paused', 'merge'); }
step enable { SELECT livemv.enable('paused', maintenance => 'deferred'); }
step live   { SELECT livemv.enable('paused'); }
step fold   { SELECT method, inserted FROM livemv.refresh('paused'); }
step change { INSERT INTO source VALUES (300); }
step grow   { INSERT INTO source SELECT generate_series(1, 400); }
step total  { CREATE MATERIALIZED VIEW summed WITH (livemv.maintenance = deferred) AS SELECT sum(pause(n)) FROM source; }
step sum    { SELECT method FROM livemv.refresh('summed'); }
step spoil  { INSERT INTO source VALUES (0); }

session watcher
step hold    { BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step write   { BEGIN; INSERT INTO source VALUES (1); }
step monitor { SET ROLE regress_progress_monitor; }
step other   { SET ROLE regress_progress_other; }
step look    { SELECT view, command, phase, rows, started_at IS NOT NULL AS timed FROM livemv.progress; }
step error   { SELECT fresh, last_error FROM livemv.status; }
step release { COMMIT; }
teardown     { RESET ROLE; }

permutation hold swap other look monitor look release look
permutation write enable look release look
permutation hold enable look release change hold fold look release

# A fold counts the rows that it computes, also if it has only one to write. It reads them in
# the order of their hashes, and the count moves in steps of 128.
permutation enable grow hold fold look release
permutation total grow hold sum look release

# Work that fails is no longer shown.
permutation spoil merge look

permutation live spoil other error monitor error
