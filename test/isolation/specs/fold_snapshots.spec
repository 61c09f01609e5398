# What ignores MVCC leaves no view wrong.

setup
{
  CREATE TABLE t (k int, x int, unread int);
  CREATE TABLE u (k int);
  INSERT INTO t VALUES (1, 1, 1), (1, 2, 2);
  INSERT INTO u VALUES (1);
  CREATE MATERIALIZED VIEW sums WITH (livemv.maintenance = immediate) AS SELECT k, sum(x) FROM t GROUP BY k;
  CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual) AS SELECT k, count(*) FROM t GROUP BY k;
}
teardown { DROP TABLE t, u CASCADE; }

session other
step begin { BEGIN; }
step rewrite { ALTER TABLE t ALTER unread TYPE bigint; }
step commit { COMMIT; }
step other_write { INSERT INTO t VALUES (1, 4, 4); }
step other_merge { REFRESH MATERIALIZED VIEW CONCURRENTLY marked; }
step make_immediate { SELECT livemv.enable('marked', maintenance => 'immediate'); }

session reader
setup { SET livemv.rewrite = force; }
step old_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u; }
step write { INSERT INTO t VALUES (1, 8, 8); }
step merge { REFRESH MATERIALIZED VIEW CONCURRENTLY sums; }
step merge_marked { REFRESH MATERIALIZED VIEW CONCURRENTLY marked; }
step stored { SET livemv.on_stale = serve; TABLE sums; RESET livemv.on_stale; }
step total { SELECT sum(x) FROM t; }
step counts { TABLE marked; }
step done { COMMIT; }

# A refresh that waited for a table's rewrite reads the new heap.
permutation begin rewrite merge commit stored
# To an older snapshot the rewritten table is empty, whatever the view holds.
permutation old_snapshot rewrite total done
# An older snapshot cannot see new side relations.
permutation old_snapshot make_immediate write counts done
# Nor does it get its own merge mixed with one that it cannot see.
permutation old_snapshot other_write other_merge other_write merge_marked counts done
