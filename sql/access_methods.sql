-- Sources and views whose access method is not the heap's, and those that have it by another name.
CREATE FUNCTION other_tableam_handler(internal) RETURNS table_am_handler LANGUAGE c AS 'livemv_test';
CREATE ACCESS METHOD other TYPE TABLE HANDLER other_tableam_handler;
CREATE ACCESS METHOD heap2 TYPE TABLE HANDLER heap_tableam_handler;
SET livemv.rewrite = force;
ALTER DATABASE regression SET livemv.worker = off;
\pset format unaligned
\pset tuples_only on
\set triggers 'SELECT count(*) FROM pg_trigger WHERE tgrelid = ''low''::regclass'

-- Another name for the heap changes nothing.
SET default_table_access_method = heap2;
CREATE TABLE t (v int) PARTITION BY RANGE (v);
CREATE TABLE low PARTITION OF t DEFAULT;
CREATE MATERIALIZED VIEW total WITH (livemv.maintenance = immediate) AS SELECT sum(v) FROM t;
CREATE TABLE kept (n bigint);
SELECT FROM livemv.maintain_table('kept', 'SELECT sum(v) FROM t');
INSERT INTO t VALUES (1);
SELECT sum, livemv.is_fresh('total'), n, livemv.is_fresh('kept') FROM total, kept;
SELECT method FROM livemv.refresh('total', 'swap');
TABLE total;
DROP TABLE kept;
RESET default_table_access_method;

-- A source with another method loses its triggers, and is like a foreign table.
ALTER TABLE low SET ACCESS METHOD other;
:triggers;
INSERT INTO t VALUES (2);
SELECT sum(v), (TABLE total), livemv.is_fresh('total') FROM t;
REFRESH MATERIALIZED VIEW total;
:triggers;
INSERT INTO t VALUES (4);
SELECT sum(v), (TABLE total), livemv.is_fresh('total') FROM t;

-- So it can be given a version.
CREATE FUNCTION version_of_low() RETURNS bigint RETURN (SELECT count(*) FROM low);
SELECT livemv.track_source('low', 'version_of_low');
REFRESH MATERIALIZED VIEW total;
SELECT livemv.is_fresh('total');
INSERT INTO t VALUES (8);
SELECT livemv.is_fresh('total');

-- It is followed again once it is a heap.
ALTER TABLE low SET ACCESS METHOD heap;
:triggers;
INSERT INTO t VALUES (16);
SELECT sum, livemv.is_fresh('total') FROM total;

-- A view with another method is never fresh, and fails nothing.
ALTER MATERIALIZED VIEW total SET ACCESS METHOD other;
SET default_table_access_method = other;
CREATE MATERIALIZED VIEW most WITH (livemv.maintenance = immediate) AS SELECT max(v) FROM t;
CREATE MATERIALIZED VIEW mean USING heap WITH (livemv.maintenance = immediate) AS SELECT avg(v) FROM t;
INSERT INTO t VALUES (32);
SELECT sum(v), max(v), (TABLE total), (TABLE most), (SELECT round(avg, 1) FROM mean) FROM t;
SELECT livemv.is_fresh('total'), livemv.is_fresh('most'), livemv.is_fresh('mean');
SELECT method FROM livemv.refresh('most');
SET livemv.on_stale = serve;
TABLE most;
RESET livemv.on_stale;
RESET default_table_access_method;
ALTER MATERIALIZED VIEW total SET ACCESS METHOD heap;
SELECT sum, livemv.is_fresh('total') FROM total;

-- Side relations stay heaps.
DO $$
BEGIN
  EXECUTE (SELECT format('ALTER MATERIALIZED VIEW %s SET ACCESS METHOD other', min(oid)::regclass)
           FROM pg_class WHERE relname ~ '^livemv_.*_journal$');
EXCEPTION WHEN dependent_objects_still_exist THEN
  RAISE NOTICE 'refused';
END $$;
