# enable warns that commits will take turns only where it finds many writers.

setup
{
  CREATE TABLE t (v int);
  CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t;
}
teardown { DROP TABLE t CASCADE; }

session a
step a_write { BEGIN; INSERT INTO t VALUES (1); }
step a_commit { COMMIT; }

session b
step b_write { BEGIN; INSERT INTO t VALUES (2); }
step b_commit { COMMIT; }

session c
step c_write { BEGIN; INSERT INTO t VALUES (3); }
step c_commit { COMMIT; }

session owner
step immediate { SELECT livemv.enable('m', 'immediate'); }
step deferred { SELECT livemv.enable('m', maintenance => 'deferred'); }

permutation a_write b_write c_write immediate a_commit b_commit c_commit
permutation a_write b_write c_write deferred a_commit b_commit c_commit
permutation a_write immediate a_commit
