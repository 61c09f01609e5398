# A union's members change while they, and the others, are written and read.

setup
{
  CREATE TABLE a (k int, v int);
  CREATE TABLE b (LIKE a);
  CREATE TABLE c (LIKE a);
  CREATE TABLE d (LIKE a);
  CREATE VIEW grouped AS SELECT k, max(v) AS v FROM d GROUP BY k;
  INSERT INTO a VALUES (1, 1);
  INSERT INTO b VALUES (1, 10);
  INSERT INTO c VALUES (1, 100);
  INSERT INTO d VALUES (1, 1000);
  SELECT livemv.create_union('u', ARRAY['a', 'b']::regclass[]);
  SELECT livemv.create_union('w', ARRAY['d']::regclass[]);
  CREATE MATERIALIZED VIEW m WITH (livemv.rewrite) AS SELECT k, sum(v) FROM u GROUP BY k;
  CREATE MATERIALIZED VIEW of_c WITH (livemv.rewrite) AS SELECT count(*) FROM c;
  CREATE TABLE start AS SELECT recomputations FROM livemv.status_of('m');
}
teardown { DROP TABLE a, b, c, d, start CASCADE; }

session writer
step begin { BEGIN; }
step begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step write_a { INSERT INTO a VALUES (1, 2); }
step write_b { INSERT INTO b VALUES (1, 20); }
step write_c { INSERT INTO c VALUES (1, 200); }
step add_d { SELECT livemv.union_add('u', 'd'); }
step close_cycle { SELECT livemv.union_add('w', 'u'); }
step enable
{
  CREATE MATERIALIZED VIEW late WITH (livemv.on_stale = error) AS SELECT sum(v) FROM u;
}
step compare { SELECT (SELECT sum FROM m) AS by_name, (SELECT sum(v + 0) FROM u) AS sources; }
step commit { COMMIT; }

session ddl
step ddl_begin { BEGIN; }
step ddl_begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step add_c { SELECT livemv.union_add('u', 'c'); }
step add_view { SELECT livemv.union_add('u', 'grouped'); }
step add_union { SELECT livemv.union_add('u', 'w'); }
step drop_b { SELECT livemv.union_drop('u', 'b'); }
step ddl_compare { SELECT (SELECT sum FROM m) AS by_name, (SELECT sum(v + 0) FROM u) AS sources; }
step ddl_commit { COMMIT; }
step ddl_rollback { ROLLBACK; }

session reader
setup { SET livemv.on_stale = serve; }
step read_late { TABLE late; }
step fold { DO $$ BEGIN PERFORM livemv.refresh('m'); END $$; }
step check
{
  SELECT sum, fresh, livemv.verify('m'), s.recomputations - start.recomputations AS rebuilds
  FROM m, livemv.status_of('m') s, start;
}

# It waits for the writers of the member that comes or goes.
permutation begin write_c add_c commit check
permutation begin write_b drop_b commit check

# They wait for it.
permutation ddl_begin add_c begin write_c ddl_commit commit check
permutation ddl_begin drop_b begin write_b ddl_commit commit check
permutation ddl_begin drop_b begin write_b ddl_rollback commit check

# Those of other members neither wait nor are waited for, unless the member is a plain view.
permutation begin write_a add_c commit check
permutation ddl_begin add_c write_a ddl_commit check
permutation ddl_begin add_c write_a ddl_rollback fold check
permutation begin write_a add_view commit check

# An old snapshot sees the new members at once, with the rows of its own time.
permutation begin_old add_c compare write_c compare commit check
permutation begin_old drop_b compare commit check
permutation ddl_begin_old write_c add_c ddl_compare ddl_commit check

# Changes take turns, with each other and with enable.
permutation ddl_begin add_c add_d ddl_commit check
permutation ddl_begin add_union close_cycle ddl_commit check
permutation begin enable add_c commit read_late
