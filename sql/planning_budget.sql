-- The search for views has a budget, which follows the cost of the plan as written.
\i include/routes.sql
SET jit = off;
SET max_parallel_workers_per_gather = 0;
CREATE PROCEDURE live(name text, definition text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %I AS %s', name, definition);
  PERFORM livemv.enable(name, maintenance => 'manual');
  EXECUTE format('ANALYZE %I', name);
END $$;
CREATE FUNCTION verdict(query text, name regclass) RETURNS text
  RETURN (SELECT reason FROM livemv.explain_rewrite(query) WHERE view = name);
CREATE FUNCTION forced(query text) RETURNS text SET livemv.rewrite = force RETURN route(query);
CREATE FUNCTION is_right(query text) RETURNS boolean LANGUAGE plpgsql SET livemv.rewrite = off AS $$
DECLARE
  truth text := answer(query);
BEGIN
  SET LOCAL livemv.rewrite = force;
  RETURN answer(query) = truth;
END $$;

CREATE TABLE big AS SELECT i AS id, i % 50 AS shop, i % 7 AS qty, i / 2 AS buyer FROM generate_series(1, 30000) i;
CREATE TABLE small AS SELECT * FROM big WHERE id <= 100;
CREATE INDEX ON big (buyer);
ANALYZE big, small;
CALL live('big_shops', 'SELECT shop, qty, count(*) AS n FROM big GROUP BY 1, 2');
CALL live('small_shops', 'SELECT shop, count(*) AS n FROM small GROUP BY 1');

-- A cheap lookup is not matched, unless rewriting is forced.
CALL live('buyers', 'SELECT buyer, sum(qty) FROM big GROUP BY 1');
CREATE INDEX ON buyers (buyer);
\set query 'SELECT sum(qty) FROM big WHERE buyer = 7 GROUP BY buyer'
SELECT route(:'query'), verdict(:'query', 'buyers'), forced(:'query');

-- A generic plan runs many times, and so may search.
PREPARE lookup(int) AS SELECT sum(qty) FROM big WHERE buyer = $1 GROUP BY buyer;
SET plan_cache_mode = force_generic_plan;
SELECT route('EXECUTE lookup(7)');
RESET plan_cache_mode;

-- Any scan may have one simple rewrite.
SELECT route('SELECT shop, count(*) FROM small GROUP BY 1');

-- The same subqueries are worth matching on a large table, and not on a small one.
CREATE FUNCTION nested(source text, depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN repeat(format('SELECT min(shop) FROM %I WHERE shop > (', source), depth) || 'SELECT 0' || repeat(')', depth);
END $$;
SELECT route(nested('small', 30)), verdict(nested('small', 30), 'small_shops');
SELECT route(nested('big', 30));
SELECT forced(nested('small', 30)), is_right(nested('small', 30));

-- So is a long OR. Its arms are found among a view's in one pass, where the server's prover would
-- take more than even the largest budget.
CREATE FUNCTION arms(first int, last int) RETURNS text
  RETURN (SELECT string_agg(format('(shop = %s AND qty > %s)', i, i % 3), ' OR ') FROM generate_series(first, last) i);
SELECT route('SELECT count(*) FROM big WHERE ' || arms(1, 300));
CREATE TABLE few AS SELECT * FROM big WHERE id <= 10;
ANALYZE few;
CALL live('listed', 'SELECT shop, qty FROM few WHERE ' || arms(1, 2000));
SELECT route(query), verdict(query, 'listed'), forced(query), is_right(query)
  FROM concat('SELECT shop FROM few WHERE ', arms(3, 1500)) query;

-- A proof that no budget covers is given up.
SELECT forced(query), verdict(query, 'listed')
  FROM concat('SELECT shop FROM few WHERE ', replace(arms(3, 1500), 'qty >', 'qty > 1 +')) query;

-- Views that cannot answer use up none of the budget: these lack a column, a key or the rows.
CREATE TABLE shops AS SELECT i AS id, i % 5 AS town, i % 2 AS size FROM generate_series(0, 49) i;
ALTER TABLE shops ADD PRIMARY KEY (id);
ANALYZE shops;
DO $$ BEGIN
  FOR i IN 1..15 LOOP
    CALL live('no_column' || i, 'SELECT size, count(*) FROM big JOIN shops s ON s.id = shop GROUP BY 1');
    CALL live('no_key' || i, 'SELECT town, count(*) FROM big JOIN shops s ON s.id = shop JOIN small USING (shop) GROUP BY 1');
    CALL live('no_rows' || i, 'SELECT town, big.id FROM big JOIN shops s ON s.id = shop WHERE buyer = ' || i);
  END LOOP;
END $$;
SELECT livemv.invalidate_candidate('big_shops');
CALL live('towns', 'SELECT town, size, qty, count(*) FROM big JOIN shops s ON s.id = shop GROUP BY 1, 2, 3');
\set query 'SELECT town, count(*) FROM big JOIN shops s ON s.id = shop GROUP BY 1'
SELECT route(:'query'), verdict(:'query', 'no_column1'), verdict(:'query', 'no_key1');

-- A key that comes later lets a view through.
\set query 'SELECT qty, count(*) FROM big GROUP BY 1'
SELECT route(:'query');
ALTER TABLE big ALTER shop SET NOT NULL, ADD FOREIGN KEY (shop) REFERENCES shops;
SELECT livemv.refresh('towns') IS NOT NULL;
SELECT route(:'query');

-- The search goes past views that are stale, and past one that is dearer than the sources.
CREATE TABLE sales AS TABLE big;
CREATE INDEX ON sales (buyer);
ANALYZE sales;
DO $$ BEGIN
  FOR i IN 1..3 LOOP CALL live('stale' || i, 'SELECT shop, count(*) FROM sales GROUP BY 1'); END LOOP;
END $$;
INSERT INTO sales VALUES (0, 0, 0, 0);
CALL live('current', 'SELECT shop, qty, count(*) FROM sales GROUP BY 1, 2');
SELECT route('SELECT shop, count(*) FROM sales GROUP BY 1');
CALL live('padded', $$SELECT id, qty, repeat('x', 300) FROM sales$$);
CALL live('indexed', 'SELECT id, qty FROM sales');
CREATE INDEX ON indexed (id);
SELECT route('SELECT qty FROM sales WHERE id = 5');

-- A connection analyzes only the views on the tables that it has searched for.
CREATE FUNCTION analyzed() RETURNS bigint
  RETURN (SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'livemv view');
\c
SELECT qty FROM big WHERE buyer = 7 ORDER BY 1;
SELECT analyzed();
SELECT count(*) FROM few;
SELECT analyzed();
