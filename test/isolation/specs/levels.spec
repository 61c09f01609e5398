# The same meetings at each isolation level. `answers` must show three equal sums, and a view may be
# fresh only if its stored rows are right.

setup
{
  CREATE TABLE t (k int, v int) PARTITION BY LIST (k);
  CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
  INSERT INTO t VALUES (1, 1), (2, 2);
  CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
  CREATE MATERIALIZED VIEW m WITH (livemv.maintenance = immediate, livemv.on_stale = compute) AS
    SELECT k, sum(f(v)) FROM t GROUP BY k;
  CREATE FUNCTION plain() RETURNS bigint STABLE LANGUAGE sql SET livemv.rewrite = off
    AS 'SELECT sum(f(v)) FROM t';
}
teardown { DROP TABLE t, t2 CASCADE; DROP FUNCTION f, plain; }

session client
setup
{
  SET livemv.rewrite = force;
  PREPARE answers AS SELECT plain(), (SELECT sum(f(v)) FROM t) AS rewritten,
                            (SELECT sum(sum) FROM m) AS by_name, livemv.is_fresh('m');
}
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step write { INSERT INTO t VALUES (1, 10); }
step answers { EXECUTE answers; }
step open { DECLARE c CURSOR FOR SELECT sum(f(v)) FROM t; }
step open_by_name { DECLARE c CURSOR FOR SELECT sum(sum) FROM m; }
step fetch { FETCH c; }
step prepare { PREPARE TRANSACTION 'levels'; }
step commit_prepared { COMMIT PREPARED 'levels'; }
step commit { COMMIT; }
teardown { DEALLOCATE ALL; }

session owner
step o_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step o_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step o_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step o_write { INSERT INTO t VALUES (2, 100); }
step merge { REFRESH MATERIALIZED VIEW CONCURRENTLY m; }
step swap { REFRESH MATERIALIZED VIEW m; }
step disable { DO $$ BEGIN PERFORM livemv.disable('m'); END $$; }
step enable { DO $$ BEGIN PERFORM livemv.enable('m'); END $$; }
step manual { ALTER MATERIALIZED VIEW m SET (livemv.maintenance = manual); }
step truncate { TRUNCATE t2; }
step detach { ALTER TABLE t DETACH PARTITION t2; }
step replace { CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN -$1; END'; }
step o_commit { COMMIT; }

# A writer commits during a refresh.
permutation rc write o_rc merge commit o_commit answers
permutation rr write o_rr merge commit o_commit answers
permutation ser write o_ser merge commit o_commit answers

# It commits after the refresh's transaction has taken its snapshot.
permutation o_rc rc write commit merge o_commit answers
permutation o_rr rr write commit merge o_commit answers
permutation o_ser ser write commit merge o_commit answers

# enable waits for a writer that its snapshot does not see.
permutation disable rc write o_rc enable commit o_commit answers
permutation disable rr write o_rr enable commit o_commit answers
permutation disable ser write o_ser enable commit o_commit answers

# A writer's snapshot is older than the view.
permutation disable rc o_write enable write answers commit answers
permutation disable rr o_write enable write answers commit answers
permutation disable ser o_write enable write answers commit answers

# A refresh passes a marker that a writer holds.
permutation manual o_write rc write prepare o_rc merge o_commit commit_prepared answers
permutation manual o_write rr write prepare o_rr merge o_commit commit_prepared answers
permutation manual o_write ser write prepare o_ser merge o_commit commit_prepared answers

# Old snapshots
permutation rc o_write swap answers commit
permutation rr o_write swap answers commit
permutation ser o_write swap answers commit
permutation rc truncate answers commit
permutation rr truncate answers commit
permutation ser truncate answers commit
permutation rc detach answers commit
permutation rr detach answers commit
permutation ser detach answers commit

# Cursors. A SERIALIZABLE one reads the sources, and so keeps no swap waiting.
permutation rc open o_write swap fetch commit answers
permutation rr open o_write swap fetch commit answers
permutation ser open o_write swap fetch commit answers

permutation rc open_by_name truncate fetch commit answers
permutation rr open_by_name truncate fetch commit answers
permutation ser open_by_name truncate fetch commit answers
permutation rc open_by_name detach fetch commit answers
permutation rr open_by_name detach fetch commit answers
permutation ser open_by_name detach fetch commit answers

# DDL under a cached plan, before and after it commits.
permutation rc answers o_rc replace answers o_commit commit rc answers commit
permutation rr answers o_rr replace answers o_commit commit rr answers commit
permutation ser answers o_ser replace answers o_commit commit ser answers commit
