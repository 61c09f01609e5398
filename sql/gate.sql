-- Every kind of statement gets the sources' answer, whichever plan the gate takes.
\i include/routes.sql

CREATE TABLE orders (id int PRIMARY KEY, shop int NOT NULL, total int NOT NULL);
INSERT INTO orders SELECT i, i % 3, i % 10 FROM generate_series(1, 6000) i;
CREATE MATERIALIZED VIEW by_shop AS
  SELECT shop, count(*) AS n, sum(total) AS revenue FROM orders GROUP BY shop;
SELECT livemv.enable('by_shop', maintenance => 'manual');
ANALYZE orders, by_shop;
\set revenue 'SELECT shop, sum(total) FROM orders GROUP BY shop'

-- EXPLAIN shows an ordinary scan, the route and why, in every format.
EXPLAIN (COSTS OFF) :revenue;
CREATE FUNCTION explained(options text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan text;
BEGIN
  EXECUTE format('EXPLAIN (%s) %s', options, query) INTO plan;
  RETURN plan;
END $$;
SELECT explained('FORMAT JSON', :'revenue')::jsonb -> 0 -> 'Plan' -> 'Live Views';
SELECT substring(explained('ANALYZE, VERBOSE, FORMAT XML', :'revenue'), '<Live-Views>.*</Live-Views>');
SELECT substring(explained('ANALYZE, FORMAT YAML', :'revenue'), 'Live Views.*"fresh"');

-- One cached plan follows the view's freshness and the setting.
PREPARE revenue AS :revenue ORDER BY shop;
SELECT route('EXECUTE revenue');
INSERT INTO orders VALUES (0, 0, 1000);
SELECT route('EXECUTE revenue');
EXECUTE revenue;
REFRESH MATERIALIZED VIEW by_shop;
SELECT route('EXECUTE revenue');
EXECUTE revenue;
SET livemv.rewrite = off;
SELECT route('EXECUTE revenue');
RESET livemv.rewrite;
SELECT route('EXECUTE revenue');

-- Predicate locks must land on the sources.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT route('EXECUTE revenue');
COMMIT;
SELECT route('EXECUTE revenue');

-- Costs choose, unless rewriting is forced.
CREATE MATERIALIZED VIEW large AS SELECT id, total FROM orders WHERE total > 0;
SELECT livemv.enable('large', maintenance => 'manual');
ANALYZE large;
PREPARE lookup AS SELECT total FROM orders WHERE id = 17 AND total > 0;
SELECT route('EXECUTE lookup');
SELECT view, used, reason ~ 'the sources are cheaper' FROM livemv.explain_rewrite(
  'SELECT total FROM orders WHERE id = 17 AND total > 0') WHERE view = 'large'::regclass;
SET livemv.rewrite = force;
SELECT route('EXECUTE lookup');

-- A custom plan may use the values of its parameters, and a generic one may not.
PREPARE above(int) AS SELECT count(id) FROM orders WHERE total > $1;
SET plan_cache_mode = force_custom_plan;
SELECT route('EXECUTE above(5)'), route('EXECUTE above(-1)');
SET plan_cache_mode = force_generic_plan;
SELECT route('EXECUTE above(5)');
PREPARE of_shop(int) AS SELECT sum(total) FROM orders WHERE shop = $1;
SELECT route('EXECUTE of_shop(1)');
EXECUTE of_shop(1);
RESET plan_cache_mode;

-- The plan cache sees what the view's plan costs, and settles on the generic one.
PREPARE settles(int) AS SELECT sum(total) FROM orders WHERE shop = $1;
SELECT DISTINCT route('EXECUTE settles(1)') FROM generate_series(1, 8);
SELECT generic_plans, custom_plans FROM pg_prepared_statements WHERE name = 'settles';

-- A rewritten plan can be parallel, and can use the view's index.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT max(id + total) FROM orders WHERE total > 0;
SELECT max(id + total) FROM orders WHERE total > 0;
COMMIT;
CREATE INDEX ON large (id);
EXPLAIN (COSTS OFF) EXECUTE lookup;

-- A cursor that could have been updated through still can.
BEGIN;
DECLARE updatable CURSOR FOR SELECT id, total FROM orders WHERE id = 17 AND total > 0;
FETCH updatable;
UPDATE orders SET total = 8 WHERE CURRENT OF updatable RETURNING *;
ROLLBACK;
DROP MATERIALIZED VIEW large;
SELECT route('EXECUTE lookup');

-- Cursors scroll, and keep their snapshot.
BEGIN;
DECLARE scrolls SCROLL CURSOR WITH HOLD FOR :revenue ORDER BY shop;
DECLARE implicitly CURSOR FOR :revenue ORDER BY shop;
FETCH 2 FROM scrolls;
INSERT INTO orders VALUES (-1, 2, 1000);
FETCH LAST FROM implicitly;
FETCH BACKWARD 1 FROM implicitly;
COMMIT;
FETCH LAST FROM scrolls;
FETCH FIRST FROM scrolls;
CLOSE scrolls;
REFRESH MATERIALIZED VIEW by_shop;

-- Statements that hold a query.
CREATE TABLE report (shop int, revenue bigint, twice bigint GENERATED ALWAYS AS (revenue * 2) STORED);
SELECT route('INSERT INTO report ' || :'revenue');
SELECT route('UPDATE report SET revenue = 1 + (SELECT sum(total) FROM orders)');
TABLE report;
SELECT route('CREATE TABLE copied AS ' || :'revenue');
SELECT answer('TABLE copied');
SELECT rewrites AS before FROM livemv.status \gset
COPY (:revenue ORDER BY shop) TO STDOUT;
SELECT rewrites - :before FROM livemv.status;
BEGIN READ ONLY;
INSERT INTO report :revenue;
ROLLBACK;

-- Functions, inlined or not.
CREATE FUNCTION in_sql() RETURNS bigint LANGUAGE sql AS 'SELECT sum(total) FROM orders';
CREATE FUNCTION in_plpgsql() RETURNS bigint LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT sum(total) FROM orders); END';
CREATE FUNCTION inlined() RETURNS TABLE (shop int, revenue bigint) LANGUAGE sql STABLE AS :'revenue';
SELECT rewrites AS before FROM livemv.status \gset
SELECT in_sql(), in_plpgsql(), (SELECT sum(revenue) FROM inlined());
SELECT rewrites - :before FROM livemv.status;
BEGIN;
INSERT INTO orders VALUES (-2, 2, 1000);
SELECT in_sql(), in_plpgsql(), (SELECT sum(revenue) FROM inlined());
ROLLBACK;

-- The settings that the definition reads must be the pinned ones.
CREATE TABLE visits AS
  SELECT timestamptz '2024-01-01 23:00+00' + i * interval '1 hour' AS at FROM generate_series(0, 3) i;
CREATE MATERIALIZED VIEW by_day AS SELECT date_trunc('day', at) AS day, count(*) FROM visits GROUP BY 1;
SET TimeZone = 'UTC';
SELECT livemv.enable('by_day');
PREPARE days AS SELECT count(*) FROM visits GROUP BY date_trunc('day', at) ORDER BY 1;
SET TimeZone = 'Asia/Tokyo';
EXPLAIN (COSTS OFF) EXECUTE days;
EXECUTE days;
SET TimeZone = 'UTC';
SELECT route('EXECUTE days'), route('EXECUTE days'), route('EXECUTE days');
SET TimeZone = 'Asia/Tokyo';
SELECT route('EXECUTE days');
RESET TimeZone;

-- What core stores or relies on never comes from rows that are only accepted as recent enough.
CREATE TABLE shops (id int PRIMARY KEY);
INSERT INTO shops VALUES (0), (1), (2);
CREATE MATERIALIZED VIEW order_shops AS SELECT shop FROM orders;
SELECT livemv.enable('order_shops', maintenance => 'manual', max_staleness => '1 day');
INSERT INTO orders VALUES (-3, 9, 1);
SELECT answer('SELECT DISTINCT shop FROM orders');
CREATE MATERIALIZED VIEW plain AS SELECT DISTINCT shop FROM orders;
SELECT answer('TABLE plain');
REFRESH MATERIALIZED VIEW plain;
SELECT answer('TABLE plain');
ALTER TABLE orders ADD FOREIGN KEY (shop) REFERENCES shops;

-- A foreign key proves nothing while its check is still to fire.
CREATE TABLE lines (id int PRIMARY KEY, shop int NOT NULL REFERENCES shops);
INSERT INTO lines VALUES (1, 1), (2, 2);
CREATE MATERIALIZED VIEW joined AS
  SELECT lines.id, shops.id AS shop FROM lines JOIN shops ON shops.id = lines.shop;
SELECT livemv.enable('joined');
PREPARE ids AS SELECT id FROM lines;
SELECT route('EXECUTE ids');
CREATE FUNCTION show_lines() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE NOTICE '%', answer('SELECT id FROM lines'); RETURN NULL; END $$;
CREATE TRIGGER "Before the check" AFTER INSERT ON lines FOR EACH ROW EXECUTE FUNCTION show_lines();
INSERT INTO lines VALUES (3, 99);
DROP TRIGGER "Before the check" ON lines;
SELECT route('INSERT INTO lines SELECT id + 10, 1 FROM lines');
ALTER TABLE lines DROP CONSTRAINT lines_shop_fkey;
SELECT route('EXECUTE ids');

-- explain_rewrite
SELECT livemv.enable('order_shops', rewrite => false);
SELECT * FROM livemv.explain_rewrite(:'revenue');
REFRESH MATERIALIZED VIEW by_shop;
SELECT * FROM livemv.explain_rewrite('SELECT sum(total) FROM orders WHERE shop = $1');
SELECT view, used, reason ~ '\mid\M' FROM livemv.explain_rewrite('SELECT sum(id) FROM orders');
SELECT view, used FROM livemv.explain_rewrite('CREATE TABLE never AS ' || :'revenue');
SELECT to_regclass('never') IS NULL;
SET livemv.rewrite = off;
SELECT * FROM livemv.explain_rewrite(:'revenue');
SELECT * FROM livemv.explain_rewrite('SELECT 1');
SELECT * FROM livemv.explain_rewrite('SELECT 1; SELECT 2');
SELECT * FROM livemv.explain_rewrite('VACUUM');
SELECT * FROM livemv.explain_rewrite('SELECT nothing FROM orders');

-- A substitute's plan may write partitions that the written plan has pruned, and must lock them so.
CREATE TABLE targets (k int, n bigint) PARTITION BY LIST (k);
CREATE TABLE target_1 PARTITION OF targets FOR VALUES IN (1);
CREATE TABLE target_2 PARTITION OF targets FOR VALUES IN (2);
CREATE TABLE picks (k int, v int);
INSERT INTO targets VALUES (1, 0), (2, 0);
INSERT INTO picks VALUES (1, 5), (2, 6);
CREATE MATERIALIZED VIEW first_picks WITH (livemv.maintenance = immediate) AS
  SELECT k, v FROM picks WHERE k = 1;
BEGIN;
SET LOCAL livemv.rewrite = force;
SELECT route('UPDATE targets SET n = v FROM (SELECT k, v FROM picks WHERE k = 1) p WHERE p.k = targets.k');
SELECT DISTINCT relation::regclass, mode FROM pg_locks
WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'target\_%' ORDER BY 1, 2;
COMMIT;
SELECT answer('TABLE targets');
