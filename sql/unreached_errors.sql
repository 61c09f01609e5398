-- A view raises no error on a row that the server would never reach.
\i include/views.sql
\set SHOW_CONTEXT never
CREATE TABLE t (k int, x int);
CREATE TABLE nothing (k int);
INSERT INTO t VALUES (0, 0), (1, 5), (2, 2);
SELECT count(live(name, definition)) FROM (VALUES
  ('pushed', 'SELECT * FROM (SELECT k, count(*) FROM t WHERE 10 / x > 1 GROUP BY k) s WHERE k <> 0'),
  ('moved', 'SELECT k, sum(10 / x) FROM t GROUP BY k HAVING k <> 0'),
  ('windowed', $$SELECT * FROM (SELECT k, sum(10 / x) OVER (PARTITION BY k) FROM t) s WHERE k > 0$$),
  ('unused', 'SELECT k FROM (SELECT k, sum(10 / x) FROM t GROUP BY k) s'),
  ('never', 'SELECT k FROM t WHERE true OR k IN (SELECT max(k) FROM t WHERE 10 / x > 1)'),
  ('unasked', 'SELECT k FROM nothing WHERE k > (SELECT count(*) FROM t WHERE 10 / x > 1)'),
  ('arms', '(SELECT k FROM t WHERE 10 / x > 1 INTERSECT SELECT k FROM t) LIMIT 0'))
  views (name, definition);
SELECT live('lagging', 'SELECT k, sum(10 / x) FROM t GROUP BY k HAVING k <> 0', 'deferred');
CREATE TABLE kept (k int PRIMARY KEY, sum bigint CHECK (sum >= 0));
SELECT livemv.maintain_table('kept', 'SELECT k, sum(10 / x) FROM t GROUP BY k HAVING k <> 0');
SELECT count(live('downstream', 'SELECT sum(sum) FROM moved'));
CREATE VIEW state AS
  SELECT string_agg(view::text, ' ') FILTER (WHERE livemv.verify(view) > 0) AS wrong,
         string_agg(view::text, ' ') FILTER (WHERE NOT fresh) AS behind FROM livemv.status;
TABLE state;
INSERT INTO t VALUES (1, 1), (0, 0);
TABLE state;
RESET livemv.on_stale;
SELECT * FROM lagging JOIN kept USING (k) ORDER BY k;
SELECT count(*) FROM livemv.refresh('lagging');

-- Once that row is gone, changes are folded again.
DELETE FROM t WHERE x = 0;
SELECT recomputations AS before FROM livemv.status WHERE view = 'moved'::regclass \gset
INSERT INTO t VALUES (2, 10);
SELECT recomputations - :before AS more FROM livemv.status WHERE view = 'moved'::regclass;
TABLE state;

-- The definition's own error still fails a write under a table with a constraint.
INSERT INTO t VALUES (3, 0);
