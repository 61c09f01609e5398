-- A substitute rounds its bounds in UTC where it can, and a cursor gets none that reads the time zone
-- unless its own query does.
\i include/routes.sql
\pset format unaligned
\pset tuples_only on
SET TimeZone = 'UTC';
SET livemv.rewrite = force;
CREATE TABLE hits AS SELECT timestamptz '2024-03-01' + i * interval '10 min' AS at FROM generate_series(1, 6000) i;
CREATE TABLE bounds AS SELECT timestamptz '2024-03-02 10:10' AS low;
CREATE MATERIALIZED VIEW hours WITH (livemv.rewrite) AS SELECT date_trunc('hour', at), count(*) FROM hits GROUP BY 1;
\set later 'SELECT count(*) FROM hits WHERE at > (TABLE bounds)'
BEGIN;
DECLARE later CURSOR FOR :later;
SET LOCAL TimeZone = 'Asia/Kolkata';
FETCH later;
SELECT route(:'later');
:later;
ROLLBACK;

DROP MATERIALIZED VIEW hours;
CREATE MATERIALIZED VIEW bins WITH (livemv.rewrite) AS SELECT date_bin('1 hour', at, '2000-01-01'), count(*) FROM hits GROUP BY 1;
SELECT route(:'later'), route($$SELECT count(*) FROM hits WHERE at > now() - interval '7 days'$$);
:later;

DROP MATERIALIZED VIEW bins;
CREATE MATERIALIZED VIEW days WITH (livemv.rewrite) AS SELECT at::date, count(*) FROM hits GROUP BY 1;
BEGIN;
DECLARE months CURSOR FOR SELECT count(*) FROM hits GROUP BY date_trunc('month', at, 'UTC') ORDER BY 1;
SET LOCAL TimeZone = 'Asia/Tokyo';
FETCH ALL months;
ROLLBACK;
