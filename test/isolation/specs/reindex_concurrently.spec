# REINDEX CONCURRENTLY fills a new index, and then waits for older snapshots before it uses it. What
# is written during that wait must reach the new index too.

setup
{
  CREATE TABLE t (k int, x int);
  CREATE TABLE u (k int);
  INSERT INTO t VALUES (1, 1);
  CREATE MATERIALIZED VIEW copies WITH (livemv.maintenance = deferred) AS SELECT k, x FROM t;
}
teardown { DROP TABLE t, u CASCADE; }

session old
step old_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u; }
step rollback { ROLLBACK; }

session admin
step reindex_journal { REINDEX SCHEMA CONCURRENTLY livemv_store; }
step reindex_view { REINDEX TABLE CONCURRENTLY copies; }
step manual { SELECT FROM livemv.enable('copies', maintenance => 'manual', on_stale => 'compute'); }
step immediate { SELECT FROM livemv.enable('copies', maintenance => 'immediate'); }
step read { SELECT livemv.is_fresh('copies'), * FROM copies ORDER BY k, x; }

session writer
step write { INSERT INTO t VALUES (1, 10), (2, 10); }

# A log row, a marker, and a stored row.
permutation old_snapshot reindex_journal write rollback read
permutation manual old_snapshot reindex_journal write rollback read
permutation immediate old_snapshot reindex_view write rollback read write read
