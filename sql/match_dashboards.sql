\i include/matching.sql
\set january 'back >= ''2024-01-02 00:00+00'' AND back < ''2024-02-01 00:00+00'''
CALL given($$SELECT date_trunc('hour', back) AS hour, book, count(*) AS n, sum(days) FROM loan
             GROUP BY 1, 2$$);

-- Buckets by epoch arithmetic, of whole hours or not.
SELECT ask(format($$SELECT floor(extract(epoch FROM back) / %s) * %1$s, sum(days) FROM loan
                    WHERE %s GROUP BY 1$$, seconds, :'january'))
FROM unnest('{3600, 86400, 5400}'::int[]) seconds;
SELECT ask($$SELECT to_timestamp(floor(extract(epoch FROM back) / 7200) * 7200), sum(days) FROM loan
             WHERE $$ || :'january' || ' GROUP BY 1');
SELECT ask($$SELECT floor((extract(epoch FROM back) + 60) / 3600), sum(days) FROM loan
             WHERE $$ || :'january' || ' GROUP BY 1');
-- A cast rounds to the nearest second, so the end of one hour joins the next.
SELECT ask($$SELECT extract(epoch FROM back)::bigint / 3600, sum(days) FROM loan
             WHERE $$ || :'january' || ' GROUP BY 1');

-- Bounds that are known only when the query runs. The sources supply the cut hours.
SELECT ask($$SELECT count(*) FROM loan
             WHERE back BETWEEN to_timestamp(1704200000) AND to_timestamp(1706700000.5)$$);
SELECT ask($$SELECT count(*) FROM loan WHERE back > (SELECT max(back) - interval '20 days' FROM loan)$$);
SELECT ask(format('SELECT count(*) FROM loan WHERE back %s (SELECT %L::timestamptz)', op, bound))
FROM unnest('{>=, <}'::text[]) op, unnest('{NULL, infinity, -infinity}'::text[]) bound;
SET plan_cache_mode = force_generic_plan;
PREPARE panel (timestamptz, timestamptz) AS
  SELECT count(*), sum(days) FROM loan WHERE back BETWEEN $1 AND $2;
SELECT reads($$EXECUTE panel('2024-01-01', '2024-02-01')$$);
SET livemv.rewrite = force;
EXECUTE panel('2024-01-03 18:05', '2024-01-05 01:30');
EXECUTE panel('2024-01-03 18:15', '2024-01-03 18:25');
EXECUTE panel('2024-02-01', '2024-01-01');
RESET livemv.rewrite;
RESET plan_cache_mode;
SET livemv.rewrite = off;
SELECT count(*), sum(days) FROM loan WHERE back BETWEEN '2024-01-03 18:05' AND '2024-01-05 01:30';
SELECT count(*), sum(days) FROM loan WHERE back BETWEEN '2024-01-03 18:15' AND '2024-01-03 18:25';
RESET livemv.rewrite;

-- Weeks that begin on Sunday, and quarters that begin in February.
SELECT ask($$SELECT date_trunc('week', back + interval '1 day') - interval '1 day', count(*) FROM loan
             GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('quarter', back - interval '1 month') + interval '1 month', count(*)
             FROM loan GROUP BY 1$$);
SELECT ask($$SELECT date_trunc('day', back + interval '90 minutes'), count(*) FROM loan GROUP BY 1$$);

-- Days of a zone whose offsets are whole hours at the times that the query reads.
SELECT zone, ask(format($$SELECT (back AT TIME ZONE %L)::date, count(*) FROM loan
                          WHERE back > '2024-01-01' AND back < '2024-05-01' GROUP BY 1$$, zone))
FROM unnest('{America/New_York, Asia/Tokyo, Asia/Kolkata, Australia/Lord_Howe}'::text[]) zone;
-- Local mean time was 4:56:02 behind.
SELECT ask($$SELECT (back AT TIME ZONE 'America/New_York')::date, count(*) FROM loan
             WHERE back > '1880-01-01' AND back < '2024-05-01' GROUP BY 1$$);

-- The reader's zone matters only if it has other rules, and the query reads it.
SET TimeZone = 'Etc/UTC';
SELECT ask($$SELECT date_trunc('day', back), count(*) FROM loan GROUP BY 1$$);
SET TimeZone = 'Asia/Kolkata';
SELECT ask($$SELECT date_trunc('day', back), count(*) FROM loan GROUP BY 1$$);
SELECT ask($$SELECT book, sum(days) FROM loan GROUP BY 1$$);
SET TimeZone = 'UTC';

-- A zone given in hours is east of Greenwich if they are positive, unlike one given by name.
SET TimeZone = -9;
CALL given($$SELECT date_trunc('day', back) AS day, count(*) AS n FROM loan GROUP BY 1$$);
SELECT ask(format('SELECT count(*) FROM loan WHERE back >= %L', bound))
FROM unnest('{2024-01-11 00:00-09, 2024-01-11 00:00+09}'::text[]) bound;
SET TimeZone = 'Etc/GMT-9';
SELECT ask($$SELECT date_trunc('day', back), count(*) FROM loan GROUP BY 1$$);
SET TimeZone = 'UTC';

-- One group chosen with no GROUP BY has a row even where the view has none.
CALL given($$SELECT book, count(*) AS n, count(DISTINCT reader) AS readers, max(days) FROM loan GROUP BY 1$$);
SELECT ask(format('SELECT count(*) AS n, count(DISTINCT reader), max(days) FROM loan WHERE book = %s', book))
FROM unnest('{3, 99}'::int[]) book;
SELECT ask($$SELECT count(DISTINCT reader) FROM loan WHERE book IN (3, 4)$$);

-- A filtered subquery as a side of a full join.
CALL given($$SELECT r.club, l.book, count(*) AS n
             FROM reader r FULL JOIN (SELECT * FROM loan WHERE days > 3) l ON l.reader = r.id GROUP BY 1, 2$$);
SELECT ask(format($$SELECT r.club, count(*) FROM reader r
                    FULL JOIN (SELECT reader FROM loan WHERE days > %s) l ON l.reader = r.id GROUP BY 1$$, days))
FROM unnest('{3, 4}'::int[]) days;
