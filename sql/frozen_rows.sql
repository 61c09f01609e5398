-- Rows are dated by their age in days, and the clock is near noon wherever the test runs.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
\pset format unaligned
\pset tuples_only on
SELECT FROM set_config('TimeZone', (12 - extract(hour FROM now() AT TIME ZONE 'UTC'))::text, false);
CREATE TABLE hits (at timestamptz NOT NULL, bytes int) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE hits_%s PARTITION OF hits FOR VALUES FROM (current_date - %1$s) TO (current_date - %1$s + 1)', age)
FROM generate_series(0, 5) age \set ECHO none \gexec
\set ECHO all
INSERT INTO hits SELECT current_date - i % 6, i FROM generate_series(1, 12) i;
CREATE TABLE daily (day date, n bigint, largest int);
\set daily '''SELECT at::date, count(*), max(bytes) FROM hits GROUP BY 1'''
SELECT livemv.maintain_table('daily', :daily, maintenance => 'immediate');
CREATE MATERIALIZED VIEW total WITH (livemv.maintenance = immediate) AS SELECT sum(n) FROM daily;
-- Each day as age:count:largest, and then what reads them.
CREATE FUNCTION days() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT string_agg(concat_ws(':', current_date - day, n, largest), ' ' ORDER BY day DESC)
          FROM daily d (day, n, largest)) || ' = ' || (TABLE total);
END $$;
CREATE VIEW horizon AS
  SELECT current_date - frozen_before::date, late_changes FROM livemv.status WHERE view = 'daily'::regclass;
TABLE horizon;

SELECT livemv.freeze('daily', 'n', '3 days');
SELECT livemv.freeze('daily', 'nope', '3 days');
SELECT livemv.freeze('daily', 'day', '-3 days');
SELECT livemv.freeze('total', 'sum', '3 days');

-- The day that the horizon cuts is frozen whole.
SELECT livemv.freeze('daily', 'day', older_than => '3 days');
SELECT days();
DROP TABLE hits_5;
TRUNCATE hits_4;
SELECT days(), * FROM horizon;
INSERT INTO hits VALUES (now() - interval '71 hours', 100), (now() - interval '2 days', 100);
DELETE FROM hits WHERE bytes IN (3, 1);
SELECT days(), * FROM horizon;

-- No recomputation reaches them.
SELECT livemv.refresh('daily', 'merge'), livemv.refresh('daily', 'swap'), livemv.verify('daily');
BEGIN;
INSERT INTO hits VALUES (current_date - 4, 7), (now(), 7);
SELECT days() AS compensated;
TRUNCATE hits;
SELECT days() AS computed;
ROLLBACK;
SELECT livemv.enable('daily', maintenance => 'manual');
INSERT INTO hits VALUES (current_date - 4, 7), (now(), 50);
SELECT livemv.refresh('daily');
SELECT days();
-- It counts the late changes that are new to it, in any mode.
TABLE horizon;
INSERT INTO hits VALUES (current_date - 4, 8);
SELECT livemv.refresh('daily');
TABLE horizon;
SELECT livemv.enable('daily', maintenance => 'immediate');
TABLE horizon;
BEGIN;
TRUNCATE hits_4;
INSERT INTO hits VALUES (current_date - 4, 9);
SELECT livemv.refresh('daily', 'merge');
COMMIT;
TABLE horizon;
SELECT livemv.suspend('hits');
SELECT days();
ALTER TABLE hits ALTER bytes TYPE bigint;
SELECT livemv.resume('hits');
SELECT livemv.maintain_table('daily', 'SELECT at::date, count(*), -max(bytes) FROM hits GROUP BY 1');
SELECT days(), livemv.verify('daily'), * FROM horizon;

-- Nor does the end of its maintenance, by a call or with its source.
SELECT livemv.release_table('daily');
SELECT livemv.release_table('daily');
SELECT livemv.maintain_table('daily', :daily);
CREATE VIEW some_hits AS TABLE hits;
SELECT livemv.maintain_table('daily', 'SELECT at::date, count(*), 0 FROM some_hits GROUP BY 1');
SET client_min_messages = warning;
DROP VIEW some_hits CASCADE;
RESET client_min_messages;
SELECT livemv.maintain_table('daily', :daily, maintenance => 'immediate');
SELECT days();

-- The horizon only rises, and follows its column.
SELECT livemv.freeze('daily', 'day', '1 year');
SELECT days(), * FROM horizon;
ALTER TABLE daily ALTER day TYPE text;
ALTER TABLE daily RENAME day TO since;
SELECT livemv.freeze('daily', 'since', '2 days');
DELETE FROM hits WHERE at < current_date - 1;
SELECT days(), * FROM horizon;

-- A query on the sources may read the rows that follow.
CREATE FUNCTION source_of(query text) RETURNS text LANGUAGE plpgsql SET livemv.rewrite = force AS $$
DECLARE
  plan jsonb;
  n bigint;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  EXECUTE query INTO n;
  RETURN n || CASE WHEN plan @? '$.** ? (@."Relation Name" == "daily")' THEN ' from daily' ELSE ' from hits' END;
END $$;
SELECT source_of('SELECT count(*) FROM hits' || condition)
FROM unnest(ARRAY['', ' WHERE at::date >= current_date - 2', ' WHERE at::date >= current_date - 1',
                  ' WHERE at::date = current_date', ' WHERE at::date < current_date']) condition;

-- They are the user's to change.
DELETE FROM daily WHERE since < current_date - 4;
UPDATE daily SET n = 20 WHERE since = current_date - 4;
INSERT INTO daily VALUES (current_date - 9, 1, 1);
UPDATE daily SET since = current_date + 1 WHERE since = current_date - 4;
INSERT INTO daily VALUES (NULL, 1, 1);
DELETE FROM daily;
TRUNCATE daily;
SELECT days();

SELECT livemv.unfreeze('daily');
SELECT days(), * FROM horizon;
SELECT livemv.unfreeze('daily');

-- A table that is frozen first keeps the history that it came with.
CREATE TABLE hourly (hour timestamptz PRIMARY KEY, last timestamptz, n bigint);
INSERT INTO hourly VALUES ('2000-01-01 00:00+00', NULL, 99), (date_trunc('hour', now()), NULL, 99);
SELECT livemv.freeze('hourly', 'hour', '7 days');
SELECT livemv.maintain_table('hourly', $$SELECT date_trunc('hour', at), max(at), count(*) FROM hits GROUP BY 1$$);
SELECT sum(n) - (SELECT count(*) FROM hits) FROM hourly;
SELECT livemv.freeze('hourly', 'last', '7 days');
SELECT livemv.freeze('hourly', 'hour', '30 minutes');
SELECT livemv.release_table('hourly'), livemv.unfreeze('hourly');
SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'hourly'::regclass;

-- disable keeps a table frozen. Other buckets would lose the rows at the horizon.
CREATE TABLE weekly (week timestamptz, n bigint);
INSERT INTO weekly VALUES ('2001-01-01', 1000);
CREATE TABLE visits AS SELECT now() AS at;
SELECT livemv.freeze('weekly', 'week', '40 days');
\set weekly '$$SELECT date_trunc(''week'', at), count(*) FROM visits GROUP BY 1$$'
SELECT livemv.maintain_table('weekly', :weekly), livemv.disable('weekly'), livemv.maintain_table('weekly', :weekly);
SELECT livemv.maintain_table('weekly', $$SELECT date_trunc('month', at), count(*) FROM visits GROUP BY 1$$);
-- A trigger cannot move a frozen row to where the rows follow.
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.week := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON weekly FOR EACH ROW EXECUTE FUNCTION stamp();
UPDATE weekly SET n = 0 WHERE n = 1000;
SELECT sum(n) FROM weekly;

-- What retention leaves of a frozen bucket may make the query fail. That stops nothing.
CREATE TABLE trials (day date, passed bool);
INSERT INTO trials VALUES (current_date, true), (current_date - 20, true), (current_date - 20, false);
CREATE TABLE odds (day date PRIMARY KEY, one_in bigint CHECK (one_in > 0));
SELECT livemv.maintain_table('odds', 'SELECT day, count(*) / count(*) FILTER (WHERE passed) FROM trials GROUP BY 1'),
       livemv.freeze('odds', 'day', '5 days');
DELETE FROM trials WHERE day < current_date - 10 AND passed;
INSERT INTO trials VALUES (current_date, false), (current_date, false);
SELECT current_date - day, one_in FROM odds ORDER BY 1;
