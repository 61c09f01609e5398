-- A rule keeps no cast to the type that a value has, so resume refuses where one would matter.
\i include/views.sql
\set SHOW_CONTEXT never

-- What a view of t (a, b) holds once both columns have gone from one type to another.
CREATE FUNCTION migrated(query text, before text, after text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format($q$CREATE TABLE t (a %1$s, b %1$s); INSERT INTO t VALUES ('7', '2'), ('10', '4')$q$,
                 before);
  PERFORM live('v', query), livemv.suspend('t');
  EXECUTE format('ALTER TABLE t ALTER a TYPE %1$s USING a::%1$s, ALTER b TYPE %1$s USING b::%1$s', after);
  PERFORM livemv.resume('t');
  SELECT string_agg(v::text, ' ' ORDER BY v::text) INTO result FROM v;
  DROP TABLE t CASCADE;
  RETURN result;
EXCEPTION WHEN datatype_mismatch THEN
  RETURN 'refused';
END $$;
SELECT query, before, after, migrated(query, before, after) FROM (VALUES
  ('SELECT a::numeric / b FROM t', 'numeric', 'int'),
  ('SELECT a::int / b::int FROM t', 'int', 'numeric'),
  ('SELECT sum(a)::numeric / count(*) FROM t', 'bigint', 'int'),
  ('SELECT b FROM t WHERE a::numeric / b > 3', 'numeric', 'int'),
  ('SELECT max(a::int) FROM t', 'int', 'text'),
  ('SELECT a FROM t ORDER BY a::int LIMIT 1', 'int', 'text'),
  ('SELECT round(a::numeric * 1.5) FROM t', 'numeric', 'float8'),
  ('SELECT a / b AS q, a % b AS r FROM t WHERE a > 1', 'int', 'bigint'),
  ('SELECT sum(a * b - 1), max(a) FROM t WHERE a IN (7, 10)', 'int', 'numeric'),
  ('SELECT a::numeric / b FROM t', 'int', 'numeric'),
  ('SELECT a, count(b) FROM t WHERE a <> b GROUP BY a ORDER BY a', 'int', 'text'),
  ('SELECT upper(a) || b FROM t', 'varchar(5)', 'text')) cases (query, before, after);

-- A cast to date may have taken the day from a time.
CREATE TABLE days (day date, at timestamp);
SELECT live('daily', 'SELECT day::date, count(*), max(at) FROM days GROUP BY 1');
SELECT livemv.suspend('days');
ALTER TABLE days ALTER day TYPE timestamp, ALTER at TYPE date;
SELECT livemv.resume('days');
ALTER TABLE days ALTER day TYPE date;
SELECT livemv.resume('days');
SELECT format_type(atttypid, -1) FROM pg_attribute WHERE attrelid = 'daily'::regclass AND attname = 'max';

-- Nor does a read change meanwhile, even after a rename. redefine says what is meant.
CREATE TABLE t (paid numeric, n numeric);
INSERT INTO t VALUES (7, 2);
SELECT live('good', 'SELECT count(*) FROM t WHERE paid::numeric / n > 3');
SELECT livemv.suspend('t');
ALTER TABLE t ALTER paid TYPE int, ALTER n TYPE int;
ALTER TABLE t RENAME n TO people;
RESET livemv.on_stale;
TABLE good;
SELECT livemv.resume('t');
SELECT livemv.redefine('good', 'SELECT count(*) FROM t WHERE paid::numeric / people > 3');
SELECT livemv.resume('t');
TABLE good;

-- A suspension that has noted no types is resumed as it is.
SELECT live('halves', 'SELECT paid / 2 AS half FROM t');
SELECT livemv.suspend('t');
SELECT regexp_replace(pg_get_viewdef('halves'), '/\*[ 0-9]*\*/ ', '') AS rule \gset
DROP MATERIALIZED VIEW halves;
SELECT rtrim(:'rule', ';') AS rule \gset
CREATE MATERIALIZED VIEW halves AS :rule WITH NO DATA;
ALTER TABLE t ALTER paid TYPE bigint;
SELECT livemv.resume('t');
REFRESH MATERIALIZED VIEW halves;
SELECT half, pg_typeof(half) FROM halves;
