-- A maintained table follows its query, whatever its shape, and takes no direct write.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE orders (id int PRIMARY KEY, shop text, total numeric);
INSERT INTO orders VALUES (1, 'a', 10), (2, 'a', 5), (3, 'b', 7);
CREATE VIEW state AS SELECT view, maintenance, fresh, livemv.verify(view) FROM livemv.status;
CREATE VIEW leftovers AS
  SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_') AS relations,
         (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_') AS triggers;

-- Rows that are right stay where they are, and the others go.
CREATE TABLE totals (shop text, n bigint, revenue numeric);
INSERT INTO totals VALUES ('gone', 1, 1), ('b', 1, 7);
SELECT livemv.maintain_table('totals', 'SELECT shop, count(*), sum(total) FROM orders GROUP BY 1');
SELECT ctid, * FROM totals ORDER BY shop;
BEGIN;
INSERT INTO orders VALUES (4, 'c', 1);
UPDATE orders SET total = 6 WHERE id = 2;
TABLE totals ORDER BY shop;
COPY totals (shop, revenue) TO STDOUT;
COMMIT;
TABLE state;

-- It answers other queries.
SET livemv.rewrite = force;
EXPLAIN (COSTS OFF) SELECT sum(total) FROM orders WHERE shop = 'a';
SELECT sum(total) FROM orders WHERE shop = 'a';
RESET livemv.rewrite;

-- Direct writes.
INSERT INTO totals VALUES ('x', 1, 1);
\set VERBOSITY terse
UPDATE totals SET n = 0 WHERE false;
DELETE FROM totals;
TRUNCATE totals;
COPY totals FROM PROGRAM 'true';
MERGE INTO totals USING orders ON false WHEN NOT MATCHED THEN INSERT VALUES ('x');
SET session_replication_role = replica;
DELETE FROM totals;
RESET session_replication_role;
DROP TRIGGER livemv_guard ON totals;
SELECT fresh, stale_reason FROM livemv.status;
SELECT inserted, deleted FROM livemv.refresh('totals');
TRUNCATE totals;
\set VERBOSITY default

-- Without its guard it is stale, and it is put right when the guard is back.
ALTER TABLE totals DISABLE TRIGGER ALL;
DELETE FROM totals WHERE shop = 'a';
SELECT fresh, stale_reason FROM livemv.status;
TABLE totals ORDER BY shop;
ALTER TABLE totals ENABLE TRIGGER ALL;
TABLE state;
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = 'totals'::regclass;

-- A refresh only ever applies the difference.
SELECT method, inserted, deleted FROM livemv.refresh('totals', 'swap');
SELECT livemv.enable('totals', maintenance => 'deferred');
DELETE FROM orders WHERE id = 4;
TABLE state;
SELECT count(*) FROM (SELECT FROM totals FOR UPDATE) locked;
TABLE state;
SELECT livemv.enable('totals', maintenance => 'manual');
INSERT INTO orders VALUES (4, 'c', 1);
SELECT method, inserted, deleted FROM livemv.refresh('totals');
-- A constraint makes it immediate.
ALTER TABLE totals ADD PRIMARY KEY (shop);
INSERT INTO orders VALUES (5, 'd', 2);
TABLE state;

-- Views and tables on it get each change once.
CREATE MATERIALIZED VIEW overall WITH (livemv.maintenance = immediate) AS
  SELECT count(*) AS shops, sum(n) AS orders FROM totals;
CREATE TABLE copied (shops bigint NOT NULL, orders numeric);
SELECT livemv.maintain_table('copied', 'TABLE overall');
BEGIN;
INSERT INTO orders VALUES (6, 'e', 1), (7, 'a', 1);
TABLE copied;
COMMIT;
TABLE state;
TRUNCATE orders;
TABLE copied;
INSERT INTO orders VALUES (1, 'a', 10), (2, 'a', 5), (3, 'b', 7);
TABLE copied;
SELECT livemv.maintain_table('totals', 'SELECT ''all'', shops, orders FROM copied');
DROP TABLE copied;
DROP MATERIALIZED VIEW overall;

-- DDL that would break the fit is refused, and other DDL is followed.
ALTER TABLE totals ADD extra int;
\set VERBOSITY terse
ALTER TABLE totals DROP n;
ALTER TABLE totals SET UNLOGGED;
CREATE TABLE child () INHERITS (totals);
CREATE TABLE parent (LIKE totals) PARTITION BY LIST (shop);
ALTER TABLE parent ATTACH PARTITION totals DEFAULT;
\set VERBOSITY default
ALTER TABLE totals RENAME revenue TO income;
ALTER TABLE totals ALTER income TYPE numeric(8, 2);
ALTER TABLE totals ALTER n TYPE bigint USING n + 1;
ALTER TABLE totals ADD big boolean GENERATED ALWAYS AS (income > 10) STORED;
VACUUM FULL totals;
UPDATE orders SET total = 11 WHERE id = 3;
TABLE totals ORDER BY shop;
TABLE state;

-- Both calls roll back, and a second call replaces the query.
BEGIN;
SELECT livemv.release_table('totals');
DELETE FROM totals;
ROLLBACK;
SELECT livemv.maintain_table('totals', 'SELECT shop, count(*), max(total) FROM orders GROUP BY 1');
INSERT INTO orders VALUES (4, 'b', 20);
TABLE totals ORDER BY shop;
SELECT livemv.release_table('totals');
SELECT livemv.release_table('totals');
BEGIN;
SELECT livemv.maintain_table('totals', 'SELECT id::text, 1, total FROM orders');
ROLLBACK;
DELETE FROM totals WHERE shop = 'a' RETURNING *;
TABLE leftovers;

-- Columns match by name if they can. Dropped ones, casts and collations make no difference.
CREATE TABLE "odd; ""name" (lost text, n int, gone int, shop varchar(3) COLLATE "C", top numeric(5, 1));
INSERT INTO "odd; ""name" VALUES ('long lost', 2, 0, 'a', 10);
ALTER TABLE "odd; ""name" DROP lost, DROP gone;
SELECT livemv.maintain_table('"odd; ""name"',
  'SELECT shop, max(total) AS top, count(*) AS n FROM orders GROUP BY shop');
BEGIN;
INSERT INTO orders VALUES (5, 'a', 12.34);
SELECT o, * FROM "odd; ""name" o WHERE o IS NOT NULL ORDER BY shop;
CREATE MATERIALIZED VIEW filled WITH (livemv.maintenance = deferred) AS
  SELECT shop, o IS NOT NULL AS filled FROM "odd; ""name" o;
INSERT INTO orders VALUES (6, 'c', 1);
SELECT livemv.verify('filled');
SELECT * FROM filled ORDER BY shop;
TRUNCATE orders;
INSERT INTO orders VALUES (1, 'z', 1);
SELECT o, * FROM "odd; ""name" o WHERE o IS NOT NULL;
ROLLBACK;
INSERT INTO orders VALUES (5, 'a', 12.34);
SELECT ctid IS NOT NULL AS stored, * FROM "odd; ""name" ORDER BY shop;
ALTER TABLE "odd; ""name" DISABLE TRIGGER ALL;
SELECT o, * FROM "odd; ""name" o ORDER BY shop;
DROP TABLE "odd; ""name";

CREATE TABLE shops (gone int, n bigint, shop text);
ALTER TABLE shops DROP gone;
SELECT livemv.maintain_table('shops', 'SELECT shop, count(*) AS n FROM orders GROUP BY shop');
SET livemv.rewrite = force;
EXPLAIN (COSTS OFF) SELECT NULL::int, shop, count(*) FROM orders GROUP BY shop;
SELECT NULL::int, shop, count(*) FROM orders GROUP BY shop ORDER BY shop;
RESET livemv.rewrite;
SELECT livemv.maintain_table('shops',
  'SELECT shop, id AS n FROM orders UNION SELECT DISTINCT shop, 0 FROM orders');
DELETE FROM orders WHERE shop = 'b';
TABLE shops ORDER BY shop, n;
TABLE state;

-- A migration of a source. The table keeps its own column types.
SELECT livemv.maintain_table('totals', 'SELECT shop, max(id), sum(total) FROM orders GROUP BY 1');
CREATE MATERIALIZED VIEW highest WITH (livemv.rewrite) AS SELECT max(n) FROM totals;
SELECT livemv.suspend('orders');
INSERT INTO orders VALUES (9, 'c', 1);
SELECT view, fresh, stale_reason FROM livemv.status ORDER BY view::text;
TABLE highest;
BEGIN;
ALTER TABLE orders ALTER id TYPE text;
\set VERBOSITY sqlstate
SELECT livemv.resume('orders');
\set VERBOSITY default
ROLLBACK;
ALTER TABLE orders ALTER id TYPE bigint;
SELECT livemv.resume('orders');
INSERT INTO orders VALUES (10, 'c', 1);
TABLE state ORDER BY view::text;
TABLE highest;
SELECT livemv.redefine('totals', 'SELECT 1');
SELECT livemv.redefine('highest', 'SELECT min(n) AS max FROM totals');
DROP MATERIALIZED VIEW highest;
SELECT livemv.release_table('totals');

-- Bad calls.
SELECT livemv.maintain_table('totals', 'SELECT shop FROM orders');
SELECT livemv.maintain_table('totals', 'SELECT shop, shop, total FROM orders');
SELECT livemv.maintain_table('totals', 'SELECT shop, nothing, total FROM orders');
SELECT livemv.maintain_table('totals', 'SELECT shop, id, random() FROM orders');
SELECT livemv.maintain_table('totals', 'SELECT id::text, id, total FROM orders', 'deferred');
\set VERBOSITY terse
SELECT livemv.maintain_table('totals', 'SELECT 1; DROP TABLE orders');
SELECT livemv.maintain_table('totals', 'SELECT * INTO other FROM orders');
SELECT livemv.maintain_table('totals', 'WITH d AS (DELETE FROM orders RETURNING *) TABLE d');
SELECT livemv.maintain_table('totals', '');
SELECT livemv.maintain_table('totals', NULL);
SELECT livemv.maintain_table(NULL, 'SELECT 1');
SELECT livemv.maintain_table('state', 'SELECT 1');
SELECT livemv.maintain_table('parent', 'SELECT 1');
SELECT livemv.maintain_table('pg_description', 'SELECT 1');
CREATE TEMP TABLE scratch (LIKE orders);
SELECT livemv.maintain_table('scratch', 'TABLE orders');
SELECT livemv.maintain_table('totals', 'SELECT shop, id, total FROM scratch');
SELECT livemv.enable('totals');

-- A source cannot go unless the query goes too.
\set VERBOSITY sqlstate
DROP TABLE orders;
DROP TABLE orders CASCADE;
\set VERBOSITY default
DELETE FROM shops;
TABLE leftovers;
