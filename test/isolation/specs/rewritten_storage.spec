# A rewrite hides a heap's rows from older snapshots. They must then read the sources, whichever of
# a view's heaps it was.
setup
{
  CREATE ACCESS METHOD heap2 TYPE TABLE HANDLER heap_tableam_handler;
  CREATE TABLE t AS SELECT i % 2 AS k, i AS v FROM generate_series(1, 10) i;
  CREATE MATERIALIZED VIEW sums WITH (livemv.maintenance = deferred) AS SELECT k, sum(v) FROM t GROUP BY k;
  CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = deferred) AS SELECT max(sum) FROM sums;
  CREATE TABLE kept (k int, n bigint);
  SELECT FROM livemv.maintain_table('kept', 'SELECT k, count(*) FROM t GROUP BY k');
}
teardown
{
  DROP TABLE kept;
  DROP TABLE t CASCADE;
  DROP ACCESS METHOD heap2;
}

session old
setup { SET livemv.rewrite = force; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS began; }
step read
{
  SELECT (SELECT sum(v) FROM t) AS source, (SELECT sum(sum) FROM sums) AS view, (TABLE above) AS above,
         (SELECT sum(n) FROM kept) AS kept;
}
step commit { COMMIT; }

session ddl
step write { INSERT INTO t VALUES (0, 100); }
step view { ALTER MATERIALIZED VIEW sums SET ACCESS METHOD heap2; }
step table { ALTER TABLE kept SET ACCESS METHOD heap2; }
step sides
{
  DO $$
  DECLARE
    side regclass;
  BEGIN
    FOR side IN SELECT oid FROM pg_class
                WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm' AND relname !~ 'journal' LOOP
      EXECUTE format('ALTER MATERIALIZED VIEW %s SET ACCESS METHOD heap2', side);
    END LOOP;
  END $$;
}
step refresh { SELECT count(*) FROM livemv.refresh('above'); }

permutation begin view read refresh read commit read
permutation begin table read commit read
permutation write begin sides read refresh read commit read
