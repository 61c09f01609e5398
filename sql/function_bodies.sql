-- An IMMUTABLE function is judged by its body.
SET client_min_messages = error;
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE t (i int, s text, d date, tz timestamptz);
CREATE TABLE rate AS SELECT 1 AS r;
CREATE SEQUENCE counter;
CREATE FUNCTION rated(x int) RETURNS int IMMUTABLE SECURITY DEFINER
  BEGIN ATOMIC SELECT x * r FROM rate; END;
CREATE FUNCTION rated(a int, b int) RETURNS int IMMUTABLE RETURN a + rated(b);
CREATE FUNCTION unlabelled(x int) RETURNS int LANGUAGE sql AS 'SELECT x + 1';
CREATE FUNCTION stamped(at timestamptz DEFAULT now()) RETURNS int IMMUTABLE RETURN 1;
CREATE AGGREGATE rated_sum(int) (SFUNC = rated, STYPE = int);
CREATE OPERATOR ### (FUNCTION = rated, LEFTARG = int, RIGHTARG = int);
CREATE DOMAIN small AS int CHECK (VALUE < rated(10));
CREATE TYPE boxed AS (n int);
CREATE FUNCTION box_of(x int) RETURNS boxed IMMUTABLE RETURN ROW(rated(x))::boxed;
CREATE CAST (int AS boxed) WITH FUNCTION box_of;

CREATE FUNCTION verdict(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW v AS SELECT %s FROM t WITH NO DATA', expression);
  SELECT coalesce('refused: ' || refusal, unstable, trim('live ' || array_to_string(settings, ' ')))
    INTO result FROM livemv.explain_definition('v');
  DROP MATERIALIZED VIEW v;
  RETURN result;
END $$;
-- Of a function of x, and of `more` if that is given. The rest is its CREATE FUNCTION's.
CREATE FUNCTION verdict_on(rest text, more text = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('CREATE FUNCTION f(x int%s) RETURNS int IMMUTABLE %s',
                 ', ' || more || ' t.' || more || '%TYPE', rest);
  result := verdict(format('f(i%s)', ', ' || more));
  DROP FUNCTION f;
  RETURN result;
END $$;
CREATE FUNCTION in_sql(body text) RETURNS text RETURN 'LANGUAGE sql AS ' || quote_literal(body);
CREATE FUNCTION in_plpgsql(body text) RETURNS text RETURN 'LANGUAGE plpgsql AS ' ||
  quote_literal('DECLARE n int; raise int; BEGIN ' || body || '; RETURN n; END');

\pset format unaligned
\pset tuples_only on
\pset fieldsep '  =>  '

-- However it is reached.
SELECT e, verdict(e) FROM unnest(ARRAY[
  'rated(i)', 'rated(1)', 'i ### i', 'rated_sum(i)', 'i::small', 'i::boxed']) e;

-- Parsed bodies.
SELECT e, verdict_on('RETURN ' || e) FROM unnest(ARRAY[
  '(SELECT max(i) FROM t)', 'extract(year FROM now())', 'length(current_user)',
  'current_setting(''work_mem'')::int', 'random() * x', 'nextval(''counter'')', 'stamped()',
  'unlabelled(x)', '(SELECT sum(g) FROM generate_series(1, x) g)',
  'extract(hour FROM to_timestamp(x))']) e;

-- These bodies are pure.
SELECT b, verdict_on(in_sql(b)) FROM unnest(ARRAY[
  'SELECT extract(year FROM make_date(x, 1, 1))', 'SELECT length(substring(x::text FROM x FOR x))',
  'SELECT length(trim(BOTH ''0'' FROM x::text))', 'SELECT (1 IS DISTINCT FROM x)::int',
  'SELECT (1 IS NOT DISTINCT FROM x)::int', 'WITH rate AS (SELECT x AS r) SELECT r FROM rate',
  'WITH a AS (SELECT x), b (y) AS MATERIALIZED (TABLE a) SELECT y FROM a, b ORDER BY x, y',
  'WITH RECURSIVE c (n) AS (VALUES (1) UNION SELECT n + 1 FROM c WHERE n < x) SELECT max(n) FROM c',
  'SELECT u FROM pg_catalog.unnest(ARRAY[x, x]) WITH ORDINALITY a (u, o), LATERAL (SELECT u, x) b (p, q)',
  'SELECT a FROM (VALUES (x), (x)) v (a) JOIN generate_series(1, x) g ON g IN (a, x)',
  'SELECT a FROM ROWS FROM (unnest(ARRAY[x]), generate_series(1, x)) r (a, b)',
  'SELECT length(''now() FROM rate'') /* FROM rate */', 'SELECT 1 AS user', 'SELECT unlabelled(x)',
  'SELECT x FROM pg_sleep(0)']) b
WHERE verdict_on(in_sql(b)) <> 'live';
SELECT b, verdict_on(in_plpgsql(b)) FROM unnest(ARRAY[
  'FOR n IN SELECT g FROM generate_series(1, x) g LOOP raise := greatest(n, x); END LOOP',
  'SELECT u, u FROM unnest(ARRAY[x]) u INTO n, raise', 'n := x; n := f(n - 1)',
  'IF n IS DISTINCT FROM x THEN n := 1; END IF', 'RAISE DEBUG ''%'', clock_timestamp()',
  'IF current_user = ''x'' THEN RAISE LOG ''no''; ELSIF random() < 1 THEN PERFORM nextval(''counter''); END IF']) b
WHERE verdict_on(in_plpgsql(b)) <> 'live';

-- These are not.
SELECT b, verdict_on(in_sql(b)) FROM unnest(ARRAY[
  'SELECT r FROM rate', 'TABLE rate', 'SELECT r FROM unnest(ARRAY[x]) u, ONLY public."rate"',
  'SELECT r FROM (SELECT x) s JOIN rate ON true', 'SELECT r FROM (rate CROSS JOIN unnest(ARRAY[x]))',
  'SELECT r FROM (SELECT x) a JOIN (SELECT x) b USING (x), rate',
  'WITH rate AS (SELECT r FROM rate) SELECT r FROM rate',
  'SELECT (WITH rate AS (SELECT 1 AS r) TABLE rate) + (TABLE rate)',
  'SELECT extract(year FROM (SELECT max(d) FROM t))', 'SELECT public.rated(x)', 'SELECT x ### x',
  'SELECT rated_sum(x)', 'SELECT x::small', 'SELECT (x::boxed).n', 'SELECT stamped()',
  'SELECT current_date - make_date(x, 1, 1)', 'SELECT ''today''::date - make_date(x, 1, 1)',
  'SELECT extract(year FROM age(make_date(x, 1, 1)))', 'SELECT length(session_user)',
  'SELECT current_setting(''work_mem'')::int', 'SELECT random() * x']) b;
SELECT b, verdict_on(in_plpgsql(b)) FROM unnest(ARRAY[
  'IF x > 5 THEN SELECT r INTO n FROM rate; END IF', 'n := r FROM rate',
  'PERFORM FROM rate; n := FOUND::int', 'EXECUTE ''SELECT 1'' INTO n',
  'IF current_user = ''x'' THEN RAISE NOTICE ''x''; ELSE n := 1; END IF',
  'raise := random()', 'IF current_user <> ''x'' THEN RAISE ''denied''; END IF', 'ASSERT current_user = ''x''']) b;

-- Another name for a built-in function is judged as that one.
CREATE FUNCTION fixed_now() RETURNS timestamptz IMMUTABLE LANGUAGE internal AS 'now';
CREATE FUNCTION fixed_concat(text, VARIADIC text[]) RETURNS text IMMUTABLE LANGUAGE internal AS 'text_concat_ws';
SELECT e, verdict(e) FROM unnest(ARRAY['fixed_now()', 'fixed_concat(s, s, s)']) e;

-- The settings that a body reads are pinned, unless the function sets them.
SELECT b, verdict_on(in_sql(b) || c, a) FROM (VALUES
  ('SELECT extract(hour FROM tz)', 'tz', ''), ('SELECT extract(hour FROM tz)', 'tz', ' SET TimeZone = UTC'),
  ('SELECT extract(day FROM s::date)', 's', ''), ('SELECT extract(day FROM d)', 'd', ''),
  ('SELECT length(to_tsvector(s))', 's', '')) v (b, a, c);

-- A value may get its type from a call, an operator or a conversion that the text does not show.
SELECT b, verdict_on(in_sql(b), a) FROM (VALUES
  ('SELECT extract(day FROM d::timestamp AT TIME ZONE ''UTC'')', 'd'),
  ('SELECT extract(hour FROM (tz AT TIME ZONE ''UTC'')::time)', 'tz'),
  ('SELECT extract(hour FROM make_time(x, 0, 0) AT TIME ZONE ''UTC'')', 'd'),
  ('SELECT extract(epoch FROM date_trunc(''month'', d))', 'd'),
  ('SELECT count(*) FROM generate_series(d, d + x, ''1 hour'')', 'd'),
  ('SELECT length(sqrt(x)::text)', 's'), ('SELECT length((x ^ x)::text)', 's'),
  ('SELECT length(abs(x)::text || round(x / 3.0, 2))', 's'), ('SELECT greatest(d, d + x) - d', 'd'),
  ('SELECT length(x::regclass::text)', 's'), ('SELECT length((s).current_setting)', 's'),
  ('SELECT (x).rated', 's'), ('SELECT least(d, ''today'') - d', 'd'),
  ('SELECT (s = ''today'')::int', 's')) v (b, a);
SELECT verdict_on(in_sql($$SELECT length(CASE WHEN d > d THEN 'due today' ELSE 'now'::text END)$$), 'd');

-- A name means only what the function's search_path, or else the view's, and its arguments allow.
CREATE SCHEMA one;
CREATE SCHEMA two;
CREATE FUNCTION one.fee(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION one.fee(x int, y int) RETURNS int STABLE LANGUAGE sql AS 'SELECT r FROM public.rate';
CREATE FUNCTION two.fee(x int) RETURNS int STABLE LANGUAGE sql AS 'SELECT r FROM public.rate';
SET check_function_bodies = off;
CREATE FUNCTION charged(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT fee(x)';
SELECT b, p, verdict_on(in_sql(b) || ' SET search_path = ' || p) FROM (VALUES
  ('SELECT fee(x)', 'one'), ('SELECT fee(x)', 'two'), ('SELECT fee(x, x)', 'one'),
  ('SELECT two.fee(x)', 'one'), ('SELECT public.charged(x)', 'one'),
  ('SELECT public.charged(x)', 'two'), ('SELECT ''open', 'one')) v (b, p);
CREATE TABLE entries (amount int);
CREATE TABLE balance (total bigint CHECK (total >= 0));
SET search_path = one, public;
SELECT livemv.maintain_table('balance', 'SELECT sum(charged(amount)) FROM entries');
SET search_path = two, public;
CREATE FUNCTION two.fee() RETURNS int LANGUAGE sql AS $$SELECT 'open$$;
CREATE FUNCTION one.fee() RETURNS int LANGUAGE sql AS $$SELECT 'open$$;
SELECT livemv.is_fresh('balance');
INSERT INTO entries VALUES (5);
\set VERBOSITY terse
INSERT INTO entries VALUES (-8);
-- A namesake that may be meant makes the table stale, and its constraint still holds.
CREATE FUNCTION one.fee(text) RETURNS int LANGUAGE sql AS $$SELECT 'open$$;
INSERT INTO entries VALUES (-8);
DROP FUNCTION one.fee(text);
CREATE FUNCTION one.fee(timestamptz) RETURNS int LANGUAGE sql AS 'SELECT 1';
INSERT INTO entries VALUES (-8);
INSERT INTO entries VALUES (1);
-- One that needs a setting which nobody has pinned stops the writes.
CREATE SCHEMA three;
CREATE FUNCTION three.fee(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT length(sqrt(x)::text) * 0 + x';
ALTER SCHEMA one RENAME TO old;
ALTER SCHEMA three RENAME TO one;
INSERT INTO entries VALUES (-8);
SELECT count(*) FROM livemv.refresh('balance');
INSERT INTO entries VALUES (1);
\set VERBOSITY default
TABLE balance;
RESET search_path;
RESET check_function_bodies;
DROP TABLE balance;

-- Such a view needs a schedule, and is right without waiting for it.
INSERT INTO t VALUES (3);
CREATE MATERIALIZED VIEW converted AS SELECT sum(rated(i)) FROM t;
SELECT livemv.enable('converted');
SELECT livemv.enable('converted', 'immediate', refresh_every => '1 day');
UPDATE rate SET r = 2;
SET livemv.rewrite = force;
SELECT sum(rated(i)), (TABLE converted), livemv.is_fresh('converted') FROM t;

-- A view follows a function that begins to read a table, and a type that a body names.
CREATE TYPE pair AS (a int, b int);
CREATE FUNCTION shown(x int) RETURNS text IMMUTABLE LANGUAGE plpgsql
  AS 'DECLARE p public.pair; BEGIN p.a := x; RETURN to_json(p); END';
CREATE MATERIALIZED VIEW showing WITH (livemv.maintenance = immediate) AS SELECT shown(i) FROM t;
ALTER TYPE pair RENAME ATTRIBUTE b TO c;
SELECT *, livemv.is_fresh('showing') FROM showing;
CREATE OR REPLACE FUNCTION shown(x int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT x * r FROM rate';
UPDATE rate SET r = 3;
SELECT *, livemv.is_fresh('showing') FROM showing;
REFRESH MATERIALIZED VIEW showing;

-- A function that this connection has compiled follows the column that lends it a type.
CREATE TABLE lender (x numeric(10, 1));
CREATE FUNCTION seventh(x int) RETURNS numeric IMMUTABLE LANGUAGE plpgsql
  AS 'DECLARE r public.lender.x%TYPE; BEGIN r := x / 7.0; RETURN r; END';
CREATE MATERIALIZED VIEW borrowing WITH (livemv.maintenance = immediate) AS SELECT seventh(i) FROM t;
TABLE borrowing;
ALTER TABLE lender ALTER x TYPE numeric(10, 3);
SELECT *, livemv.is_fresh('borrowing') FROM borrowing;

-- JSON paths. A time of day is compared with one that has a zone by the zone's offset today.
SELECT p, verdict(format('jsonb_path_exists_tz(s::jsonb, %s)', p)) FROM unnest(ARRAY[
  $$'$.at.datetime() < "2025-03-01".datetime()'$$, $$'$.a.datetime("YYYY") < $.b.datetime()'$$,
  $$'$.a.datetime() < $.b.datetime()'$$, $$'$.a.datetime("HH24") < "10:00+02".datetime()'$$,
  's::jsonpath']) p;
SELECT e FROM (VALUES
  ($$jsonb_path_query_first_tz(s::jsonb, '$.time_tz()')$$, '%reads the clock'),
  ($$JSON_VALUE(s::jsonb, '$.time_tz()')$$, '%reads the clock'),
  ($$JSON_EXISTS(s::jsonb, '$ ? (@.time() < $a)' PASSING timetz '10:00+02' AS a)$$, '%reads the clock'),
  ($$(SELECT a FROM JSON_TABLE(s::jsonb, '$' COLUMNS (a text PATH '$.time_tz()')))$$, '%reads the clock'),
  ($$jsonb_path_query_first(s::jsonb, '$.time_tz()')$$, 'live TimeZone'),
  ($$s::jsonb @? '$.time_tz()'$$, 'live TimeZone'),
  ($$s::jsonb @? '$.time_tz'$$, 'live')) v (e, wanted)
WHERE CASE WHEN current_setting('server_version_num')::int >= 170000 THEN verdict(e) NOT LIKE wanted END;
