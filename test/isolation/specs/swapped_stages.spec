# A swap empties the stages' side relations for every snapshot. One that is older than the swap, and
# for which changes are pending, must not compensate from them.

setup
{
  CREATE TABLE t AS SELECT i % 2 AS k, i AS x FROM generate_series(1, 2000) i;
  CREATE MATERIALIZED VIEW v AS SELECT k, round(avg(x)) AS mean FROM t GROUP BY k;
  SELECT livemv.enable('v', maintenance => 'deferred');
}

teardown { DROP TABLE t CASCADE; }

session reader
step begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS began; }
step by_name { SELECT * FROM v ORDER BY k; }
step rewritten { SELECT k, round(avg(x)) AS mean FROM t GROUP BY k ORDER BY k; }
step end_old { COMMIT; }

session writer
step write { INSERT INTO t VALUES (0, 1002001); }
step swap { REFRESH MATERIALIZED VIEW v; }

permutation write begin_old write swap by_name rewritten end_old by_name
