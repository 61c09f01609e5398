-- A partition that goes is not read, if each group of a view lies within one partition.
\i include/views.sql
\pset format unaligned
SET TimeZone = 'Europe/Berlin';

CREATE TABLE sites (id int PRIMARY KEY, name text);
INSERT INTO sites SELECT i, 'site ' || i FROM generate_series(0, 2) i;
CREATE TABLE hits (at timestamptz, site int, bytes int) PARTITION BY RANGE (at);
CREATE FUNCTION day(n int) RETURNS timestamptz RETURN ('2024-03-25'::date + n)::timestamptz;
SELECT format('CREATE TABLE hits_%s PARTITION OF hits FOR VALUES FROM (%L) TO (%L)', n, day(n), day(n + 1))
FROM generate_series(1, 12) n \gexec
CREATE TABLE hits_0 PARTITION OF hits FOR VALUES FROM (MINVALUE) TO (day(1));
CREATE TABLE hits_rest PARTITION OF hits DEFAULT;
INSERT INTO hits SELECT at, i % 3, i % 1000 FROM generate_series(day(0), day(13), '15 s') WITH ORDINALITY s (at, i);
INSERT INTO hits VALUES (NULL, 0, 1), ('-infinity', 0, 1), ('infinity', 0, 1);
ANALYZE hits;
SELECT live('hourly', $$SELECT date_trunc('hour', at), avg(bytes), max(bytes) FROM hits GROUP BY 1$$),
       live('daily', $$SELECT name, at::date, count(*) FROM hits JOIN sites ON id = site
                       GROUP BY 1, 2 HAVING sum(bytes) > 0$$);
SELECT wrong FROM audit();

-- The rows that a command reads of a table, or of the others if it drops that one.
CREATE FUNCTION reads(command text, VARIADIC tables regclass[]) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  before numeric := rows_read(VARIADIC tables);
BEGIN
  EXECUTE command;
  PERFORM livemv.refresh(view::text) FROM livemv.status;
  RETURN rows_read(VARIADIC tables) - before;
END $$;
SELECT reads('ALTER TABLE hits DETACH PARTITION hits_1', 'hits_0', 'hits_1', 'hits_2');
SELECT * FROM audit();
SELECT reads('TRUNCATE hits_0', 'hits_0', 'hits_2');
SELECT * FROM audit();
-- The day on which the clocks go forward, with a neighbour.
DROP TABLE hits_5, hits_6;
SELECT * FROM audit();

-- The range may have other changes, before and after. A savepoint undoes its loss.
BEGIN;
SET LOCAL livemv.on_stale = compute;
UPDATE hits SET bytes = 0 WHERE at IN (day(2), day(3));
UPDATE sites SET name = 'new' WHERE id = 1;
DROP TABLE hits_2;
INSERT INTO hits VALUES (day(2), 0, 7);
SAVEPOINT s;
TRUNCATE hits_3;
SELECT differing('hourly'), differing('daily');
ROLLBACK TO s;
SELECT differing('hourly'), differing('daily');
COMMIT;
SELECT * FROM audit();

-- A deferred view keeps the range for its next fold, and its readers compensate.
SELECT livemv.enable('hourly', maintenance => 'deferred');
SELECT wrong FROM audit();
ALTER TABLE hits DETACH PARTITION hits_3;
DELETE FROM hits_3 WHERE at > day(3) + '2 hours';
ALTER TABLE hits ATTACH PARTITION hits_3 FOR VALUES FROM (day(3)) TO (day(4));
DROP TABLE hits_4;
SET livemv.on_stale = compute;
SELECT wrong, behind, recomputed FROM audit();
SELECT pending FROM livemv.status WHERE view = 'hourly'::regclass;
SET livemv.on_stale = serve;
SELECT method FROM livemv.refresh('hourly');
SELECT * FROM audit();
DROP TABLE hits_7;
SELECT method FROM livemv.refresh('hourly', 'merge');
SELECT wrong, behind FROM audit();
DROP MATERIALIZED VIEW hourly, daily;

-- These need the rows: a bucket that the bound cuts, a key that is no bucket, and a second reading.
SELECT live('weekly', $$SELECT date_trunc('week', at), count(*) FROM hits GROUP BY 1$$);
SELECT reads('ALTER TABLE hits DETACH PARTITION hits_8', 'hits_8'), * FROM audit();
DROP MATERIALIZED VIEW weekly;
SELECT live('in_utc', $$SELECT (at AT TIME ZONE 'UTC')::date, count(*) FROM hits GROUP BY 1$$),
       live('by_hour', $$SELECT extract(hour FROM at), count(*) FROM hits GROUP BY 1$$),
       live('shares', $$SELECT at::date, count(*), (SELECT count(*) FROM hits) AS total FROM hits GROUP BY 1$$);
SELECT wrong FROM audit();
DROP TABLE hits_9;
SELECT wrong, behind, recomputed FROM audit();

-- A key may be the column itself, and a partition may have partitions.
CREATE TABLE sales (shop smallint, item int) PARTITION BY RANGE (shop);
CREATE TABLE sales_low PARTITION OF sales FOR VALUES FROM (-5) TO (0) PARTITION BY HASH (item);
CREATE TABLE sales_even PARTITION OF sales_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sales_odd PARTITION OF sales_low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE sales_high PARTITION OF sales FOR VALUES FROM (0) TO (MAXVALUE);
INSERT INTO sales SELECT i % 10 - 5, i FROM generate_series(1, 4000) i;
SELECT live('by_shop', 'SELECT shop, count(*) FROM sales GROUP BY 1');
SELECT wrong FROM audit();
TRUNCATE sales_odd;
SELECT * FROM audit();
SELECT reads('ALTER TABLE sales DETACH PARTITION sales_low', 'sales_even', 'sales_high');
DROP TABLE sales_high;
SELECT * FROM audit();
