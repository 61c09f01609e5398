# Writers overlap until they commit, and each change is folded exactly once whatever the order.

setup
{
  CREATE TABLE a (k int, x int);
  CREATE TABLE b (k int, y int);
  CREATE MATERIALIZED VIEW pairs WITH (livemv.maintenance = immediate) AS SELECT * FROM a JOIN b USING (k);
  CREATE MATERIALIZED VIEW groups WITH (livemv.maintenance = immediate) AS SELECT k, sum(x) FROM a GROUP BY k;
  CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS SELECT * FROM a JOIN b USING (k);
  CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual) AS SELECT sum(x) FROM a;
}
teardown { DROP TABLE a, b CASCADE; }

session one
step one_committed { BEGIN; }
step one_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_write { INSERT INTO a VALUES (1, 1); }
step one_prepare { PREPARE TRANSACTION 'fold_writers'; }
step one_commit_prepared { COMMIT PREPARED 'fold_writers'; }
step one_commit { COMMIT; }

session two
step two_committed { BEGIN; }
step two_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_write { INSERT INTO b VALUES (1, 2); INSERT INTO a VALUES (1, 10); }
step two_commit { COMMIT; }

session owner
setup { SET livemv.on_stale = serve; SET livemv.rewrite = off; }
step begin { BEGIN; }
step lock_source { LOCK b; }
step fold { SELECT view, (livemv.refresh(view)).method FROM unnest(ARRAY['pairs', 'groups', 'logged', 'marked']::regclass[]) view; }
step swap { REFRESH MATERIALIZED VIEW pairs; REFRESH MATERIALIZED VIEW logged; }
step commit { COMMIT; }
step check
{
  SELECT (SELECT string_agg(view::text, ' ' ORDER BY view::text) FROM livemv.status WHERE NOT fresh) AS behind,
         (SELECT string_agg(p::text, ' ' ORDER BY x) FROM pairs p) AS pairs,
         (SELECT string_agg(l::text, ' ' ORDER BY x) FROM logged l) AS logged,
         (SELECT string_agg(g::text, ' ') FROM groups g) AS groups;
}

# Each side of a join from a different transaction, and one group made twice.
permutation one_committed two_committed one_write two_write one_commit two_commit check fold check
permutation one_repeatable two_repeatable one_write two_write two_commit one_commit check fold check
permutation one_serializable two_serializable one_write two_write one_commit two_commit check fold check

# A log row and a marker that commit after a refresh has passed them.
permutation one_committed one_write one_prepare two_write fold one_commit_prepared check fold check

# A writer waits for no refresh and no DDL, and the next fold takes its changes.
permutation one_committed one_write begin fold one_commit commit check two_write check
permutation one_committed one_write begin swap one_commit commit two_write fold check
permutation one_committed one_write begin lock_source one_commit commit check two_write check
