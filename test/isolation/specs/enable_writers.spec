# Enabling, revival and changes of mode lose no write that is under way.

setup
{
  CREATE TABLE t (k int, v int, w int);
  INSERT INTO t VALUES (1, 1, 1);
  CREATE MATERIALIZED VIEW m AS SELECT k, sum(v) FROM t GROUP BY k;
}
teardown { DROP TABLE t CASCADE; }

session writer
setup { SET livemv.on_stale = serve; }
step begin { BEGIN; }
step begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step write { INSERT INTO t VALUES (1, 10, 10); }
step commit { COMMIT; }
step fresh { SELECT livemv.is_fresh('m'); }

session owner
setup { SET livemv.on_stale = serve; }
step owner_begin { BEGIN; }
step owner_begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step sibling { CREATE MATERIALIZED VIEW n WITH (livemv.rewrite) AS SELECT w FROM t; }
step enable { SELECT livemv.enable('m'); }
step manual { SELECT livemv.enable('m', maintenance => 'manual'); }
step immediate { SELECT livemv.enable('m', maintenance => 'immediate'); }
step concurrently { CALL livemv.enable_concurrently('m'); }
step empty { REFRESH MATERIALIZED VIEW m WITH NO DATA; }
step refill { REFRESH MATERIALIZED VIEW m; }
step lock { REINDEX TABLE m; ALTER MATERIALIZED VIEW m RENAME k TO key; }
step disable { SELECT livemv.disable('m'); }
step owner_commit { COMMIT; }
step check { SELECT sum, livemv.is_fresh('m') FROM m; }

session other
step other_write { INSERT INTO t VALUES (1, 100, 100); }
step other_enable { SELECT livemv.enable('m', rewrite => false); }
step other_disable { SELECT livemv.disable('n'); }
step status { SELECT view, maintenance, rewrite, fresh, stale_reason FROM livemv.status; }
step triggers { SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass; }

# It waits for a writer, also where the triggers exist and capture other columns.
permutation begin write enable commit check
permutation sibling begin write enable commit check

# A writer waits for it, and then follows the view whatever its snapshot.
permutation owner_begin enable begin write owner_commit commit check
permutation begin_old enable write fresh commit check

# Its own old snapshot does not hide a commit from it.
permutation owner_begin_old write enable owner_commit check

permutation manual begin write immediate commit check
permutation enable empty begin write refill commit check

# The concurrent form waits for a writer while others go past.
permutation begin write concurrently other_write commit check

# Two calls make one live view, and two that disable the last views leave no trigger.
permutation owner_begin enable other_enable owner_commit status
permutation sibling enable owner_begin disable other_disable owner_commit triggers

# Status waits for no lock.
permutation enable owner_begin lock status owner_commit status
