-- The merge of a plain materialized view.
\i include/views.sql
CREATE EXTENSION amcheck;

-- Rows are compared by image: types with no equality work, equal values that print differently
-- differ, and duplicates are counted. No index is needed.
CREATE TABLE odd (j json, p point, n numeric, f float8, t text, b bool, s int2, u uuid, a int[], m name);
INSERT INTO odd (j, p, n, f, t) VALUES
  ('{"a": 1}', '(1,2)', 1.0, 0, 'same'), ('{"a": 1}', '(1,2)', 1.0, 0, 'same'),
  ('{"a": 1}', '(1,2)', 1.0, 0, 'same'), (NULL, NULL, 1.0, NULL, 'scale'), (NULL, NULL, NULL, 0, 'sign'),
  ('[1]', NULL, NULL, NULL, 'space'), (NULL, NULL, NULL, NULL, NULL), (NULL, NULL, 'NaN', 'NaN', 'nan');
CREATE MATERIALIZED VIEW odds AS TABLE odd;
SELECT * FROM livemv.refresh('odds', 'merge');
DELETE FROM odd WHERE ctid = '(0,1)';
UPDATE odd SET n = 1.00 WHERE t = 'scale';
UPDATE odd SET f = '-0' WHERE t = 'sign';
UPDATE odd SET j = '[ 1]' WHERE t = 'space';
INSERT INTO odd (t) VALUES (NULL), ('');
INSERT INTO odd (b, s, u, a, m) VALUES (true, -3, md5('')::uuid, '{1,NULL}', 'name');
SELECT * FROM livemv.refresh('odds');
SELECT * FROM odds ORDER BY odds::text COLLATE "C";

-- A value is the same however it is stored.
CREATE TABLE document (id int, body text);
INSERT INTO document SELECT i, repeat(md5(i::text), i * 700) FROM generate_series(1, 30) i;
CREATE MATERIALIZED VIEW documents AS TABLE document;
ALTER TABLE document ALTER body SET STORAGE EXTERNAL;
UPDATE document SET body = body || CASE WHEN id = 9 THEN '!' ELSE '' END;
SET work_mem = '64kB';
SELECT * FROM livemv.refresh('documents', 'incremental');
RESET work_mem;
SELECT differing('documents');
SELECT * FROM verify_heapam('documents', check_toast => true);

-- One change, merged on each path: in memory, spilling, and with workers.
CREATE TABLE item AS SELECT i AS id, i % 7 AS kind, md5(i::text) AS note FROM generate_series(1, 20000) i;
CREATE MATERIALIZED VIEW items AS TABLE item;
CREATE UNIQUE INDEX items_id ON items (id);
CREATE INDEX items_expression ON items (upper(note)) WHERE kind = 3;
CREATE MATERIALIZED VIEW kinds AS SELECT kind, id % 1500 AS rest FROM item;
CREATE MATERIALIZED VIEW totals AS SELECT kind, sum(id) FROM item GROUP BY kind;

CREATE FUNCTION change_and_merge()
RETURNS TABLE (view regclass, inserted bigint, deleted bigint, parallel bool, written bigint, wrong bigint)
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE item SET note = md5(note) WHERE id % 100 = 0;
  UPDATE item SET kind = kind + 7 WHERE id % 1000 = 1;
  DELETE FROM item WHERE id IN (SELECT id FROM item WHERE id % 100 = 2 ORDER BY id LIMIT 10);
  FOREACH view IN ARRAY '{items,kinds,totals}'::regclass[] LOOP
    SELECT r.inserted, r.deleted, workers > 0 INTO inserted, deleted, parallel
      FROM livemv.refresh(view, 'merge') r;
    EXECUTE format('SELECT count(*) FROM %s WHERE xmin = pg_current_xact_id()::xid', view) INTO written;
    wrong := differing(view);
    RETURN NEXT;
  END LOOP;
END $$;

SET max_parallel_workers_per_gather = 0;
SET temp_file_limit = 0;
SET work_mem = '32MB';
SELECT * FROM change_and_merge();
SET work_mem = '64kB';
\set VERBOSITY sqlstate
SELECT * FROM livemv.refresh('items', 'merge');
\set VERBOSITY default
RESET temp_file_limit;
SELECT * FROM change_and_merge();

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM change_and_merge();
RESET work_mem;
SET parallel_leader_participation = off;
SELECT * FROM change_and_merge();
SET max_parallel_workers = 0;
SELECT * FROM change_and_merge();
RESET max_parallel_workers;
SELECT bt_index_parent_check('items_id', true), bt_index_parent_check('items_expression', true);

-- Every row changes, goes, and comes back.
SET work_mem = '64kB';
BEGIN;
UPDATE item SET id = id + 1;
SELECT * FROM livemv.refresh('items', 'merge');
SAVEPOINT filled;
DELETE FROM item;
SELECT * FROM livemv.refresh('items', 'merge');
ROLLBACK TO filled;
SELECT differing('items');
ROLLBACK;
RESET ALL;

-- A unique index still holds.
BEGIN;
INSERT INTO item VALUES (1, 0, 'again');
SELECT * FROM livemv.refresh('items', 'merge');
ROLLBACK;

-- An open cursor keeps its rows.
BEGIN;
DECLARE reader CURSOR FOR SELECT id FROM documents WHERE id <= 3 ORDER BY id;
DELETE FROM document;
SELECT * FROM livemv.refresh('documents', 'merge');
FETCH ALL reader;
ROLLBACK;

-- A definition cannot refresh its own view.
CREATE FUNCTION again() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN 0; END';
CREATE MATERIALIZED VIEW circular AS SELECT again();
CREATE OR REPLACE FUNCTION again() RETURNS bigint LANGUAGE plpgsql
  AS $$BEGIN RETURN inserted FROM livemv.refresh('public.circular'); END$$;
\set VERBOSITY terse
SELECT * FROM livemv.refresh('circular');
