# A fold passes exactly the log rows that its snapshot sees, in whatever order their transactions
# began, and an `auto` writer never waits for another's fold.

setup
{
  CREATE TABLE t (v int);
  CREATE MATERIALIZED VIEW one WITH (livemv.maintenance = deferred) AS SELECT sum(v) FROM t;
  CREATE MATERIALIZED VIEW two WITH (livemv.maintenance = deferred) AS SELECT sum(v) FROM t;
  CREATE MATERIALIZED VIEW own WITH (livemv.maintenance = auto) AS SELECT sum(v) FROM t;
  CREATE PROCEDURE use_xids() LANGUAGE plpgsql AS $$
  BEGIN
    FOR i IN 1..100 LOOP PERFORM txid_current(); COMMIT; END LOOP;
  END $$;
}

teardown
{
  DROP TABLE t CASCADE;
  DROP PROCEDURE use_xids;
}

session early
step early_write { BEGIN; INSERT INTO t VALUES (1); }
step early_commit { COMMIT; }
step early_prepare { PREPARE TRANSACTION 'early'; }
step early_finish { COMMIT PREPARED 'early'; }

session late
step use_xids { CALL use_xids(); }
step late_write { INSERT INTO t VALUES (10); }

session folder
step begin { BEGIN; }
step fold_one { SELECT method FROM livemv.refresh('one'); }
step fold_two { SELECT method FROM livemv.refresh('two'); }
step fold_own { SELECT method FROM livemv.refresh('own'); }
step commit { COMMIT; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; }
step read { SELECT (TABLE one) AS one, (TABLE two) AS two, (TABLE own) AS own; }
step lagging { SELECT view, pending, stale_reason FROM livemv.status WHERE NOT fresh ORDER BY view::text; }
step fold_one_too { SELECT method FROM livemv.refresh('one'); }
step read_two { TABLE two; }
step end { COMMIT; }

# The earlier transaction commits after a fold that saw the later one.
permutation early_write late_write fold_one early_commit lagging read fold_one fold_two lagging read
permutation early_write use_xids late_write fold_one early_commit lagging read fold_one fold_two lagging read
permutation early_write early_prepare late_write fold_one fold_own early_finish lagging read fold_one fold_own read

# An old snapshot keeps its position, and the rows that have since been deleted.
permutation late_write snapshot fold_one fold_two late_write lagging read end read

# Nor does it delete a row that another view has passed only since it was taken.
permutation late_write snapshot fold_two fold_one_too read_two end

# A writer logs while the view is being folded, and the next one folds that too.
permutation begin fold_own late_write lagging commit read late_write lagging read
