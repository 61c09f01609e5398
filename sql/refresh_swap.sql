-- The swap of a plain materialized view.
\i include/views.sql
CREATE EXTENSION amcheck;
CREATE EXTENSION pg_visibility;

CREATE TABLE item (id int, kind int, note text, body text);
ALTER TABLE item ALTER body SET STORAGE EXTERNAL;
INSERT INTO item
  SELECT i, nullif(i % 7, 0), CASE WHEN i % 500 = 0 THEN repeat('compressible', 400) ELSE 'n' || i END,
         CASE WHEN i % 1000 = 0 THEN repeat(md5(i::text), 300) END
  FROM generate_series(1, 20000) i;
ANALYZE item;

CREATE MATERIALIZED VIEW copied AS SELECT body, id, note, kind FROM item WHERE id % 3 <> 0 WITH NO DATA;
CREATE UNIQUE INDEX copied_id ON copied (id);
CREATE INDEX copied_expression ON copied ((kind + 1)) WHERE id > 100;

-- With no workers. A view that is not populated swaps whatever the method.
SET max_parallel_workers_per_gather = 0;
SELECT * FROM livemv.refresh('copied');
SELECT differing('copied');

-- With workers, with and without the leader.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM livemv.refresh('copied', 'swap');
SELECT differing('copied');
SET parallel_leader_participation = off;
SELECT * FROM livemv.refresh('copied', 'swap');
SELECT differing('copied');

-- The heap is sound and frozen, the planner knows its size, and its TOAST is its own.
SELECT * FROM verify_heapam('copied', check_toast => true);
SELECT bt_index_parent_check('copied_id', true), bt_index_parent_check('copied_expression', true);
SELECT bool_and(all_visible AND all_frozen AND pd_all_visible) FROM pg_visibility('copied');
SELECT * FROM pg_check_frozen('copied');
SELECT reltuples FROM pg_class WHERE oid = 'copied'::regclass;
BEGIN;
TRUNCATE item;
SELECT sum(length(body || '.')) FROM copied;
ROLLBACK;

-- The leader alone runs a plan that was made for workers.
SET max_parallel_workers = 0;
SELECT * FROM livemv.refresh('copied', 'swap');
SELECT differing('copied');
RESET max_parallel_workers;
RESET parallel_leader_participation;

-- Other shapes of plan.
CREATE FUNCTION leader_only(int) RETURNS int LANGUAGE plpgsql IMMUTABLE PARALLEL RESTRICTED
  AS 'BEGIN RETURN $1 * 2; END';
CREATE MATERIALIZED VIEW grouped AS SELECT kind, count(*), max(note) FROM item GROUP BY kind;
CREATE MATERIALIZED VIEW joined AS SELECT a.id, b.note, 1 AS one FROM item a JOIN item b ON a.kind = b.id;
CREATE MATERIALIZED VIEW no_columns AS SELECT FROM item;
CREATE MATERIALIZED VIEW no_rows AS SELECT id FROM item WHERE id < 0;
CREATE MATERIALIZED VIEW restricted AS SELECT leader_only(id) FROM item;
CREATE MATERIALIZED VIEW sorted AS SELECT id FROM item ORDER BY -id;
CREATE MATERIALIZED VIEW subplan AS SELECT id, id AS again FROM item WHERE kind > (SELECT avg(kind) FROM item);
CREATE MATERIALIZED VIEW unioned AS SELECT id FROM item UNION ALL SELECT kind FROM item;
SELECT view, inserted
  FROM unnest('{grouped,joined,no_columns,no_rows,restricted,sorted,subplan,unioned}'::regclass[]) view,
       livemv.refresh(view, 'swap');
SELECT sum(differing(view))
  FROM unnest('{grouped,joined,no_columns,no_rows,restricted,sorted,subplan,unioned}'::regclass[]) view;
SELECT id FROM sorted ORDER BY ctid LIMIT 3;

-- Pages are as full as core makes them.
CREATE MATERIALIZED VIEW sparse WITH (fillfactor = 40) AS SELECT id, kind FROM item;
SELECT max(ctid) AS cores_last FROM sparse \gset
SET max_parallel_workers_per_gather = 0;
SELECT inserted FROM livemv.refresh('sparse', 'swap');
SELECT max(ctid) = :'cores_last' AS same FROM sparse;
SET max_parallel_workers_per_gather = 2;

-- A page of the visibility map covers 32,672 of the heap's, and no bit is set past the heap's end.
CREATE MATERIALIZED VIEW long WITH (fillfactor = 10) AS
  SELECT repeat('x', 900) AS wide FROM generate_series(1, 32675) WITH NO DATA;
SELECT inserted FROM livemv.refresh('long', 'swap');
SELECT pg_relation_size('long') / 8192 AS pages, * FROM pg_visibility_map_summary('long');
SELECT block, all_frozen FROM generate_series(32674, 32675) block, pg_visibility_map('long', block);
DROP MATERIALIZED VIEW long;

-- Another access method gets ordinary insertions.
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE MATERIALIZED VIEW other USING other_heap AS SELECT * FROM item;
SELECT method, inserted FROM livemv.refresh('other', 'swap');
SELECT differing('other'), amname FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relname = 'other';

-- A definition may read the view that it fills, and sees the old rows to the end.
CREATE FUNCTION previous(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE AS 'BEGIN RETURN 0; END';
CREATE MATERIALIZED VIEW counter AS SELECT id, previous(id) + 1 AS n FROM item WHERE id % 20 = 0;
CREATE INDEX ON counter (id);
CREATE OR REPLACE FUNCTION previous(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
  AS 'BEGIN RETURN (SELECT n FROM public.counter WHERE id = $1); END';
BEGIN;
SELECT * FROM livemv.refresh('counter', 'swap');
SET LOCAL parallel_leader_participation = off;
SELECT * FROM livemv.refresh('counter', 'swap');
SELECT * FROM livemv.refresh('counter', 'merge');
SELECT * FROM livemv.refresh('counter', 'swap');
COMMIT;
SELECT n, count(*) FROM counter GROUP BY n;

-- It may even read the last page of the new heap, while another process adds to it.
CREATE FUNCTION peek() RETURNS bool LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  heap regclass := 'public.pg_temp_' || 'public.nosy'::regclass::oid;
  last_page tid := format('(%s,1)', greatest(pg_relation_size(heap) / 8192 - 1, 0));
BEGIN
  EXECUTE format('SELECT FROM %s WHERE ctid = %L', heap, last_page);
  RETURN true;
END $$;
CREATE MATERIALIZED VIEW nosy WITH (fillfactor = 10) AS
  SELECT id, repeat('x', 200) AS wide FROM item WHERE peek() OR id < 0 WITH NO DATA;
SELECT * FROM livemv.refresh('nosy', 'swap');
SELECT count(*) FROM nosy;

-- An error in a worker, a duplicate key and a rollback each leave the old rows.
CREATE MATERIALIZED VIEW fragile AS SELECT 1 / (30000 - id) AS quotient FROM item;
BEGIN;
INSERT INTO item VALUES (30000), (1);
SAVEPOINT attempt;
\set VERBOSITY sqlstate
SELECT * FROM livemv.refresh('fragile', 'swap');
ROLLBACK TO attempt;
SELECT * FROM livemv.refresh('copied', 'swap');
\set VERBOSITY default
ROLLBACK TO attempt;
SELECT inserted FROM livemv.refresh('sparse', 'swap');
ROLLBACK;
SELECT differing('fragile'), differing('copied'), differing('sparse');

-- An open cursor would lose its heap.
BEGIN;
DECLARE reader CURSOR FOR SELECT * FROM copied;
SELECT * FROM livemv.refresh('copied', 'swap');
ROLLBACK;

-- A row that TOAST cannot shrink.
CREATE MATERIALIZED VIEW too_wide AS SELECT repeat('x', 9000) AS wide WITH NO DATA;
ALTER MATERIALIZED VIEW too_wide ALTER wide SET STORAGE PLAIN;
SELECT * FROM livemv.refresh('too_wide', 'swap');

SELECT count(*) AS transient_heaps FROM pg_class WHERE relname LIKE 'pg\_temp\_%';
