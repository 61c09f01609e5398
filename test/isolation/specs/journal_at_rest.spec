# A connection that has found a journal at rest does not read it again. It must still hear of every
# change, and must not take its finding for that of an older snapshot.

setup
{
  CREATE TABLE t (k int, x int);
  CREATE TABLE u (k int);
  INSERT INTO t VALUES (1, 1);
  CREATE MATERIALIZED VIEW sums WITH (livemv.maintenance = immediate) AS SELECT k, sum(x) FROM t GROUP BY k;
}
teardown { DROP TABLE t, u CASCADE; }

session other
step log { BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO t VALUES (1, 10); COMMIT; }
step prepare { BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'at rest'; }
step commit_prepared { COMMIT PREPARED 'at rest'; }
step fold { SELECT method FROM livemv.refresh('sums'); }
step swap { REFRESH MATERIALIZED VIEW sums; }

session reader
step read { SELECT livemv.is_fresh('sums'), sum FROM sums; }
step write { INSERT INTO t VALUES (1, 1000); }
step begin { BEGIN; }
step own_fold { SELECT method FROM livemv.refresh('sums'); }
step rollback { ROLLBACK; }
step old_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u; }
step status { SELECT count(refreshed_at) FROM livemv.status; }

# Log rows that come later are read, and folded.
permutation read read log read write read
# So are those that were there already, but not yet committed.
permutation prepare read read commit_prepared read
permutation prepare write write commit_prepared write read
# A fold that was rolled back has left its log.
permutation log begin own_fold read read rollback read
# The journal is at rest, but was not for this snapshot.
permutation old_snapshot swap status read rollback read
permutation log old_snapshot fold status read rollback read
