-- Views that compare their rows with the clock follow it with no schedule. Rows here are a fraction
-- of a second from their bounds, so each check compares a view with its definition in one transaction.
\i include/views.sql
\pset format unaligned
SET livemv.on_stale = compute;

CREATE TABLE shops (id int PRIMARY KEY, opens timestamptz);
CREATE TABLE orders (id int PRIMARY KEY, shop int, at timestamptz, total int);
CREATE INDEX ON orders (at);
CREATE INDEX ON orders (shop);
INSERT INTO shops SELECT i, now() + i * interval '100 ms' FROM generate_series(0, 19) i;
INSERT INTO orders SELECT i, i % 20, now() - interval '1 hour' + i * interval '1 min', i
FROM generate_series(-3000, 3000) i WHERE i NOT BETWEEN 1 AND 20 AND i NOT BETWEEN 61 AND 80;
ANALYZE shops, orders;

SELECT name, live(name, definition) FROM (VALUES
  ('recent', $$SELECT id, total FROM orders WHERE at > now() - interval '1 hour'$$),
  ('between', $$SELECT shop, sum(total), max(at) FROM orders WHERE at BETWEEN now() - interval '1 hour' AND now() GROUP BY 1$$),
  ('filters', $$SELECT count(*) FILTER (WHERE at >= current_timestamp(2) - interval '1 hour') AS hour,
                       sum(CASE WHEN at::timestamp < localtimestamp THEN total END) FROM orders$$),
  ('aged', $$SELECT shop, count(*) FROM orders WHERE now() - at < '1 hour' GROUP BY 1$$),
  ('shifted', $$SELECT count(*) FROM orders WHERE at + interval '1 hour' <= transaction_timestamp()$$),
  ('outer', $$SELECT s.id, count(o.id) FROM shops s LEFT JOIN orders o
              ON shop = s.id AND at < now() - interval '1 hour' AND opens < now() GROUP BY 1$$),
  ('quiet', $$SELECT shop FROM orders WHERE at < '2000-01-01' OR id > 9000 GROUP BY 1 HAVING max(at) < now()$$),
  ('first', $$SELECT DISTINCT ON (shop) shop, id FROM orders WHERE at > now() - interval '1 hour' ORDER BY shop, at, id$$),
  ('listed', $$SELECT shop, array_agg(id ORDER BY id) FILTER (WHERE at < now()) FROM orders WHERE id > 2950 GROUP BY 1$$),
  ('today', $$SELECT count(*) FROM orders WHERE at::date = current_date$$)
) v (name, definition);
SELECT live('upon', 'SELECT sum(total) FROM recent');
SELECT wrong FROM audit();

-- Each of these is about to enter or leave a window.
CREATE PROCEDURE add_orders(first int) LANGUAGE sql AS $$
  INSERT INTO orders SELECT first + i, i % 20, now() - i % 2 * interval '1 hour' + i * interval '10 ms', i
  FROM generate_series(1, 30) i $$;
CALL add_orders(10000);
SELECT FROM pg_sleep(0.1);
SELECT wrong, recomputed FROM audit();

-- A writer folds at the view's time, and a refresh ticks.
UPDATE orders SET total = total + 1, shop = shop / 2 WHERE id > 10020;
SELECT FROM pg_sleep(0.3);
SELECT wrong, recomputed FROM audit();
SET livemv.on_stale = serve;
SELECT count(*) FROM recent WHERE id > 10000;
BEGIN;
SELECT count(livemv.refresh(view::text, 'incremental')) FROM livemv.status;
SELECT wrong, behind, recomputed FROM audit();
COMMIT;
SELECT count(*) FROM recent WHERE id > 10000;

-- A tick and a read cost the rows that crossed.
SET livemv.on_stale = compute;
CALL add_orders(20000);
SELECT FROM pg_sleep(0.35);
CREATE FUNCTION reads_few(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  before numeric = rows_read('orders');
BEGIN
  EXECUTE statement;
  RETURN rows_read('orders') - before < 200;
END $$;
SET livemv.allowance = '1 s';
SELECT name, reads_few(format('SELECT count(*) FROM %I', name)) AS read,
       reads_few(format('SELECT livemv.refresh(%L, ''incremental'')', quote_ident(name))) AS tick
FROM unnest('{recent, filters, aged, shifted, today}'::text[]) name;

-- Rows that the clock has left alone are fresh, and on_stale = error does not mind the clock.
SELECT livemv.is_fresh('recent') AS recent, livemv.is_fresh('quiet') AS quiet;
SET livemv.on_stale = error;
SELECT differing('quiet'), differing('upon');
SET livemv.on_stale = compute;

-- A query that never names the view is exact too.
CREATE VIEW young AS SELECT count(*) FROM orders WHERE now() - at < '1 hour' AND shop = 1;
CALL add_orders(30000);
SELECT FROM pg_sleep(0.35);
BEGIN;
SELECT count AS wanted FROM young \gset
SET LOCAL livemv.rewrite = force;
SELECT count = :wanted FROM young;
SELECT view, reason FROM livemv.explain_rewrite('TABLE young') WHERE used;
COMMIT;

-- The date is that of the pinned zone.
SELECT settings, unstable FROM livemv.explain_definition('today');

-- Any other use of the clock needs a schedule.
\set VERBOSITY sqlstate
SELECT live('ages', 'SELECT now() - at AS age FROM orders');
SELECT live('oldest', $$SELECT shop FROM orders GROUP BY 1 HAVING max(now() - at) > '1 hour'$$);
SELECT live('by_statement', 'SELECT id FROM orders WHERE at > statement_timestamp()');
SELECT livemv.clock(true);
