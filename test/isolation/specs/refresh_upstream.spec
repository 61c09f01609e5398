# A refresh folds the views upstream, whose writers enable waits out. Both lock their own view first.

setup
{
  CREATE TABLE t (n int);
  CREATE TABLE u (n int);
  CREATE MATERIALIZED VIEW below WITH (livemv.maintenance = deferred) AS TABLE t;
  CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS TABLE below UNION ALL TABLE u;
}
setup { INSERT INTO t VALUES (1); }
teardown { DROP TABLE t, u CASCADE; }

session writer
setup { BEGIN; INSERT INTO u VALUES (2); }
step hold { SELECT FROM livemv.refresh('below'); INSERT INTO t VALUES (4); }
step read { SELECT sum(n) FROM above; }
step commit { COMMIT; }

session owner
step enable { SELECT FROM livemv.enable('above', rewrite => false); }
step concurrently { CALL livemv.enable_concurrently('above', rewrite => false); }

session refresher
step fold { SELECT FROM livemv.refresh('above'); }
step swap { REFRESH MATERIALIZED VIEW above; }
step check { SELECT sum(n), livemv.is_fresh('above') FROM above; }

permutation concurrently fold(concurrently) commit check
permutation enable fold(enable) commit check
permutation enable swap(enable) commit check

# A swap that waits for a view upstream keeps no reader out yet.
permutation hold swap read commit check
