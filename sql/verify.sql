-- livemv.verify counts wrong rows, and no row that is as right as the definition's.
\i include/views.sql
CREATE TYPE doc AS (id int, body text);
CREATE TABLE t (id int, k int, n numeric, f float8, body text);
SELECT count(live(name, definition)) FROM (VALUES
  ('packed', 'SELECT ROW(id, body)::doc AS d, ARRAY[ROW(id, body)::doc] AS list FROM t'),
  ('spelled', 'SELECT n, count(*), max(n) FROM t GROUP BY n'),
  ('listed', 'SELECT array_agg(id), string_agg(id::text, '' ''), jsonb_agg(id), sum(f) FROM t'),
  ('top', 'SELECT id, k FROM t ORDER BY k LIMIT 2'),
  ('top_hidden', 'SELECT id FROM t ORDER BY k LIMIT 2'),
  ('first', 'SELECT DISTINCT ON (k) k, id FROM t ORDER BY k')) views (name, definition);
CREATE VIEW verified AS
  SELECT string_agg(view || ':' || livemv.verify(view), ' ' ORDER BY view::text) FROM livemv.status;
INSERT INTO t SELECT i, i / 4, round(1, i), 0.1 * i, repeat('x', 5000) FROM generate_series(1, 6) i;
TABLE verified;

-- The rows change places, which no view sees.
CREATE INDEX backwards ON t (id DESC);
CLUSTER t USING backwards;
TABLE verified;

-- A write behind the views' backs is found in each.
CREATE PROCEDURE capture(state "char") LANGUAGE sql
  AS $$ UPDATE pg_trigger SET tgenabled = state WHERE tgrelid = 't'::regclass $$;
CREATE FUNCTION after_hidden(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  CALL capture('D');
  UPDATE pg_class SET reltuples = reltuples WHERE oid = 't'::regclass;
  EXECUTE statement;
  result := (SELECT regexp_replace(string_agg, ':[1-9]\d*', ':wrong', 'g') FROM verified);
  RAISE 'undo';
EXCEPTION WHEN raise_exception THEN
  RETURN result;
END $$;
SELECT after_hidden('DELETE FROM t WHERE k = 0');
SELECT after_hidden('UPDATE t SET id = id + 10, n = -n');

-- Pending changes that only a recomputation can account for.
SELECT live('paths', $$WITH RECURSIVE p (id) AS (SELECT id FROM t UNION SELECT DISTINCT id / 2 FROM p)
                       TABLE p$$, 'deferred');
DELETE FROM t WHERE id = 6;
SET client_min_messages = notice;
SELECT livemv.verify('paths');
