-- One log serves all the views of a source.
\i include/views.sql
\pset format unaligned
CREATE TABLE t AS SELECT i AS id, i % 3 AS k, i AS a, i::text AS b FROM generate_series(1, 30) i;
CREATE VIEW logged AS SELECT count(*) AS log_rows, sum(changes) AS changes FROM livemv.log;
CREATE VIEW pending AS SELECT view, pending FROM livemv.status WHERE NOT fresh ORDER BY view::text;
CREATE FUNCTION wrong() RETURNS text LANGUAGE sql SET livemv.on_stale = compute AS $$
  SELECT string_agg(view::text, ' ') FROM livemv.status WHERE differing(view) > 0 $$;

-- Twenty views write the rows that one does.
SELECT count(live('sum_' || i, format('SELECT k, sum(a + %s) FROM t GROUP BY k', i), 'deferred'))
FROM generate_series(1, 20) i;
INSERT INTO t VALUES (31, 1, 1, 'x'), (32, 2, 2, 'y');
TABLE logged;
SELECT count(*), min(pending), max(pending), wrong() FROM pending;
-- A row goes once every view has it.
SELECT count(livemv.refresh(view)) FROM pending WHERE view <> 'sum_7'::regclass;
SELECT * FROM logged, pending;
SELECT method FROM livemv.refresh('sum_7');
SELECT *, wrong() FROM logged;
SELECT format('DROP MATERIALIZED VIEW %s', string_agg(view::text, ', ' ORDER BY view)) FROM livemv.status \gexec

-- Views read their own columns of a shared row, and hear only of the changes to those.
SELECT live('of_a', 'SELECT k, sum(a) FROM t GROUP BY k', 'deferred'),
       live('of_b', 'SELECT id, b FROM t', 'deferred'),
       live('folded', 'SELECT count(*) FROM t', 'auto');
UPDATE t SET b = 'z' WHERE id = 1;
TABLE pending;
BEGIN;
UPDATE t SET a = 0 WHERE id = 2;
UPDATE t SET b = NULL WHERE id = 3;
DELETE FROM t WHERE id = 4;
COMMIT;
SELECT *, wrong() FROM logged;
-- A column that only another view read may go.
DROP MATERIALIZED VIEW of_b;
ALTER TABLE t DROP b;
SELECT method, wrong() FROM livemv.refresh('of_a');

-- A view that is refreshed or made in the middle of a transaction gets only the later changes.
SELECT live('peer', 'SELECT sum(a) FROM t', 'deferred');
BEGIN;
INSERT INTO t VALUES (40, 1, 100);
SELECT method FROM livemv.refresh('of_a');
SELECT live('late', 'SELECT max(id), sum(a) FROM t', 'deferred');
SAVEPOINT undone;
INSERT INTO t VALUES (41, 1, 5);
ROLLBACK TO undone;
INSERT INTO t VALUES (42, 1, 1000);
COMMIT;
SELECT *, wrong() FROM pending;

-- The log cannot be emptied or read.
REFRESH MATERIALIZED VIEW livemv.log;
SELECT livemv.refresh('livemv.log');
DROP INDEX livemv.log_order;
SELECT records FROM livemv.log;
SELECT wrong();
DROP TABLE t CASCADE;

-- The rows of a view that is dropped go too, even behind a backlog that is still needed.
CREATE TABLE t (a int, b int);
SELECT live('of_a', 'SELECT sum(a) FROM t', 'deferred'), live('of_b', 'SELECT sum(b) FROM t', 'deferred'),
       live('by_hand', 'SELECT count(*) FROM t', 'manual');
INSERT INTO t VALUES (0, 0);
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE t SET a = i; COMMIT; END LOOP; END $$;
UPDATE t SET b = 1;
-- Meanwhile the other views do not read that backlog to learn that they lag.
BEGIN;
SELECT rows_read('livemv.log') AS before \gset
SELECT livemv.is_fresh('of_b'), livemv.is_fresh('by_hand');
SELECT rows_read('livemv.log') - :before < 100 AS read_little;
COMMIT;
SET livemv.worker = off;
DROP MATERIALIZED VIEW of_b;
TABLE logged;
DROP TABLE t CASCADE;
TABLE logged;

-- A large value that an update leaves alone stays where it is.
CREATE TABLE docs (id int, status int, body text);
ALTER TABLE docs ALTER body SET STORAGE external;
INSERT INTO docs SELECT i, 0, string_agg(md5(i || '.' || j), '')
FROM generate_series(1, 20) i, generate_series(1, 3000) j GROUP BY i;
SELECT live('sizes', 'SELECT status, md5(body) FROM docs', 'deferred');
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'docs'::regclass \gset
BEGIN;
SELECT pg_stat_get_xact_tuples_fetched(indexrelid) AS fetched, indexrelid AS toast_index
FROM pg_index WHERE indrelid = :'toast'::regclass \gset
UPDATE docs SET status = 1 WHERE id = 1;
SELECT pg_stat_get_xact_tuples_fetched(:toast_index) - :fetched AS chunks_fetched;
COMMIT;
SELECT pg_column_size(records) < 200 AS is_small, wrong() FROM livemv.log ORDER BY xid DESC LIMIT 1;
SELECT method, wrong() FROM livemv.refresh('sizes');
-- If it is gone by the time of the fold, the view is recomputed.
UPDATE docs SET status = 2 WHERE id = 1;
UPDATE docs SET body = 'short' WHERE id = 1;
VACUUM docs;
SELECT wrong();
SELECT FROM livemv.refresh('sizes');
SELECT fresh, differing(view) FROM livemv.status;

-- A view that becomes manual looks at the log no more, and so must take what is pending along.
CREATE TABLE notes (id int);
SELECT live('all_notes', 'TABLE notes', 'deferred');
INSERT INTO notes VALUES (1);
SELECT livemv.enable('all_notes', 'manual');
SELECT count(*), livemv.is_fresh('all_notes') FROM all_notes;
