-- A constraint that a maintained table's query cannot break does not make its writers wait.
\i include/views.sql
\pset format unaligned
\pset tuples_only on
CREATE TABLE shops (id int PRIMARY KEY, name text NOT NULL, region text);
CREATE TABLE orders (id int PRIMARY KEY, shop int NOT NULL REFERENCES shops, at timestamptz NOT NULL, total numeric NOT NULL, note text);
INSERT INTO shops VALUES (1, 'Ayr'), (2, 'Bath');
INSERT INTO orders VALUES (1, 1, '2025-01-01', 5, 'a');
CREATE FUNCTION may_lag(columns text, query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  result boolean;
BEGIN
  EXECUTE format('CREATE TABLE kept (%s)', columns);
  PERFORM livemv.maintain_table('kept', query);
  result := (SELECT maintenance = 'auto' FROM livemv.status WHERE view = 'kept'::regclass);
  DROP TABLE kept;
  RETURN result;
END $$;
-- It lists the cases that are judged wrongly.
SELECT * FROM (VALUES
  (true, 'shop bigint PRIMARY KEY, n int NOT NULL, total numeric NOT NULL', 'SELECT shop, count(*), sum(total) FROM orders GROUP BY 1'),
  (true, 'day date PRIMARY KEY, n bigint', 'SELECT at::date, count(*) FROM orders GROUP BY 1'),
  (true, 'id int PRIMARY KEY, name varchar NOT NULL', 'SELECT o.id, name FROM orders o JOIN shops s ON s.id = shop'),
  (true, 'id int PRIMARY KEY, name text, n bigint NOT NULL', 'SELECT s.id, name, count(o.id) FROM shops s LEFT JOIN orders o ON s.id = shop GROUP BY 1, 2'),
  (true, 'shop int PRIMARY KEY, id int', 'SELECT DISTINCT ON (shop) shop, id FROM orders ORDER BY shop, at'),
  (true, 'note text UNIQUE, n bigint', 'SELECT note, count(*) FROM orders GROUP BY 1'),
  (true, 'note text PRIMARY KEY', 'SELECT note FROM orders WHERE note IS NOT NULL GROUP BY 1'),
  (true, 'shop int PRIMARY KEY, n bigint NOT NULL', 'SELECT * FROM (SELECT shop, count(*) FROM orders GROUP BY 1) g WHERE count > 0'),
  (false, 'note text PRIMARY KEY', 'SELECT note FROM orders GROUP BY 1'),
  (false, 'shop int PRIMARY KEY, note text', 'SELECT shop, note FROM orders GROUP BY 1, 2'),
  (false, 'id int PRIMARY KEY', 'SELECT s.id FROM shops s JOIN orders o ON s.id = shop'),
  (false, 'id int PRIMARY KEY', 'SELECT s.id FROM shops s LEFT JOIN orders o ON s.id = shop'),
  (false, 'id int UNIQUE, o int NOT NULL', 'SELECT s.id, max(o.id) FROM shops s LEFT JOIN orders o ON s.id = shop WHERE s.id = 1 GROUP BY 1'),
  (false, 'total int PRIMARY KEY', 'SELECT total FROM orders GROUP BY 1'),
  (false, 'total numeric NOT NULL', 'SELECT sum(total) FROM orders'),
  (false, 'shop int UNIQUE', 'SELECT shop FROM orders GROUP BY ROLLUP (1)'),
  (false, 'shop int PRIMARY KEY, i int', 'SELECT shop, generate_series(1, count(*)) FROM orders GROUP BY 1'),
  (false, 'shop int PRIMARY KEY DEFERRABLE', 'SELECT shop FROM orders GROUP BY 1'),
  (false, 'shop int PRIMARY KEY CHECK (shop > 0)', 'SELECT shop FROM orders GROUP BY 1')
) cases (expected, columns, query) WHERE may_lag(columns, query) IS DISTINCT FROM expected;

CREATE TABLE totals (shop int PRIMARY KEY, total numeric NOT NULL);
SELECT livemv.maintain_table('totals', 'SELECT shop, sum(total) FROM orders GROUP BY 1', 'deferred');
INSERT INTO orders VALUES (2, 1, '2025-01-02', 6), (3, 2, '2025-01-02', 7);
TABLE totals;
SELECT method FROM livemv.refresh('totals');
TABLE totals ORDER BY 1;
UPDATE orders SET shop = 3 - shop;
SELECT method FROM livemv.refresh('totals', 'merge');
TABLE totals ORDER BY 1;

-- A trigger would make every writer wait.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER audit AFTER INSERT ON totals EXECUTE FUNCTION nothing();
\echo :SQLSTATE

BEGIN;
SET LOCAL client_min_messages = warning;
ALTER TABLE totals ADD CHECK (total > 0);
ROLLBACK;

-- The constraint holds when the guarantee goes.
ALTER TABLE orders ALTER shop DROP NOT NULL;
INSERT INTO orders VALUES (4, NULL, '2025-01-03', 1);
ALTER TABLE orders ALTER shop SET NOT NULL;
SELECT maintenance FROM livemv.status;
SELECT livemv.enable('totals', 'immediate');
CREATE TRIGGER audit AFTER INSERT ON totals EXECUTE FUNCTION nothing();
