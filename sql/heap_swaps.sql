-- Heaps that are replaced where no event trigger sees it.
CREATE FUNCTION replace_heap(regclass, regclass) RETURNS void LANGUAGE c AS 'livemv_test';
CREATE FUNCTION swap_files(regclass, regclass) RETURNS void LANGUAGE c AS 'livemv_test';
SET livemv.rewrite = force;
ALTER DATABASE regression SET livemv.worker = off;
\pset format unaligned
\pset tuples_only on

CREATE TABLE t AS SELECT 1 AS v;
CREATE TABLE other AS SELECT 10 AS v;
CREATE MATERIALIZED VIEW eager WITH (livemv.maintenance = immediate) AS SELECT sum(v) FROM t;
CREATE MATERIALIZED VIEW lazy WITH (livemv.maintenance = deferred, livemv.refresh_every = '1 day')
  AS SELECT sum(v) FROM t;
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS SELECT sum FROM eager;
-- A query on the source, then each view's and whether it is fresh.
\set state 'SELECT (SELECT sum(v) FROM t), (TABLE eager), livemv.is_fresh(''eager''), (TABLE lazy), livemv.is_fresh(''lazy''), (TABLE above), livemv.is_fresh(''above'')'
\set catch_up 'SELECT FROM livemv.refresh(''lazy'')'

-- These keep the rows, and leave the views alone.
VACUUM FULL t, eager, lazy;
CREATE INDEX by_v ON t (v);
CLUSTER t USING by_v;
BEGIN;
CLUSTER t;
:state;
COMMIT;
DROP INDEX by_v;
:state;

-- A source's files, with no hook told.
BEGIN;
SELECT swap_files('t', 'other');
:state;
COMMIT;
:state;
:catch_up;

-- Back and forth, with a refresh in between.
BEGIN;
SELECT swap_files('t', 'other');
:catch_up;
SELECT swap_files('t', 'other');
COMMIT;
:state;
:catch_up;

-- A swap that is rolled back is forgotten. One that is only noticed in a savepoint is not.
BEGIN;
SAVEPOINT s;
SELECT swap_files('t', 'other');
:state;
ROLLBACK TO s;
COMMIT;
:state;
BEGIN;
SELECT swap_files('t', 'other');
SAVEPOINT s;
:state;
ROLLBACK TO s;
COMMIT;
:state;
:catch_up;

-- A later CLUSTER does not excuse it.
CREATE TABLE next AS SELECT 100 AS v;
CREATE INDEX by_v ON t (v);
BEGIN;
SELECT replace_heap('t', 'next');
CLUSTER t USING by_v;
COMMIT;
:state;
:catch_up;

-- A view's own heap.
CREATE TABLE next AS SELECT -1::bigint;
BEGIN;
SELECT replace_heap('eager', 'next');
:state;
COMMIT;
:state;

-- Its side relations', which here lose their rows.
CREATE MATERIALIZED VIEW mean WITH (livemv.maintenance = immediate) AS SELECT v % 2 AS odd, avg(v) FROM t GROUP BY 1;
DO $$
DECLARE
  side regclass;
BEGIN
  FOR side IN SELECT oid FROM pg_class
              WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm' AND relname !~ 'journal' LOOP
    EXECUTE format('CREATE TABLE next (LIKE %s)', side);
    PERFORM replace_heap(side, 'next');
  END LOOP;
END $$;
INSERT INTO t VALUES (200);
SELECT avg::int, livemv.is_fresh('mean') FROM mean;
:catch_up;

-- A rewrite that no event trigger reports.
ALTER EVENT TRIGGER livemv_ddl_start DISABLE;
ALTER EVENT TRIGGER livemv_ddl_rewrite DISABLE;
ALTER EVENT TRIGGER livemv_ddl_end DISABLE;
CREATE TABLE u AS SELECT 1 AS v;
CREATE TABLE kept (n bigint);
SELECT FROM livemv.maintain_table('kept', 'SELECT sum(v) FROM u');
BEGIN;
ALTER TABLE kept ALTER n TYPE bigint USING -1;
TABLE kept;
COMMIT;
SELECT n, livemv.is_fresh('kept') FROM kept;
-- Nor does one report triggers that are dropped, and back by the commit.
SELECT string_agg(format('DROP TRIGGER %I ON u', tgname), ';') AS drop_them,
       string_agg(pg_get_triggerdef(oid) || format('; ALTER TABLE u ENABLE ALWAYS TRIGGER %I', tgname), ';') AS make_them
FROM pg_trigger WHERE tgrelid = 'u'::regclass \gset
BEGIN;
:drop_them;
INSERT INTO u VALUES (2);
:make_them;
COMMIT;
SELECT n, livemv.is_fresh('kept') FROM kept;
ALTER EVENT TRIGGER livemv_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER livemv_ddl_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER livemv_ddl_end ENABLE ALWAYS;
