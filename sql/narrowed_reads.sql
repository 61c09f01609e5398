-- A reader's conditions reach the pending changes, and compensation keeps to a budget.
\i include/routes.sql
SET jit = off;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE shops (id bigint PRIMARY KEY, region text) WITH (autovacuum_enabled = off);
CREATE TABLE sales (id int PRIMARY KEY, shop int, amount int) WITH (autovacuum_enabled = off);
INSERT INTO shops SELECT i, 'r' || i FROM generate_series(0, 100) i;
-- Half of the sales are shop 0's, and each other shop has 50.
INSERT INTO sales SELECT i, (1 + i / 2 % 100) * (i % 2), i % 7 FROM generate_series(1, 10000) i;
CREATE INDEX ON sales (shop);
ANALYZE shops, sales;

CREATE FUNCTION lagging(name text, definition text) RETURNS void LANGUAGE plpgsql
SET client_min_messages = error AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I AS %s', name, definition);
  PERFORM livemv.enable(name, maintenance => 'deferred');
END $$;
CREATE FUNCTION sales_read() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
  WHERE oid IN ('sales'::regclass, 'sales_pkey'::regclass, 'sales_shop_idx'::regclass)
$$;
-- A query's answer, whether it read more sales than a few small shops have, and its routes.
CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  before numeric = sales_read();
  result text = answer(query);
  rows_read numeric = sales_read() - before;
BEGIN
  RETURN format('%s; read %s; %s', result, CASE WHEN rows_read < 500 THEN 'few' ELSE 'many' END,
                regexp_replace(route(query), '^scans .*; ', ''));
END $$;

SELECT lagging('totals', 'SELECT s.id, region, sum(amount) AS total
                          FROM sales JOIN shops s ON s.id = shop GROUP BY 1, 2');
UPDATE shops SET region = 'x' WHERE id IN (0, 7);
INSERT INTO sales VALUES (-1, 8, 1000);

-- By name, and by rewrite.
SELECT try('SELECT * FROM totals WHERE id = 6');
SELECT try('SELECT * FROM totals WHERE id = 7');
SELECT try('SELECT * FROM totals WHERE id IN (7, 8, NULL)');
SELECT try('SELECT * FROM totals WHERE 6 < id AND id <= 8 AND total > 1000');
SELECT try('SELECT * FROM totals WHERE region = ''r7''');
SELECT try('SELECT * FROM totals WHERE id = 0');
SET livemv.rewrite = force;
SELECT try('SELECT region, sum(amount) FROM sales JOIN shops s ON s.id = shop WHERE s.id = 7 GROUP BY 1');
RESET livemv.rewrite;
-- A result of an aggregate says nothing of the group's rows.
SELECT try('SELECT * FROM totals WHERE total > 1000');
-- Two entries for the view share one overlay.
SELECT try('SELECT * FROM totals a, totals b WHERE a.id = 7 AND b.id = 8');

-- Each execution of a generic plan has its own parameters.
SET plan_cache_mode = force_generic_plan;
PREPARE total_of(int) AS SELECT * FROM totals WHERE id = $1;
BEGIN;
SELECT sales_read() AS before \gset
EXECUTE total_of(6);
EXECUTE total_of(7);
EXECUTE total_of(8);
EXECUTE total_of(NULL);
SELECT sales_read() - :before < 500 AS read_few;
COMMIT;
RESET plan_cache_mode;

-- A row that is gone, and that the conditions kept out of the overlay, meets no other code.
CREATE FUNCTION peek(region text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS $$
BEGIN
  IF region = 'r0' THEN RAISE NOTICE 'saw a row that is gone'; END IF;
  RETURN true;
END $$;
SELECT * FROM totals WHERE peek(region) AND id = 6;

-- A view upstream gets the conditions too.
SELECT livemv.refresh('totals') IS NOT NULL;
SELECT lagging('doubled', 'SELECT total * 2 AS twice, region, id FROM totals');
UPDATE shops SET region = 'y' WHERE id IN (0, 7);
SELECT try('SELECT * FROM doubled WHERE id = 7');
DROP MATERIALIZED VIEW doubled, totals;

-- Outer joins, subqueries and windows.
SELECT lagging('outer_join', 'SELECT shop, region, count(*) FROM sales LEFT JOIN shops s ON s.id = shop GROUP BY 1, 2');
SELECT lagging('open_shops', 'SELECT id, shop FROM sales
                              WHERE EXISTS (SELECT FROM shops s WHERE s.id = shop AND region <> ''z'')');
SELECT lagging('ranked', 'SELECT shop, region, amount, rank() OVER (PARTITION BY shop ORDER BY amount DESC)
                          FROM sales JOIN shops s ON s.id = shop');
SELECT lagging('pairs', 'SELECT a.id, b.region FROM shops a JOIN shops b ON b.id = a.id - 1');
SELECT lagging('top', 'SELECT id, amount FROM sales ORDER BY amount DESC, id LIMIT 1');
UPDATE shops SET region = 'z' WHERE id IN (0, 7);
INSERT INTO sales VALUES (-2, 7, 2000);
SELECT try('SELECT * FROM outer_join WHERE shop = 7');
SELECT try('SELECT count(*) FROM open_shops WHERE shop IN (6, 7)');
SELECT try('SELECT * FROM ranked WHERE shop = 7 AND amount > 6');
-- Another row's change counts where a table is read twice, and under a window or a LIMIT.
SELECT try('SELECT * FROM pairs WHERE id = 8');
SELECT try('SELECT DISTINCT rank FROM ranked WHERE shop = 7 AND amount = 6');
SELECT try('SELECT count(*) FROM top WHERE id = -1');
DROP MATERIALIZED VIEW outer_join, open_shops, ranked, pairs, top;

-- A filter leaves one half of this update. That does not make the parent a new one, with no children.
CREATE TABLE parents (id int PRIMARY KEY, name text);
CREATE TABLE children (parent int REFERENCES parents);
INSERT INTO parents VALUES (1, 'old');
INSERT INTO children VALUES (1), (1);
SELECT lagging('families', 'SELECT name, count(*) FROM children JOIN parents ON id = parent GROUP BY 1');
UPDATE parents SET name = 'new';
SELECT try('SELECT * FROM families WHERE name = ''new''');
SELECT try('SELECT count(*) FROM families WHERE name = ''old''');

-- These keys are one group, however they are spelled.
CREATE TABLE words (word bpchar);
INSERT INTO words VALUES ('a'), ('a');
SELECT lagging('uses', 'SELECT word, count(*) FROM words GROUP BY 1');
INSERT INTO words VALUES ('a  ');
SELECT try('SELECT count FROM uses WHERE word = ''a''');

-- One key under a long backlog comes from the sources, and the log is not read.
SELECT lagging('balances', 'SELECT shop, sum(amount) FROM sales GROUP BY 1');
DO $$ BEGIN
  FOR i IN 1..300 LOOP
    INSERT INTO sales SELECT -100 * i - j, 1000 + j, 1 FROM generate_series(1, 30) j;
    COMMIT;
  END LOOP;
END $$;
CREATE FUNCTION log_read() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid = 'livemv.log'::regclass
$$;
BEGIN;
SELECT log_read() AS before \gset
SELECT try('SELECT * FROM balances WHERE shop = 6');
SELECT try('SELECT sum(amount) FROM sales WHERE shop = 6');
SELECT log_read() - :before < 100 AS read_little_of_the_log;
COMMIT;
DROP MATERIALIZED VIEW balances;

-- Compensation that would take days gives way. The series is short before and after the changes, but
-- in a term of the delta the old first number meets the new last one.
CREATE TABLE firsts AS SELECT 1 AS k, 1::bigint AS n;
CREATE TABLE lasts AS SELECT 1 AS k, 1::bigint AS n;
CREATE TABLE many AS SELECT 1 AS k FROM generate_series(1, 3000);
ANALYZE firsts, lasts, many;
\set series 'SELECT count(*) FROM (SELECT generate_series(f.n, l.n) FROM firsts f JOIN lasts l USING (k) JOIN many USING (k)) s'
SELECT lagging('series', :'series');
CREATE FUNCTION why(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan -> 0 -> 'Plan' -> 'Live Views' -> 0 ->> 'Reason';
END $$;
SELECT why(:'series');
SET livemv.allowance = '20ms';
UPDATE firsts SET n = 2000000000;
UPDATE lasts SET n = 2000000001;
-- The overrun is remembered, so the second query does not try.
SELECT why(:'series'), why(:'series');
:series;
-- A read by name gives way to the definition, and to one that must be computed apart.
SELECT lagging('by_name', :'series');
CREATE FUNCTION same(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
SELECT lagging('apart', replace(:'series', 'f.n,', 'same(f.n),'));
UPDATE firsts SET n = 4000000000;
UPDATE lasts SET n = 4000000002;
SELECT try('TABLE by_name');
SELECT try('TABLE apart');
