\i include/matching.sql
CALL given($$SELECT out::date AS day, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('quarter', out), extract(dow FROM out), to_char(out, 'YYYY-MM')
             FROM loan GROUP BY 1, 2, 3$$);
SELECT ask($$SELECT count(*) FROM loan
             WHERE out >= date '2024-01-10' AND out <= '2024-02-03 23:59:59.999999'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE out BETWEEN '2024-01-10 06:00' AND '2024-02-03'$$);
SELECT ask($$SELECT extract(hour FROM out), count(*) FROM loan GROUP BY 1$$);
CALL given($$SELECT date_trunc('week', out) AS week, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('month', out), count(*) FROM loan GROUP BY 1$$);
CALL given($$SELECT date_bin('2 hours', back, '2024-01-01 00:00+00') AS slot, count(*) AS n
             FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_bin('1 day', back, '2024-01-01 04:00+00'), count(*) FROM loan
             GROUP BY 1$$);
SELECT ask($$SELECT date_bin('1 day', back, '2024-01-01 03:00+00'), count(*) FROM loan
             GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('day', back, 'Etc/GMT-2'), count(*) FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('day', back, 'Asia/Kathmandu'), count(*) FROM loan GROUP BY 1$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back IS NULL$$);
CALL given($$SELECT date_trunc('day', out), count(DISTINCT book) FROM loan GROUP BY 1$$);
SELECT ask($$SELECT out::date, count(DISTINCT book) FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('week', out), count(DISTINCT book) FROM loan GROUP BY 1$$);

-- The sources supply a cut bucket to one grouping set, from which a query may roll up others.
CALL given($$SELECT out::date AS day, book, grouping(out::date, book), count(*) AS n, sum(days) FROM loan
             GROUP BY GROUPING SETS ((out::date), (out::date, book), (book), ())$$);
SELECT ask($$SELECT count(*), sum(days) FROM loan WHERE out > '2024-01-05 12:00'$$);
SELECT ask($$SELECT book, out::date, count(*) FROM loan WHERE out < '2024-02-05 12:00' GROUP BY 1, 2$$);
SELECT ask($$SELECT out::date, book, count(*) FROM loan WHERE out > '2024-01-05 12:00'
             GROUP BY GROUPING SETS ((out::date), (out::date, book))$$);
CALL given($$SELECT book, grouping(book), count(*) AS n FROM loan WHERE days > 3 GROUP BY ROLLUP (book)$$);
SELECT ask($$SELECT count(*) FROM loan$$);
SELECT ask($$SELECT book, count(*) FROM loan GROUP BY ROLLUP (book)$$);

-- The view's pinned zone.
SET TimeZone = 'America/New_York';
CALL given($$SELECT date_trunc('month', day) AS month, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT extract(year FROM day), count(*) FROM loan
             WHERE day BETWEEN '2023-12-01' AND '2024-02-29' GROUP BY 1$$);
CALL given($$SELECT date_trunc('hour', back) AS hour, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT back::date, count(*) FROM loan WHERE back >= '2024-03-01' GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('month', back AT TIME ZONE 'America/New_York'), count(*) FROM loan
             GROUP BY 1$$);
CALL given($$SELECT date_trunc('day', back) AS day, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < current_date - 30$$);
SELECT ask($$SELECT count(*) FROM loan WHERE date_trunc('month', now()) > back$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back <= current_date$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < now() - interval '30 days'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < current_date - interval '30 days'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < date_trunc('month', now()) - interval '1 month'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < current_date - interval '36 hours'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < date_trunc('day', now(), 'UTC') - interval '1 day'$$);

-- Some days began at one o'clock here, and a day before that is no midnight.
SET TimeZone = 'Asia/Beirut';
CALL given($$SELECT date_trunc('day', back) AS day, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < date_trunc('day', now()) - interval '1 day'$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back < current_date - interval '1 day'$$);

-- This clock went back at one minute past midnight.
SET TimeZone = 'America/St_Johns';
CALL given($$SELECT date_trunc('hour', back) AS hour, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask($$SELECT back::date, count(*) FROM loan GROUP BY 1$$);

-- A view with every row does not keep a cheaper one with ragged edges from being costed.
CREATE TABLE tick AS SELECT timestamp '2024-01-01' + i * interval '1 hour' AS at, i AS n
FROM generate_series(1, 5000) i;
CREATE INDEX ON tick (at);
CALL given($$SELECT date_trunc('day', at), sum(n) FROM tick GROUP BY 1$$);
CALL given($$SELECT at, n, repeat('x', 50) FROM tick$$, 'v2');
ANALYZE tick, v, v2;
SELECT reads($$SELECT sum(n) FROM tick WHERE at >= '2024-01-02 10:00' AND at < '2024-07-03 11:00'$$,
             'on');

-- A year and a month make a bucket. A month alone does not, nor one of another time.
CREATE TABLE event AS SELECT day, out, back FROM loan;
INSERT INTO event VALUES ('infinity', 'infinity', 'infinity'), ('-infinity', '-infinity', NULL),
                         ('0001-12-31 BC', '0001-12-31 BC', '0001-12-31 BC');
CALL given($$SELECT extract(year FROM day) AS y, extract(month FROM day) AS m, count(*) AS n
             FROM event GROUP BY 1, 2$$);
SELECT ask($$SELECT count(*) FROM event WHERE day >= '2024-01-01' AND day < '2024-03-01'$$);
SELECT ask($$SELECT extract(quarter FROM day), date_trunc('month', day::timestamp), count(*) FROM event
             GROUP BY 1, 2$$);
SELECT ask($$SELECT count(*) FROM event WHERE day > '2024-01-20'$$);
SELECT ask($$SELECT extract(week FROM day), count(*) FROM event GROUP BY 1$$);
CALL given($$SELECT date_part('year', back) AS y, date_part('quarter', back) AS q, count(*) AS n
             FROM event GROUP BY 1, 2$$);
SELECT ask($$SELECT date_trunc('quarter', back), count(*) FROM event GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('month', back), count(*) FROM event GROUP BY 1$$);
CALL given($$SELECT extract(year FROM day) AS y, extract(month FROM out) AS m, count(*) AS n
             FROM event GROUP BY 1, 2$$);
SELECT ask($$SELECT date_trunc('month', out), count(*) FROM event GROUP BY 1$$);

-- A bucket of something that is not NULL for a null-extended row.
CALL given($$SELECT book, date_trunc('day', coalesce(out, '2020-02-02')) AS day FROM loan$$);
SELECT ask($$SELECT b.id, date_trunc('year', coalesce(out, '2020-02-02')) FROM book b
             LEFT JOIN loan ON book = b.id$$);

-- A bound by the clock cuts a bucket, which the sources supply. Some rows are on the bounds exactly.
CREATE TABLE ping (at timestamptz, wall timestamp NOT NULL);
BEGIN;
INSERT INTO ping SELECT t, t FROM generate_series(now() - interval '1680 hours', now() + '2 days', '2 hours') t;
INSERT INTO ping VALUES (NULL, 'infinity'), ('infinity', '-infinity');
CREATE FUNCTION around(time_column text, clock text) RETURNS TABLE (outcome text, queries bigint)
LANGUAGE sql AS $$
  SELECT ask(format('SELECT count(*) FROM ping WHERE ' || bound, time_column, clock)), count(*)
  FROM unnest(ARRAY[
    $b$%s > %s - interval '240 hours'$b$,
    $b$%s >= %s - interval '1 month' + interval '2 hours'$b$,
    $b$%s <= %s$b$,
    $b$%2$s - interval '2 days' > %1$s$b$,
    $b$%1$s BETWEEN %2$s - interval '2 hours' AND %2$s$b$,
    $b$%1$s BETWEEN %2$s - interval '65 days' AND %2$s$b$]) bound
  GROUP BY 1 ORDER BY 1
$$;
SET TimeZone = 'America/New_York';
CALL given($$SELECT date_trunc('day', at), count(*) FROM ping GROUP BY 1$$);
SELECT * FROM around('at', 'now()');
-- A clock that moves between fetches, and a bound too far off to be rounded.
SELECT ask($$SELECT count(*) FROM ping WHERE at > statement_timestamp()$$);
SELECT ask($$SELECT count(*) FROM ping WHERE at > now() + interval '200000 years'$$);
CALL given($$SELECT at::date, count(*) FROM ping GROUP BY 1$$);
SELECT * FROM around('at', 'current_timestamp');
CALL given($$SELECT date_trunc('month', at), count(*) FROM ping GROUP BY 1$$);
SELECT * FROM around('at', 'now()');
CALL given($$SELECT date_trunc('hour', wall), count(*) FROM ping GROUP BY 1$$);
SELECT * FROM around('wall', 'localtimestamp');
-- Another clock than the column's, days of another zone, and a midnight that has come twice.
SELECT * FROM around('wall', 'now()');
CALL given($$SELECT date_trunc('day', at, 'Asia/Tokyo'), count(*), max(at::date) FROM ping GROUP BY 1$$);
SELECT * FROM around('at', 'now()');
SET TimeZone = 'America/Havana';
CALL given($$SELECT date_trunc('day', at), count(*) FROM ping GROUP BY 1$$);
SELECT * FROM around('at', 'now()');
COMMIT;

-- A time that the clock skips converts to a later instant than the time that it skips to.
SET TimeZone = 'America/New_York';
CREATE TABLE alarms AS SELECT timestamptz '2024-03-10 03:10' AS rang;
CALL given($$SELECT rang FROM alarms WHERE rang >= timestamp '2024-03-10 02:30'$$);
SELECT ask($$SELECT rang FROM alarms WHERE rang >= timestamp '2024-03-10 02:30'$$);
SELECT ask($$SELECT rang FROM alarms WHERE rang >= timestamp '2024-03-10 03:00'$$);

-- What an abbreviation means can depend on the session's zone.
CALL given($$SELECT rang AT TIME ZONE 'CST' AS short FROM alarms$$);
CALL given($$SELECT rang AT TIME ZONE 'America/Chicago' AS long FROM alarms$$, 'v2');
SET TimeZone = 'Asia/Shanghai';
SELECT ask($$SELECT rang AT TIME ZONE 'CST' FROM alarms$$);
SELECT ask($$SELECT rang AT TIME ZONE 'America/Chicago' FROM alarms$$);

-- Berlin's clock once jumped by odd minutes, which matters only to a bound near that day.
SET TimeZone = 'Europe/Berlin';
INSERT INTO alarms SELECT start + i * interval '7 min'
FROM unnest('{2024-10-27, 1893-03-31 22:00}'::timestamptz[]) start, generate_series(0, 60) i;
CALL given($$SELECT date_trunc('hour', rang), count(*) FROM alarms GROUP BY 1$$);
SELECT since, ask(format('SELECT count(*) FROM alarms WHERE rang >= %L', since))
FROM unnest('{2024-10-27 04:00, 2024-10-27 04:30, 1893-04-01 01:00}'::text[]) since;
