-- Which definitions can be live, and what they depend on.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET client_min_messages = error;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE stamp AS (at timestamptz, note text);
CREATE DOMAIN past AS date CHECK (VALUE <= current_date);
CREATE TABLE t (i int, s text, n numeric, f float8, d date, ts timestamp, tz timestamptz,
                span interval, bytes bytea, cash money, m mood, st stamp, doc jsonb, clock time);
CREATE SEQUENCE counter;
CREATE FUNCTION fixed(x int) RETURNS int IMMUTABLE RETURN x;
CREATE FUNCTION steady(x int) RETURNS int STABLE RETURN x;
CREATE FUNCTION fickle(x int) RETURNS int VOLATILE RETURN x * random();
CREATE FUNCTION dated(x int, at timestamptz DEFAULT now()) RETURNS int IMMUTABLE RETURN x;
CREATE FUNCTION fickle_step(a int, b int) RETURNS int VOLATILE RETURN a + b * random();
CREATE AGGREGATE fickle_sum(int) (SFUNC = fickle_step, STYPE = int);
CREATE OPERATOR ### (FUNCTION = fickle_step, LEFTARG = int, RIGHTARG = int);

CREATE FUNCTION verdict(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v AS ' || query || ' WITH NO DATA';
  SELECT coalesce('refused: ' || refusal, 'unstable: ' || unstable, array_to_string(settings, ' '))
    INTO result FROM livemv.explain_definition('v');
  DROP MATERIALIZED VIEW v;
  RETURN result;
END $$;

\pset format unaligned
\pset tuples_only on
\pset fieldsep '  =>  '

-- These read no setting.
SELECT e, verdict(format('SELECT %s FROM t', e)) FROM unnest(ARRAY[
  'fixed(i)', 'concat(i, s, n)', 'i || s', 'jsonb_build_object(s, i, ''day'', d)', 'to_json(ts)',
  'extract(epoch FROM tz)', 'date_trunc(''day'', ts)', 'tz AT TIME ZONE ''Europe/Paris''',
  'date_trunc(''day'', tz, ''UTC'')', 'to_char(n, ''999.99'')', 'to_char(ts, ''YYYY'')',
  'format(''%s is %L'', i, s)', 'm::text', 'array_to_string(ARRAY[i], s)', 's::int', 'tableoid AS o',
  'jsonb_agg(ROW(i, d))', 'dated(i, tz)', 'convert_to(s, ''UTF8'')', 'age(ts, ts)']) e
WHERE verdict(format('SELECT %s FROM t', e)) <> '';

-- These do.
SELECT e, verdict(format('SELECT %s FROM t', e)) FROM unnest(ARRAY[
  'date_trunc(''day'', tz)', 'tz::date', 'tz + span', 'd < tz', 'extract(hour FROM tz)',
  'tz AT TIME ZONE s', 'd::text', 'tz::text', 'f::text', 'span || s', 'concat(bytes, cash)',
  'textin(float8out(f))', 'ARRAY[d]::text[]', 'st::text', 'to_jsonb(st)', 'daterange(d, d)::text',
  'to_json(daterange(d, d))', 'jsonb_object_agg(s, f)', 's::date', 's::timestamptz', 's::int[]',
  'to_char(tz, ''TMDay'')', 'to_char(n, ''9G999D99'')', 'to_char(n, s)', 'n::money',
  'to_tsvector(s)', 'format(''%I'', s)', 'xmlelement(NAME a, bytes)', 's::xml',
  '(jsonb_populate_record(st, doc)).note',
  'count(*) OVER (ORDER BY tz RANGE ''1 day'' PRECEDING)', 'age(tz, tz)']) e;
SELECT verdict('SELECT to_json(r) FROM t LEFT JOIN (SELECT i, span FROM t) r USING (i)');
SELECT verdict('SELECT r.x FROM t, jsonb_to_record(doc) r (x date)');

-- From 16 on these take a zone, which may be an abbreviation.
SELECT e FROM unnest(ARRAY[
  'date_add(tz, span, s)', 'date_subtract(tz, span, s)', 'generate_series(tz, tz, span, s)']) e
WHERE CASE WHEN current_setting('server_version_num')::int >= 160000
      THEN verdict(format('SELECT %s FROM t', e)) <> 'TimeZone timezone_abbreviations' END;

-- These can change with no write, or are refused.
SELECT e, verdict(format('SELECT %s FROM t', e)) FROM unnest(ARRAY[
  'now()', 'current_date', 'age(ts)', '''today''::text::date', 'clock::timetz', 'd::past',
  'dated(i)', 'steady(i)', 'i::regclass::text', 'pg_column_size(s)', 'xmin::text AS x',
  'random()', 'clock_timestamp()', 'nextval(''counter'')', 'fickle(i)', 'i ### i', 'fickle_sum(i)',
  '(SELECT 1 WHERE random() < 1)', 'current_user', 'session_user', 'current_schema',
  'current_setting(s)', 'pg_backend_pid()', 'has_table_privilege(s, ''select'')', 'age(tz)']) e;
SELECT q, verdict(q) FROM unnest(ARRAY[
  'SELECT i FROM t TABLESAMPLE SYSTEM (1) REPEATABLE (1)', 'SELECT i FROM t FOR SHARE',
  'SELECT relname FROM pg_class', 'SELECT last_value FROM counter',
  'SELECT i FROM (SELECT i, random() FROM t) r',
  'SELECT i FROM (SELECT i, now() AS unread FROM t) r']) q;

-- enable obeys.
CREATE MATERIALIZED VIEW by_chance AS SELECT i, random() FROM t;
SELECT livemv.enable('by_chance');
CREATE MATERIALIZED VIEW by_clock AS SELECT now() - tz AS age FROM t;
SELECT livemv.enable('by_clock');
DROP MATERIALIZED VIEW by_chance, by_clock;

-- Cycles and limits.
CREATE VIEW ring AS SELECT i FROM t;
CREATE MATERIALIZED VIEW on_ring AS SELECT i FROM ring;
CREATE OR REPLACE VIEW ring AS SELECT i FROM ring;
SELECT refusal FROM livemv.explain_definition('on_ring');
DROP VIEW ring CASCADE;
CREATE VIEW twice_0 AS SELECT i FROM t;
CREATE MATERIALIZED VIEW on_twice AS SELECT i FROM twice_0;
CREATE VIEW twice_12 AS SELECT i FROM t;
DO $$ BEGIN
  FOR n IN REVERSE 11..0 LOOP
    EXECUTE format('CREATE OR REPLACE VIEW twice_%s AS TABLE twice_%s UNION ALL TABLE twice_%2$s',
                   n, n + 1);
  END LOOP;
END $$;
SELECT refusal FROM livemv.explain_definition('on_twice');
DROP VIEW twice_12 CASCADE;
SELECT verdict(repeat('SELECT i FROM (', 64) || 'SELECT i FROM t' || repeat(') r', 64));

-- The columns that are read.
CREATE TABLE part (k int, x int, y int) PARTITION BY LIST (k);
CREATE TABLE part_1 PARTITION OF part FOR VALUES IN (1);
CREATE VIEW wide AS SELECT i, s, n + 1 AS n, f FROM t WHERE d IS NULL;
CREATE MATERIALIZED VIEW narrow AS
  WITH unused AS (SELECT y FROM part)
  SELECT w.n FROM wide w JOIN part ON k = i WHERE EXISTS (SELECT * FROM ONLY t WHERE t.i = x);
SELECT unnest(reads) FROM livemv.explain_definition('narrow');

-- Policies and rights count for the role that reads each table.
CREATE ROLE regress_definitions_owner;
CREATE TABLE secret (x int, y int);
CREATE VIEW as_definer AS SELECT x FROM secret;
CREATE VIEW as_invoker WITH (security_invoker) AS SELECT x FROM secret;
GRANT SELECT ON as_definer, as_invoker TO regress_definitions_owner;
CREATE MATERIALIZED VIEW direct AS SELECT x FROM secret;
CREATE MATERIALIZED VIEW definer AS SELECT x FROM as_definer;
CREATE MATERIALIZED VIEW invoker AS SELECT x FROM as_invoker;
ALTER MATERIALIZED VIEW direct OWNER TO regress_definitions_owner;
ALTER MATERIALIZED VIEW definer OWNER TO regress_definitions_owner;
ALTER MATERIALIZED VIEW invoker OWNER TO regress_definitions_owner;
PREPARE obstacles AS SELECT v, coalesce(refusal, 'accepted')
  FROM unnest('{direct, definer, invoker}'::regclass[]) v, livemv.explain_definition(v);
EXECUTE obstacles;
GRANT SELECT (x) ON secret TO regress_definitions_owner;
EXECUTE obstacles;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
EXECUTE obstacles;
ALTER TABLE secret OWNER TO regress_definitions_owner;
EXECUTE obstacles;
ALTER TABLE secret FORCE ROW LEVEL SECURITY;
EXECUTE obstacles;
DROP OWNED BY regress_definitions_owner CASCADE;
DROP ROLE regress_definitions_owner;

-- The fingerprint changes with whatever may change the result, and with nothing else.
CREATE TYPE size AS ENUM ('small');
CREATE TABLE whole (a int, z size);
CREATE FUNCTION innermost(x int) RETURNS int IMMUTABLE RETURN x;
CREATE FUNCTION middle(x int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN Innermost(x); END';
CREATE FUNCTION outermost(x int) RETURNS int IMMUTABLE RETURN middle(x);
CREATE MATERIALIZED VIEW watched AS
  SELECT outermost(i), (SELECT max(x) FROM part), (SELECT to_jsonb(w) FROM whole w),
         (SELECT max(m) FROM t) AS m
  FROM wide;
CREATE FUNCTION changes(ddl text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  before bigint := (SELECT fingerprint FROM livemv.explain_definition('watched'));
BEGIN
  EXECUTE ddl;
  RETURN before <> (SELECT fingerprint FROM livemv.explain_definition('watched'));
END $$;
SELECT ddl, changes(ddl) FROM unnest(ARRAY[
  'ALTER TABLE part RENAME x TO renamed',
  'ALTER TABLE part_1 RENAME TO first_part',
  'ALTER TABLE t ADD unread int',
  'CREATE INDEX ON t (i)',
  'ANALYZE t',
  'CLUSTER t USING t_i_idx',
  'ALTER FUNCTION outermost RENAME TO outside',
  'ALTER FUNCTION innermost COST 5',
  'ALTER TYPE mood RENAME VALUE ''sad'' TO ''blue''',
  'CREATE OR REPLACE VIEW wide AS SELECT i, s, n + 2 AS n, f FROM t WHERE d  IS  NULL',
  'CREATE OR REPLACE VIEW wide AS SELECT i, s, n + 2 AS n, f FROM t WHERE d IS NOT NULL',
  'CREATE TABLE part_2 PARTITION OF part FOR VALUES IN (2)',
  'ALTER TABLE part DETACH PARTITION part_2',
  'CREATE TABLE child () INHERITS (t)',
  'ALTER TABLE child SET UNLOGGED',
  'CREATE OR REPLACE FUNCTION innermost(x int) RETURNS int IMMUTABLE RETURN x + 1',
  'ALTER FUNCTION middle STRICT',
  'ALTER TYPE size RENAME VALUE ''small'' TO ''little''',
  'ALTER TABLE whole RENAME a TO b',
  'ALTER TABLE whole ADD c int']) ddl;
