-- livemv.redefine: a new definition under dependents, grants, indexes and comments.
\i include/views.sql
CREATE TABLE orders (id int, shop int, total int, note text);
INSERT INTO orders SELECT i, i % 100, i, 'n' || i FROM generate_series(1, 1000) i;
CREATE TABLE refunds (shop int, total int);
INSERT INTO refunds VALUES (1, 5);
SELECT live('daily', 'SELECT shop, sum(total) AS revenue FROM orders GROUP BY shop');
SELECT live('doubled', 'SELECT shop, revenue * 2 AS twice FROM daily');
SELECT live('lazy', 'SELECT shop % 2 AS odd, sum(revenue) FROM daily GROUP BY 1', 'deferred');
CREATE VIEW top AS SELECT max(revenue) FROM daily;
CREATE UNIQUE INDEX daily_shop ON daily (shop);
COMMENT ON COLUMN daily.revenue IS 'in cents';
GRANT SELECT ON daily TO PUBLIC;
CREATE VIEW captured AS SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger
  WHERE tgname LIKE 'livemv%' ORDER BY 1;
SELECT FROM audit();

-- Only the difference reaches the dependents.
SELECT livemv.redefine('daily',
  'SELECT shop, sum(total) AS revenue FROM orders WHERE id <> 7 GROUP BY shop');
SELECT pending FROM livemv.status WHERE view = 'lazy'::regclass;
SELECT method FROM livemv.refresh('lazy');
SELECT * FROM audit();

-- New columns rewrite the view alone. The first long value needs a TOAST table.
SELECT livemv.redefine('daily', $$
  SELECT shop, sum(total) AS revenue, count(*) AS n,
         (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) AS long
  FROM orders WHERE id NOT IN (7, 8) GROUP BY shop$$);
SELECT method FROM livemv.refresh('lazy');
SELECT * FROM audit();
SELECT shop, revenue, n, length(long) FROM daily WHERE shop = 8;
SELECT col_description('daily'::regclass, 2), has_table_privilege('public', 'daily', 'SELECT'),
       pg_get_indexdef('daily_shop'::regclass), max FROM top;

-- Triggers come and go with the sources.
SELECT livemv.redefine('daily', $$
  SELECT shop, sum(total) AS revenue, count(*) AS n, ''::text AS long FROM refunds GROUP BY shop$$);
TABLE captured;
INSERT INTO refunds VALUES (2, 6);
SELECT method FROM livemv.refresh('lazy');
SELECT wrong, behind FROM audit();

-- Writes before and after it in one transaction, and a savepoint.
BEGIN;
INSERT INTO refunds VALUES (3, 7);
SAVEPOINT before;
SELECT livemv.redefine('daily', $$
  SELECT shop, 1::bigint AS revenue, 1::bigint AS n, note AS long, id FROM orders WHERE id < 3$$);
TABLE daily;
ROLLBACK TO before;
SELECT livemv.redefine('daily', $$
  SELECT shop, -sum(total) AS revenue, count(*) AS n, ''::text AS long, 1 AS one
  FROM refunds GROUP BY shop$$);
INSERT INTO refunds VALUES (4, 8);
COMMIT;
SELECT method FROM livemv.refresh('lazy');
SELECT wrong, behind FROM audit();
SELECT * FROM doubled ORDER BY shop;
TABLE captured;

-- A plain view passes on its difference too, and a reader of whole rows sees the new column.
CREATE MATERIALIZED VIEW "Plain; view" AS SELECT id FROM orders;
SELECT live('next', 'SELECT id + 1 AS id FROM "Plain; view"');
SELECT FROM audit();
SELECT livemv.redefine('"Plain; view"', 'SELECT id FROM orders WHERE id > 2');
SELECT * FROM audit();
SELECT live('whole', 'SELECT to_jsonb(p) FROM "Plain; view" p WHERE id = 9');
SELECT livemv.redefine('"Plain; view"', 'SELECT id, note FROM orders WHERE id > 3;');
SELECT * FROM audit();
TABLE whole;

-- A cached plan that used the view follows its definition.
SELECT live('big', 'SELECT id FROM orders WHERE total > 990');
SET livemv.rewrite = force;
PREPARE count_big AS SELECT count(id) FROM orders WHERE total > 990;
EXECUTE count_big;
SELECT livemv.redefine('big', 'SELECT id FROM orders WHERE total > 995');
EXECUTE count_big;
SELECT livemv.redefine('big', 'SELECT id, total FROM orders WHERE total > 900');
EXECUTE count_big;
SELECT rewrites FROM livemv.status WHERE view = 'big'::regclass;
SET livemv.rewrite = off;

-- An unpopulated view stays so.
CREATE MATERIALIZED VIEW empty AS SELECT id FROM orders WITH NO DATA;
SELECT livemv.redefine('empty', 'SELECT id, shop FROM orders WHERE id = 1');
TABLE empty;
REFRESH MATERIALIZED VIEW empty;
TABLE empty;

-- What does not fit changes nothing.
SELECT live('small', 'SELECT id, note FROM orders WHERE id < 3');
CREATE UNIQUE INDEX ON small (id);
CREATE VIEW via AS TABLE small;
CREATE MATERIALIZED VIEW beyond AS TABLE via;
CREATE TEMP TABLE passing (id int, note text);
\set SHOW_CONTEXT never
SELECT livemv.redefine('small', 'SELECT id FROM orders');
SELECT livemv.redefine('small', 'SELECT shop, note FROM orders');
SELECT livemv.redefine('small', 'SELECT id::bigint, note FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note COLLATE "C" AS note FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note, id FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note, ROW(1, 2) AS r FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note, NULL::small AS r FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note, random() FROM orders');
SELECT livemv.redefine('small', 'SELECT id, note, 1 / (id - 5) AS x FROM orders');
SELECT livemv.redefine('small', 'SELECT shop AS id, note FROM orders');
SELECT livemv.redefine('small', 'SELECT id, nothing FROM orders');
SELECT livemv.redefine('small', 'TABLE beyond');
SELECT livemv.redefine('small', 'TABLE passing');
SELECT livemv.redefine('small', 'TABLE via; DROP TABLE orders');
SELECT livemv.redefine('small', 'DELETE FROM orders RETURNING id, note');
SELECT livemv.redefine('small', 'WITH d AS (DELETE FROM orders RETURNING id, note) TABLE d');
SELECT livemv.redefine('small', 'SELECT id, note INTO elsewhere FROM orders');
SELECT livemv.redefine('small', NULL);
SELECT livemv.redefine('via', 'SELECT 1');
SELECT livemv.redefine('small', 'SELECT id, note FROM orders') FROM small;
SELECT * FROM small ORDER BY id;
SELECT wrong, behind FROM audit();

-- It takes the view's owner, who needs the same rights as for enable.
CREATE ROLE regress_redefiner;
SET ROLE regress_redefiner;
SELECT livemv.redefine('small', 'SELECT id, note FROM orders');
RESET ROLE;
GRANT SELECT, TRIGGER ON orders TO regress_redefiner;
ALTER MATERIALIZED VIEW small OWNER TO regress_redefiner;
SELECT livemv.redefine('small', $$SELECT shop AS id, ''::text AS note FROM refunds$$);
GRANT SELECT ON refunds TO regress_redefiner;
SET ROLE regress_redefiner;
SELECT livemv.redefine('small', $$SELECT shop AS id, ''::text AS note FROM refunds$$);
SELECT livemv.redefine('small', 'SELECT id, note FROM orders WHERE id = 5');
TABLE small;
RESET ROLE;
DROP OWNED BY regress_redefiner CASCADE;
DROP ROLE regress_redefiner;
