-- Reads from inside functions, definitions and triggers pass the gate like any other.
\i include/routes.sql
SET client_min_messages = error;
CREATE TABLE t (k int, v int);
INSERT INTO t VALUES (1, 1);
CREATE MATERIALIZED VIEW total WITH (livemv.maintenance = deferred) AS SELECT sum(v) FROM t;
CREATE FUNCTION inlined() RETURNS SETOF bigint STABLE LANGUAGE sql AS 'TABLE public.total';
CREATE FUNCTION called() RETURNS bigint STABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN (TABLE public.total); END';

-- In a plain view, and in the definition of a live one, whichever way it is computed.
CREATE MATERIALIZED VIEW plain AS SELECT n, called() FROM inlined() n;
CREATE MATERIALIZED VIEW staged WITH (livemv.maintenance = deferred, livemv.refresh_every = '1h')
  AS SELECT max(n), called() FROM inlined() n;
CREATE MATERIALIZED VIEW whole WITH (livemv.maintenance = manual, livemv.refresh_every = '1h')
  AS SELECT n, called() FROM inlined() n;
SET livemv.parallel_refresh = on;
INSERT INTO t VALUES (2, 10);
REFRESH MATERIALIZED VIEW plain;
REFRESH MATERIALIZED VIEW staged;
REFRESH MATERIALIZED VIEW whole;
PREPARE stored AS TABLE plain UNION ALL TABLE staged UNION ALL TABLE whole;
SET livemv.on_stale = serve;
EXECUTE stored;
RESET livemv.on_stale;
INSERT INTO t VALUES (3, 100);
TABLE staged;
SELECT method FROM unnest('{plain, staged, whole}'::regclass[]) view, livemv.refresh(view, 'merge');
SELECT livemv.is_fresh('total'), livemv.verify('staged');
SET livemv.on_stale = serve;
EXECUTE stored;
RESET livemv.on_stale;

-- A definition that reads its own view gets the stored rows, as in PostgreSQL's REFRESH.
CREATE FUNCTION last_round() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN to_regclass('public.rounds') IS NULL THEN 0 END;
END $$;
CREATE MATERIALIZED VIEW rounds WITH (livemv.maintenance = deferred, livemv.refresh_every = '1h')
  AS SELECT coalesce(last_round(), 0) + 1 AS n;
CREATE OR REPLACE FUNCTION last_round() RETURNS int STABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT n FROM public.rounds); END';
TABLE rounds;

-- A maintained table's triggers, before and after its rows are written.
CREATE TABLE entries (k int);
CREATE TABLE kept (k int);
CREATE TABLE seen (at text, total bigint);
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO public.seen SELECT TG_WHEN, sum FROM public.total; RETURN NEW; END';
CREATE TRIGGER early BEFORE INSERT ON kept FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER late AFTER INSERT ON kept FOR EACH ROW EXECUTE FUNCTION look();
SELECT livemv.maintain_table('kept', 'TABLE entries');
INSERT INTO entries VALUES (1);
TABLE seen;
DROP MATERIALIZED VIEW plain, staged, whole, rounds;

-- The WHEN of an AFTER trigger sees its own row, whether its name sorts before ours or after.
SELECT livemv.enable('total', maintenance => 'immediate');
SET livemv.rewrite = force;
TRUNCATE seen;
CREATE FUNCTION note(at text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen SELECT at, sum(v) FROM t;
  INSERT INTO seen SELECT at || ', by name', sum FROM total;
  RETURN false;
END $$;
CREATE TRIGGER a AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW WHEN (note('first'))
  EXECUTE FUNCTION look();
CREATE TRIGGER z AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW WHEN (note('last'))
  EXECUTE FUNCTION look();
CREATE VIEW noted AS SELECT string_agg(DISTINCT coalesce(total::text, 'null'), ' '), count(*) FROM seen;
INSERT INTO t VALUES (4, 1000);
TABLE noted;
TRUNCATE seen;
UPDATE t SET v = 2000 WHERE k = 4;
TABLE noted;
TRUNCATE seen;
DELETE FROM t WHERE k = 4;
TABLE noted;
TRUNCATE seen;
COPY t FROM stdin;
5	5000
\.
TABLE noted;
TRUNCATE seen;
CREATE TABLE other ();
CREATE TRIGGER a AFTER TRUNCATE ON other WHEN (note('truncate')) EXECUTE FUNCTION look();
TRUNCATE other, t;
TABLE noted;

-- Outside a write, such a table's view is used.
SELECT route('SELECT sum(v) FROM t');

-- A stale view that runs on its own computes only what the reader's plain conditions ask for.
CREATE TABLE wide AS SELECT i::numeric AS k, i % 7 AS d FROM generate_series(1, 1000) i;
CREATE INDEX ON wide (k);
ANALYZE wide;
CREATE FUNCTION counting(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE MATERIALIZED VIEW fenced WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS
  SELECT k, counting(d), 6 / d AS share FROM wide WHERE d <> 0;
DELETE FROM wide WHERE k = 1;
SET track_functions = 'all';
BEGIN;
SELECT answer('SELECT * FROM fenced WHERE k IN (1, 2, 7, 9) AND share = 3');
SELECT pg_stat_get_xact_function_calls('counting'::regproc);
COMMIT;
SELECT answer('SELECT a.k, b.k FROM fenced a JOIN fenced b ON b.k = a.k + 1 WHERE a.k = 2');
SELECT answer('SELECT n, k FROM (VALUES (1), (2)) v (n) LEFT JOIN fenced ON k = n WHERE k IS NULL');
