\echo '-- Loading' :rows 'orders.'
CREATE EXTENSION livemv;
CREATE TABLE orders (id bigint PRIMARY KEY, shop int NOT NULL, day date NOT NULL, total numeric(10, 2));
INSERT INTO orders
  SELECT id, 1 + id % 5, date '2024-01-01' + (id / 5 % 365)::int, 5 + id * 7919 % 20011 / 100.0
  FROM generate_series(1::bigint, :rows) id;
VACUUM ANALYZE orders;

\set report 'SELECT shop, count(*) AS orders, sum(total) AS revenue FROM orders GROUP BY shop ORDER BY shop'
\set ECHO queries

\echo '\n-- 1. A report reads every order.'
\timing on
:report;
\timing off

\echo '\n-- 2. An ordinary materialized view, made live.'
CREATE MATERIALIZED VIEW daily AS
  SELECT shop, day, count(*) AS n, sum(total) AS revenue FROM orders GROUP BY shop, day;
\o /dev/null
SELECT livemv.enable('daily');
\o
ANALYZE daily;

\echo '\n-- 3. The same report, which does not name the view, now reads it.'
EXPLAIN (COSTS OFF) :report;
-- A connection analyzes the view when it first needs it. Time the runs that follow.
\set ECHO none
:report \g /dev/null
\set ECHO queries
\timing on
:report;
\timing off

\echo '\n-- 4. A write: the first order of a new shop.'
INSERT INTO orders VALUES (0, 6, '2024-12-31', 99.95);

\echo '\n-- 5. The view has followed, with no refresh, and so has the report.'
SELECT * FROM daily WHERE shop = 6;
\timing on
:report;
\timing off

\echo '\n-- 6. No row differs between the view and its definition.'
SELECT view, maintenance, fresh, rewrites, livemv.verify(view) AS differences FROM livemv.status;
