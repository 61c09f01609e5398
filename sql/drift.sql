-- What only shows as a definition runs: text that means 'now', and a table that a function reads.
SET client_min_messages = error;
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET livemv.rewrite = force;
CREATE TABLE t (s text);
INSERT INTO t VALUES ('2020-01-01 10:00');
CREATE TYPE event AS (at timestamptz, note text);
CREATE DOMAIN moment AS timestamp;
CREATE FUNCTION inlined(s text) RETURNS date IMMUTABLE RETURN s::date;
CREATE FUNCTION forgiving(s text) RETURNS timestamp IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN s; EXCEPTION WHEN OTHERS THEN RETURN NULL; END';

CREATE FUNCTION with_zones(s text) RETURNS timestamp IMMUTABLE LANGUAGE plpgsql
  SET timezone_abbreviations = 'India' AS 'BEGIN RETURN s; END';
CREATE FUNCTION passed_on(s text) RETURNS text IMMUTABLE LANGUAGE plpgsql
  SET timezone_abbreviations = 'Default' AS 'BEGIN RETURN s; END';
CREATE TABLE cases AS SELECT 'v' || n AS name, format('SELECT (%s)::text AS x FROM t', e) AS query
FROM unnest(ARRAY[
  's::timestamp', 's::timestamptz', 's::date', 's::moment', 'ARRAY[s]::date[]',
  'format(''{"%s"}'', s)::timestamp[]', 'format(''["%s",)'', s)::tsrange',
  'format(''("%s",x)'', s)::event', 'jsonb_populate_record(NULL::event, jsonb_build_object(''at'', s))',
  'SELECT at FROM json_to_record(json_build_object(''at'', s, ''note'', ''now'')) r (at timestamp, note text)',
  'reverse(upper(reverse(s)))::timestamp', 'inlined(s)', 'forgiving(s)',
  'with_zones(s)', 'passed_on(s)::timestamp']) WITH ORDINALITY c (e, n);
\set ECHO none
SELECT format('CREATE MATERIALIZED VIEW %s WITH (livemv.maintenance = immediate) AS %s', name, query)
FROM cases \gexec
\set ECHO all

-- Whether the view, by name and in a rewrite, gives what the sources do.
CREATE FUNCTION is_right(name text, query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  rows text := 'SELECT array_agg(x ORDER BY x)::text FROM (%s) q';
  named text;
  rewritten text;
  truth text;
BEGIN
  EXECUTE format(rows, 'TABLE ' || name) INTO named;
  EXECUTE format(rows, query) INTO rewritten;
  SET LOCAL livemv.rewrite = off;
  EXECUTE format(rows, query) INTO truth;
  SET LOCAL livemv.rewrite = force;
  RETURN named = truth AND rewritten = truth;
END $$;
CREATE VIEW tally AS
  SELECT count(*) FILTER (WHERE is_right(name, query)) AS right, count(*) FILTER (WHERE fresh) AS fresh,
         count(last_error) AS failed, string_agg(DISTINCT stale_reason, ', ') AS reason
  FROM cases JOIN livemv.status ON view::text = name;
\pset format unaligned
\pset tuples_only on

INSERT INTO t VALUES ('2021-02-03 04:05 EST'), ('2021-02-03 04:05 MSK');
TABLE tally;
INSERT INTO t VALUES ('now');
TABLE tally;
INSERT INTO t VALUES ('2022-01-01');
TABLE tally;
REFRESH MATERIALIZED VIEW v1;
REFRESH MATERIALIZED VIEW CONCURRENTLY v2;
SELECT method FROM livemv.refresh('v3');
TABLE tally;
UPDATE t SET s = 'Tomorrow 10:00' WHERE s = 'now';
TABLE tally;
DELETE FROM t WHERE s LIKE 'T%';
TABLE tally;
-- The session's own input is as it was.
SELECT 'now'::text::timestamptz = now(), 'yesterday'::text::date = current_date - 1;

-- Text that is no time at all is still an error.
INSERT INTO t VALUES ('never');
REFRESH MATERIALIZED VIEW v1;
TRUNCATE t, cases;
DROP TABLE t CASCADE;

-- At enable, in each mode, downstream, and in a table with a constraint.
CREATE TABLE t AS SELECT 'now' AS s;
CREATE TABLE kept (x time PRIMARY KEY);
SELECT livemv.maintain_table('kept', 'SELECT s::time AS x FROM t');
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS SELECT s::time AS x FROM t;
CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual, livemv.on_stale = compute)
  AS SELECT s::time AS x FROM t;
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS TABLE logged;
INSERT INTO cases SELECT unnest('{kept, logged, marked, above}'::text[]), 'SELECT s::time AS x FROM t';
TABLE tally;
UPDATE t SET s = '10:00';
SELECT count(livemv.refresh(name::regclass)) FROM cases;
TABLE tally;
INSERT INTO t VALUES ('now');
SELECT count(livemv.refresh(name::regclass)) FROM cases;
TABLE tally;
TRUNCATE cases;
DROP TABLE t, kept CASCADE;

-- A function in C that reads a table, for some arguments or when it is folded into a constant.
CREATE TABLE t AS SELECT 'SELECT 1' AS s;
CREATE TABLE rate AS SELECT 1 AS r;
CREATE FUNCTION run(text, bool = false, bool = true, text = '') RETURNS xml
  IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'livemv_test', 'hidden_query';
CREATE FUNCTION wrapped(s text) RETURNS text IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RETURN s || public.run('TABLE public.rate')::text; END $$;
INSERT INTO cases VALUES ('sometimes', 'SELECT run(s)::text AS x FROM t'),
                         ('folded', $$SELECT s || run('TABLE rate')::text AS x FROM t$$);
SELECT format('CREATE MATERIALIZED VIEW %s WITH (livemv.maintenance = immediate) AS %s', name, query)
FROM cases \gexec
CREATE MATERIALIZED VIEW cached AS SELECT wrapped(s) FROM t;
SELECT livemv.enable('cached');
SELECT livemv.is_fresh('cached');
UPDATE rate SET r = 2;
TABLE tally;
INSERT INTO t VALUES ('TABLE rate');
UPDATE rate SET r = 3;
TABLE tally;
UPDATE t SET s = 'SELECT count(*) FROM t' WHERE s = 'TABLE rate';
INSERT INTO t VALUES ('SELECT 2');
TABLE tally;
TRUNCATE cases;
DROP TABLE t CASCADE;

-- Parallel workers keep watch too.
CREATE TABLE t AS SELECT 'SELECT 1' AS query, '2020-01-01' AS s;
CREATE MATERIALIZED VIEW reading WITH (livemv.maintenance = manual) AS SELECT run(query)::text FROM t;
CREATE MATERIALIZED VIEW parsing WITH (livemv.maintenance = manual) AS SELECT s::date FROM t;
SET parallel_leader_participation = off;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
PREPARE refreshed AS SELECT v, workers > 0 FROM unnest('{reading, parsing}'::regclass[]) v,
                                                livemv.refresh(v, 'swap');
EXECUTE refreshed;
SELECT view, stale_reason FROM livemv.status ORDER BY 1;
INSERT INTO t VALUES ('TABLE rate', 'today');
EXECUTE refreshed;
SELECT view, stale_reason FROM livemv.status ORDER BY 1;
SELECT count(*) FROM parsing WHERE s >= current_date - 1;

-- A reader does not add pending changes that drift.
RESET ALL;
SET livemv.rewrite = force;
CREATE TABLE asked (s text);
CREATE MATERIALIZED VIEW waiting WITH (livemv.maintenance = deferred) AS SELECT s::date AS day FROM asked;
CREATE FUNCTION route() RETURNS SETOF text LANGUAGE plpgsql
  AS 'BEGIN RETURN QUERY EXECUTE ''EXPLAIN (ANALYZE, COSTS OFF) TABLE waiting''; END';
INSERT INTO asked VALUES ('2020-01-01');
SELECT trim(line) FROM route() line WHERE line LIKE '%Live View%';
INSERT INTO asked VALUES ('today');
SELECT trim(line) FROM route() line WHERE line LIKE '%Live View%';
