-- livemv.advise: its SQL is run, and the queries must then read those views and keep their answers.
SET client_min_messages = warning;
SET TimeZone = 'UTC';
SET jit = off;
\pset format unaligned
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec

CREATE TABLE depots (id int PRIMARY KEY, gone int, region text NOT NULL, name varchar(20) NOT NULL);
ALTER TABLE depots DROP gone;
CREATE TABLE couriers (id int PRIMARY KEY, vehicle text NOT NULL);
CREATE TABLE parcels (id int PRIMARY KEY, depot int NOT NULL REFERENCES depots,
  courier int REFERENCES couriers, state text NOT NULL, fee numeric(8,2) NOT NULL, items int NOT NULL,
  kilos float8, sent_at timestamptz NOT NULL, extra jsonb);
INSERT INTO depots SELECT i, (ARRAY['north', 'south'])[1 + i % 2], 'depot ' || i
FROM generate_series(1, 4) i;
INSERT INTO couriers SELECT i, (ARRAY['bike', 'van', 'truck'])[1 + i % 3] FROM generate_series(1, 11) i;
INSERT INTO parcels
SELECT i, 1 + i % 4, nullif(i % 11, 0), (ARRAY['sent', 'lost', 'done'])[1 + i % 3], i % 997 / 4.0,
       i % 7, i % 50 / 2.0, timestamptz '2024-01-01' + i * interval '7 min',
       jsonb_build_object('size', (ARRAY['s', 'm'])[1 + i % 2], 'n', i)
FROM generate_series(1, 12000) i;
CREATE INDEX ON parcels (sent_at);
ANALYZE depots, couriers, parcels;

CREATE FUNCTION pg_temp.answer(query text, rewrite text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  PERFORM set_config('livemv.rewrite', rewrite, true);
  EXECUTE format('SELECT array_agg(r::text ORDER BY r::text) FROM (%s) r', query) INTO result;
  RETURN result;
END $$;

-- Follows the advice, checks each query, and undoes it all.
CREATE FUNCTION pg_temp.follow(VARIADIC queries text[])
RETURNS TABLE (view text, query int, used boolean, same boolean, size_is_close boolean)
LANGUAGE plpgsql AS $$
DECLARE
  advice record;
  stored bigint;
  text text;
BEGIN
  FOR advice IN SELECT * FROM livemv.advise(queries) LOOP
    IF advice.sql IS NULL THEN
      RAISE WARNING '%: %', array_position(queries, advice.answers[1]), advice.reason;
      CONTINUE;
    END IF;
    EXECUTE advice.sql;
    EXECUTE 'SELECT count(*) FROM ' || advice.view INTO stored;
    FOREACH text IN ARRAY advice.answers LOOP
      RETURN QUERY SELECT advice.view, array_position(queries, text),
        EXISTS (SELECT FROM livemv.explain_rewrite(text) e WHERE e.used),
        pg_temp.answer(text, 'off') = pg_temp.answer(text, 'on'),
        advice.estimated_rows BETWEEN stored / 3.0 AND stored * 3.0;
    END LOOP;
    EXECUTE 'DROP MATERIALIZED VIEW ' || advice.view;
  END LOOP;
END $$;

-- Constants become keys, similar queries merge, and nothing is created.
SELECT count(*) AS relations FROM pg_class \gset
BEGIN READ ONLY;
SELECT sql, cardinality(answers), saving > 0.5 AS saves, estimated_bytes > 0 AS has_size, strategy,
       maintenance, rows_per_write, reason
FROM livemv.advise(ARRAY[
  $$SELECT sum(fee) FROM parcels WHERE state = 'lost'$$,
  $$SELECT avg(fee) FROM parcels WHERE state = 'done' AND depot = 2$$,
  $$SELECT date_trunc('month', sent_at), count(*) FROM parcels GROUP BY 1$$,
  $$SELECT max(fee) FROM parcels WHERE sent_at >= '2024-01-10'$$]);
SELECT count(*) = :relations AS nothing_new, pg_current_xact_id_if_assigned() AS xid FROM pg_class;
COMMIT;

-- A dashboard.
SELECT * FROM pg_temp.follow(
  $$SELECT state, count(*), sum(fee) FROM parcels GROUP BY state$$,
  $$SELECT date_trunc('week', sent_at), avg(fee) FROM parcels WHERE state <> 'lost' GROUP BY 1$$,
  $$SELECT sum(fee) FROM parcels WHERE sent_at BETWEEN '2024-01-03 10:00' AND '2024-02-20'$$,
  $$SELECT d.region, sum(p.fee) FROM parcels p JOIN depots d ON d.id = p.depot
    WHERE p.state IN ('sent', 'done') GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1$$,
  $$SELECT vehicle, count(*) FILTER (WHERE state = 'lost') FROM parcels p
    LEFT JOIN couriers c ON c.id = p.courier GROUP BY 1$$,
  $$SELECT depot, count(DISTINCT courier) FROM parcels GROUP BY depot$$,
  $$SELECT name, state, sum(fee * items) FROM depots, parcels WHERE depots.id = depot
    GROUP BY ROLLUP (name, state) HAVING count(*) > 5$$,
  $$SELECT extra ->> 'size', count(*) FROM parcels WHERE fee > 100 GROUP BY 1$$,
  $$WITH totals AS (SELECT courier, sum(fee) AS fees FROM parcels GROUP BY 1)
    SELECT courier, rank() OVER (ORDER BY fees) FROM totals$$,
  $$SELECT DISTINCT state FROM parcels$$) ORDER BY query;

-- A correlated subquery, a self-join, three tables, and a plain view.
CREATE VIEW done AS SELECT * FROM parcels WHERE state = 'done';
SELECT * FROM pg_temp.follow(
  $$SELECT name, (SELECT sum(fee) FROM parcels WHERE depot = d.id) FROM depots d$$);
SELECT * FROM pg_temp.follow(
  $$SELECT a.state, b.state, count(*) FROM parcels a JOIN parcels b ON b.id = a.id + 1 GROUP BY 1, 2$$);
SELECT * FROM pg_temp.follow(
  $$SELECT region, vehicle, sum(fee) FROM couriers c, depots d, done
    WHERE c.id = courier AND d.id = depot GROUP BY 1, 2$$);

-- A view that answered both would be a copy of the join.
SELECT count(sql) FROM livemv.advise(ARRAY[
  $$SELECT date_trunc('hour', sent_at), count(*) FROM parcels JOIN couriers c ON c.id = courier
    JOIN depots d ON d.id = depot GROUP BY 1$$,
  $$SELECT fee, count(*) FROM parcels JOIN couriers c ON c.id = courier
    JOIN depots d ON d.id = depot GROUP BY 1$$]);

-- Few views are not merged at a great loss: the one by state would grow to a row per parcel.
CREATE TABLE scans AS SELECT id AS parcel, step FROM parcels, generate_series(1, 2) step;
ANALYZE scans;
SELECT estimated_rows, saving > 0.9 AS saves FROM livemv.advise(ARRAY[
  $$SELECT state, count(*) FROM parcels GROUP BY 1$$,
  $$SELECT step, depot, count(*) FROM parcels JOIN scans ON parcel = id GROUP BY 1, 2$$]) ORDER BY 1;

-- Statistics take two columns to be related. The rows say otherwise, and here that a view is a copy.
CREATE TABLE grid AS SELECT i % 100 AS x, i / 100 AS y, i / 1000 AS band FROM generate_series(0, 9999) i;
ANALYZE grid;
SELECT advice, estimated_rows, reason FROM livemv.advise(ARRAY[
  'SELECT x, y, count(*) FROM grid GROUP BY 1, 2', 'SELECT y, band, count(*) FROM grid GROUP BY 1, 2']);
-- Too dear to count: between the planner's 1,000 groups and the 6,321 of unrelated columns.
SET seq_page_cost = 1000;
SELECT estimated_rows FROM livemv.advise(ARRAY['SELECT x, y, count(*) FROM grid GROUP BY 1, 2']);
RESET seq_page_cost;

-- The table's index finds one customer's rows, so a view for all customers needs an index too.
CREATE TABLE calls AS SELECT i % 200 AS customer, i / 200 % 10 AS line FROM generate_series(1, 30000) i;
CREATE INDEX ON calls (customer);
ANALYZE calls;
SELECT sql FROM livemv.advise(ARRAY['SELECT line, count(*) FROM calls WHERE customer = $1 GROUP BY 1']);
SELECT * FROM pg_temp.follow('SELECT line, count(*) FROM calls WHERE customer = 7 GROUP BY 1');

-- Of seven views that cannot merge, the five most valuable are advised.
DO $$ BEGIN
  FOR n IN 1..7 LOOP
    EXECUTE format('CREATE TABLE t%s AS SELECT generate_series(1, %1$s * 300) a; ANALYZE t%1$s', n);
  END LOOP;
END $$;
SELECT view, answers, regexp_replace(reason, '\d+', 'N') AS reason
FROM livemv.advise(ARRAY(SELECT 'SELECT sum(a) FROM t' || generate_series(1, 7)));

-- A range back from the clock, also as pg_stat_statements has it.
CREATE TABLE pings AS SELECT now() - i * interval '7 min' AS at FROM generate_series(1, 12000) i;
CREATE INDEX ON pings (at);
ANALYZE pings;
SELECT * FROM pg_temp.follow($$SELECT count(*) FROM pings WHERE at > now() - interval '30 days'$$);
SELECT view FROM livemv.advise(ARRAY['SELECT count(*) FROM pings WHERE at > now() - interval $1']);

-- With no index for the day that it cuts, one is proposed too. It may do on its own.
CREATE TABLE beats (n int, at timestamptz) PARTITION BY HASH (n);
CREATE TABLE beats_0 PARTITION OF beats FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE beats_1 (at timestamptz, n int);
ALTER TABLE beats ATTACH PARTITION beats_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO beats SELECT i, now() - i * interval '7 min' FROM generate_series(1, 12000) i;
ANALYZE beats;
SELECT split_part(sql, E'\n', 1) AS first_line, regexp_replace(reason, '\d+', 'N') AS reason
FROM livemv.advise(ARRAY[
  $$SELECT sum(n) FROM beats WHERE at > now() - interval '30 days'$$,
  $$SELECT sum(n) FROM beats WHERE at > now() - interval '3 hours'$$]);
SELECT sql ~ 'CREATE INDEX' AS has_index FROM livemv.advise(ARRAY[
  'SELECT sum(n) FROM beats WHERE at > now() - interval $1']);
SELECT sql ~ 'CREATE INDEX' AS has_index FROM livemv.advise(ARRAY[
  'SELECT sum(n) FROM beats WHERE at >= current_date - interval $1']);
SELECT * FROM pg_temp.follow($$SELECT sum(n) FROM beats WHERE at > now() - interval '30 days'$$);

-- A partitioned table is as large as its partitions, though only they were analyzed.
CREATE TABLE legs (depot int) PARTITION BY LIST (depot);
CREATE TABLE legs_all PARTITION OF legs DEFAULT;
INSERT INTO legs SELECT 1 + i % 4 FROM generate_series(1, 5000) i;
ANALYZE legs_all;
SELECT view ~ 'legs_by' AS is_named_for_legs
FROM livemv.advise(ARRAY['SELECT region, count(*) FROM depots JOIN legs ON depot = id GROUP BY 1']);

-- A bound with a unit of its own needs no days.
SELECT view FROM livemv.advise(ARRAY[
  $$SELECT count(*) FROM pings WHERE at >= date_trunc('month', now() - interval '40 days')$$]);

-- A scattered dashboard: merging keys leaves too many views, so some become grouping sets.
-- Which query is left out depends on close costs.
SET client_min_messages = error;
SELECT count(DISTINCT view) AS views, bool_or(view ~ 'rollups') AS has_sets,
       count(DISTINCT query) FILTER (WHERE used AND same AND size_is_close) >= 9 AS answers_nine
FROM pg_temp.follow(
  $$SELECT fee, count(*) FROM parcels WHERE state = 'done' GROUP BY fee HAVING count(*) > 4$$,
  $$SELECT to_char(sent_at, 'YYYY-MM-DD HH24'), sum(fee) FROM parcels WHERE state <> 'lost' GROUP BY 1$$,
  $$SELECT kilos, items, vehicle, avg(fee) FROM parcels JOIN couriers c ON c.id = courier GROUP BY 1, 2, 3$$,
  $$SELECT sent_at::date, region, count(DISTINCT kilos) FROM parcels JOIN depots d ON d.id = depot
    GROUP BY 1, 2$$,
  $$SELECT name FROM depots d WHERE NOT EXISTS (SELECT FROM parcels WHERE depot = d.id AND items > 6)$$,
  $$SELECT step, state, count(*) FROM scans JOIN parcels ON id = parcel GROUP BY 1, 2$$,
  $$SELECT step, region, sum(items) FROM scans JOIN parcels p ON p.id = parcel
    JOIN depots d ON d.id = depot GROUP BY 1, 2$$,
  $$SELECT line, count(*), rank() OVER (ORDER BY count(*)) FROM calls GROUP BY 1$$,
  $$SELECT DISTINCT ON (band) band, x, x FROM grid ORDER BY band, y DESC, x DESC$$,
  $$SELECT date_trunc('week', at), count(*) FROM pings WHERE at >= current_date - 40 GROUP BY 1$$);
SET client_min_messages = warning;

-- A guess at a parameter is not stored, though only these very groups would do.
SELECT sql ~ 'WHERE' AS has_condition FROM livemv.advise(ARRAY[
  'SELECT sent_at::date, sum(kilos) FROM parcels WHERE sent_at BETWEEN $1 AND $2 GROUP BY 1']);

-- Parameters that say how a key or an aggregate is computed are guessed.
CREATE TABLE clicks AS
SELECT i % 300 AS person, (ARRAY['tap', 'drag'])[1 + i % 2] AS kind, nullif(i % 9, 0) * 1.5 AS worth,
       now() - i * interval '5 min' AS at, i % 5000 * interval '1 s' AS took,
       jsonb_build_object('os', 'os' || i % 3, 'page', 'p' || i % 5, 'ms', i, 'share', i / 8.0,
                          'place', jsonb_build_object('town', 't' || i % 4)) AS facts
FROM generate_series(1, 9000) i;
ALTER TABLE clicks ALTER worth TYPE numeric(4,1);
ANALYZE clicks;
SELECT query, advice, split_part(reason, 'it assumes ', 2) AS assumed
FROM unnest(ARRAY[
  'SELECT facts ->> $1, count(*) FROM clicks GROUP BY 1',
  'SELECT facts ->> $1 AS page, max((facts ->> $2)::int) FROM clicks WHERE kind = $3 GROUP BY 1',
  'SELECT facts -> $1 ->> $2, sum((facts ->> $3)::numeric) FROM clicks GROUP BY 1',
  $$SELECT facts ->> $1, sum((facts ->> $2)::int) FROM clicks GROUP BY facts ->> 'os'$$,
  'SELECT date_trunc($1, at) AS hour, count(*) FROM clicks GROUP BY 1',
  'SELECT date_trunc($1, at) AS week, count(DISTINCT person) FROM clicks GROUP BY 1',
  'SELECT to_char(date_trunc($1, at), $2), count(*) FROM clicks GROUP BY date_trunc($3, at)',
  'SELECT date_bin($1, at, $2), count(*) FROM clicks GROUP BY 1',
  'SELECT extract($1 FROM at) AS weekday, extract($2 FROM at) AS hour, count(*) FROM clicks GROUP BY 1, 2',
  'SELECT (at AT TIME ZONE $1)::date, count(*) FROM clicks GROUP BY 1',
  'SELECT avg(extract($1 FROM took) / $2) AS minutes FROM clicks',
  'SELECT sum(coalesce(worth, $1)), sum(worth * $2) FROM clicks',
  'SELECT kind, percentile_cont($1) WITHIN GROUP (ORDER BY worth) AS p95 FROM clicks GROUP BY 1',
  'SELECT percentile_cont($1) WITHIN GROUP (ORDER BY worth) AS median_2025 FROM clicks'
]) WITH ORDINALITY q (query, n), livemv.advise(ARRAY[query]) ORDER BY n;

-- A bound that was only assumed is in no view.
SELECT advice, sql ~ 'timestamp with' AS has_bound FROM unnest(ARRAY[
  'SELECT kind, count(*) FILTER (WHERE at < $1) FROM clicks GROUP BY 1',
  'SELECT at < $1, count(*) FROM clicks GROUP BY 1']) query, livemv.advise(ARRAY[query]);

-- Columns may have domains, and a key stays a string however backslashes are read.
CREATE DOMAIN moment AS timestamptz;
CREATE DOMAIN document AS jsonb;
CREATE TABLE notes AS
SELECT (timestamptz '1987-06-01' + i * interval '5 min')::moment AS "it's",
       jsonb_build_object($$a\'), "b$$, i % 3, 'n', i)::document AS body
FROM generate_series(1, 3000) i;
ANALYZE notes;
SET standard_conforming_strings = off;
SELECT sql FROM livemv.advise(ARRAY[$$SELECT body ->> $1, count(*) FROM notes WHERE "it's" >= $2 GROUP BY 1$$]) \gset
RESET standard_conforming_strings;
\echo :sql

-- A role that may not see a column's statistics gets no keys and no times from them.
CREATE ROLE regress_advisor_guesser;
CREATE VIEW some_clicks AS SELECT kind, facts FROM clicks;
GRANT SELECT ON some_clicks TO regress_advisor_guesser;
GRANT SELECT ON clicks, notes TO regress_advisor_guesser;
CREATE POLICY few ON notes USING (body ->> 'n' LIKE '1%');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
ALTER TABLE clicks ENABLE ROW LEVEL SECURITY;
SET ROLE regress_advisor_guesser;
SELECT advice, reason FROM livemv.advise(ARRAY['SELECT facts ->> $1, count(*) FROM some_clicks GROUP BY 1']);
SELECT advice, concat(sql, reason) ~ '1987' AS shows_time FROM livemv.advise(ARRAY[
  $$SELECT mode() WITHIN GROUP (ORDER BY body) FILTER (WHERE "it's" < $1) FROM notes$$]);
RESET ROLE;
DROP OWNED BY regress_advisor_guesser;
DROP ROLE regress_advisor_guesser;
ALTER TABLE clicks DISABLE ROW LEVEL SECURITY;

-- Who was seen since some time needs only each one's last time.
SELECT * FROM pg_temp.follow(
  $$SELECT count(DISTINCT person) FROM clicks WHERE at > now() - interval '20 days'$$,
  $$SELECT n FROM generate_series(1, 400) n
    WHERE NOT EXISTS (SELECT FROM clicks WHERE person = n AND at > now() - interval '20 days')$$)
ORDER BY query;

-- What does not roll up is stored as it is. A condition that guards a division stays.
SELECT * FROM pg_temp.follow(
  $$SELECT depot, percentile_disc(0.5) WITHIN GROUP (ORDER BY fee), sum(kilos) FROM parcels
    WHERE state <> 'lost' GROUP BY depot$$,
  $$SELECT depot, sum(fee / items) FROM parcels WHERE items <> 0 GROUP BY depot$$,
  $$SELECT depot, count(*) FROM parcels WHERE items = 0 GROUP BY depot$$) ORDER BY query;
SELECT maintenance, strategy FROM livemv.advise(ARRAY[
  $$SELECT depot, percentile_disc(0.5) WITHIN GROUP (ORDER BY fee) FROM parcels GROUP BY 1$$]);

-- A condition that guards an aggregate becomes its FILTER, and other queries share the view.
CREATE TABLE readings AS
SELECT i % 3 AS site, (ARRAY['count', 'note'])[1 + i % 2] AS kind,
       (ARRAY['7', 'seven'])[1 + i % 2] AS value
FROM generate_series(1, 3000) i;
ANALYZE readings;
SELECT * FROM pg_temp.follow(
  $$SELECT site, avg(value::int) FROM readings WHERE kind = 'count' GROUP BY 1$$,
  $$SELECT kind, count(*) FROM readings GROUP BY 1$$) ORDER BY query;

-- Odd names, and a name that is taken.
CREATE SCHEMA "Odd schema";
CREATE TABLE "Odd schema"."It's" AS SELECT i % 3 AS "Order", i AS count FROM generate_series(1, 2000) i;
CREATE TABLE "Odd schema"."It's_by_Order" ();
ANALYZE "Odd schema"."It's";
SELECT * FROM pg_temp.follow($$SELECT "Order", max(count) FROM "Odd schema"."It's" GROUP BY 1$$);

-- Where it cannot help. Figures are masked, because they are the planner's.
CREATE TEMP TABLE scratch AS SELECT 1 AS a;
SELECT advice, sql, answers[1], regexp_replace(reason, '\d\d+', 'N', 'g') AS reason
FROM livemv.advise(ARRAY[
  '', 'SELEC 1', 'SELECT 1; SELECT 2', 'SELECT count(*) FROM missing', 'DROP TABLE parcels',
  'DELETE FROM parcels', 'SELECT count(*) INTO made FROM parcels',
  'WITH d AS (DELETE FROM parcels RETURNING 1) SELECT count(*) FROM d',
  'SELECT 1 / 0', 'SELECT $2', 'SELECT * FROM parcels WHERE id = 7',
  'SELECT count(*) FROM parcels WHERE id = 7',
  'SELECT count(*) FROM parcels WHERE random() < 0.5',
  'SELECT count(*) FROM parcels WHERE sent_at > statement_timestamp()',
  'SELECT left(extra::text, $1), count(*) FROM parcels GROUP BY 1',
  'SELECT percentile_disc($1::float8[]) WITHIN GROUP (ORDER BY id) FROM parcels',
  'SELECT date_trunc($1, sent_at), sum(kilos::real) FROM parcels GROUP BY 1',
  'SELECT count(*) FROM generate_series(1, 5)', 'SELECT count(*) FROM pg_class',
  'SELECT sum(a) FROM scratch']);
SELECT count(*) FROM parcels;
SELECT count(*) FROM livemv.advise('{}');
SELECT * FROM livemv.advise(ARRAY['SELECT 1', NULL]);
SELECT * FROM livemv.advise();

-- A statement's error costs only its row, but a cancel ends the call.
CREATE FUNCTION slow() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 1 FROM pg_sleep(600)';
SET statement_timeout = '200ms';
\set VERBOSITY terse
SELECT advice FROM livemv.advise(ARRAY['SELECT sum(fee + slow()) FROM parcels']);
\set VERBOSITY default
RESET statement_timeout;

-- Rights.
CREATE ROLE regress_advisor_reader;
GRANT SELECT (depot) ON parcels TO regress_advisor_reader;
GRANT SELECT ON done, couriers TO regress_advisor_reader;
ALTER TABLE couriers ENABLE ROW LEVEL SECURITY;
CREATE POLICY newer ON couriers USING (id > 3);
SET ROLE regress_advisor_reader;
SELECT advice, answers[1], reason FROM livemv.advise(ARRAY[
  'SELECT depot, count(*) FROM parcels GROUP BY 1', 'SELECT sum(fee) FROM parcels',
  'SELECT sum(fee) FROM done', 'SELECT count(*) FROM couriers']);
RESET ROLE;
DROP OWNED BY regress_advisor_reader;
DROP ROLE regress_advisor_reader;

-- A view has what the policies test, also where they do not apply to the caller.
CREATE ROLE regress_advisor_tenant;
GRANT SELECT ON calls TO regress_advisor_tenant;
ALTER TABLE calls ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON calls USING (customer < current_setting('app.most')::int);
SELECT sql FROM livemv.advise(ARRAY['SELECT line, count(*) FROM calls GROUP BY 1']) \gexec
SET app.most = 150;
SET ROLE regress_advisor_tenant;
SELECT used FROM livemv.explain_rewrite('SELECT line, count(*) FROM calls GROUP BY 1');
SELECT line, count(*) FROM calls GROUP BY 1 ORDER BY 1 LIMIT 1;
RESET ROLE;
DROP OWNED BY regress_advisor_tenant;
DROP ROLE regress_advisor_tenant;

-- Advice that was followed is not given again.
SELECT sql FROM livemv.advise(ARRAY['SELECT state, sum(fee) FROM parcels GROUP BY 1']) \gexec
SELECT advice, view, sql, answers FROM livemv.advise(ARRAY['SELECT sum(fee) FROM parcels']);
