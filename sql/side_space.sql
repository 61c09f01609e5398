-- A stage's side relation has statistics once it is filled, and a swap gives back its space.
\i include/views.sql
\pset format unaligned

CREATE TABLE t AS SELECT i AS k, i % 7 AS x, ''::text AS note FROM generate_series(1, 5000) i;
UPDATE t SET note = (SELECT string_agg(md5(k || '.' || i), '') FROM generate_series(1, 200) i) WHERE k > 4980;
\set definition 'SELECT k, avg(x), max(note) FROM t GROUP BY k'
SELECT live('v', :'definition', 'deferred');
CREATE VIEW stages AS
  SELECT oid, reltuples, relpages = pg_relation_size(oid) / 8192 AS has_pages, relispopulated,
         EXISTS (SELECT FROM pg_statistic WHERE starelid = c.oid) AS has_statistics,
         pg_total_relation_size(oid) AS bytes
  FROM pg_class c WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm' AND relname !~ 'journal';
SELECT reltuples, has_pages, has_statistics, bytes > 400000 AS is_large FROM stages;

-- A swap that is rolled back leaves the stage's rows.
BEGIN;
DELETE FROM t;
REFRESH MATERIALIZED VIEW v;
ROLLBACK;
DELETE FROM t WHERE k > 3;
SELECT method FROM livemv.refresh('v');
SELECT differing('v'), bytes > 400000 AS is_large FROM stages;

-- With its indexes and its TOAST table, the relation is then as large as a new view's.
REFRESH MATERIALIZED VIEW v;
SELECT reltuples, has_pages, has_statistics, relispopulated FROM stages;
SELECT live('w', :'definition', 'deferred');
SELECT count(*) AS stages, count(DISTINCT bytes) AS sizes FROM stages;
DROP MATERIALIZED VIEW w;
UPDATE t SET x = x + 1;
SELECT method FROM livemv.refresh('v');
SELECT differing('v');

-- A journal that dead entries have bloated is rewritten, but only by a REFRESH that commits at once.
CREATE VIEW journal AS
  SELECT pg_total_relation_size(oid) > 300000 AS is_large, relispopulated FROM pg_class
  WHERE relnamespace = 'livemv_store'::regnamespace AND relkind = 'm' AND relname ~ 'journal';
DO $$ BEGIN
  FOR i IN 1..100 LOOP
    BEGIN
      PERFORM livemv.refresh('v', 'merge') FROM generate_series(1, 30);
      RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    END;
  END LOOP;
END $$;
BEGIN;
REFRESH MATERIALIZED VIEW v;
COMMIT;
TABLE journal;
REFRESH MATERIALIZED VIEW v;
TABLE journal;
SELECT livemv.is_fresh('v');
INSERT INTO t VALUES (9, 9, 'nine');
SELECT livemv.is_fresh('v');
SELECT method FROM livemv.refresh('v');
SELECT differing('v');
