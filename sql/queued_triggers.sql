-- Only a row that livemv has yet to capture sends a writer's reads to the sources.
\i include/routes.sql
CREATE TABLE shops (id int PRIMARY KEY);
INSERT INTO shops VALUES (1), (2);
CREATE TABLE orders (id int PRIMARY KEY, shop int REFERENCES shops DEFERRABLE INITIALLY DEFERRED, total int);
INSERT INTO orders VALUES (1, 1, 10), (2, 2, 20);
CREATE MATERIALIZED VIEW mv AS SELECT sum(total) FROM orders;
SELECT livemv.enable('mv', maintenance => 'immediate');

-- Reports the view, its definition and its route.
CREATE FUNCTION look() RETURNS boolean LANGUAGE plpgsql SET livemv.rewrite = off AS $$
BEGIN
  RAISE NOTICE '% = %: %', answer('TABLE mv'), answer(rtrim(pg_get_viewdef('mv'), ';')), route('TABLE mv');
  RETURN true;
END $$;
CREATE FUNCTION looks() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM look(); RETURN NEW; END';

-- A deferred foreign key, also while a cursor or a query has the table open.
BEGIN;
INSERT INTO orders VALUES (3, 1, 5);
SELECT look();
DECLARE open_orders CURSOR FOR TABLE orders;
FETCH open_orders;
SELECT look() FROM orders LIMIT 1;
COMMIT;

-- Users' triggers, before ours and after it, with a plain condition or none.
CREATE TRIGGER a AFTER INSERT OR UPDATE ON orders FOR EACH ROW WHEN (NEW.total > 0) EXECUTE FUNCTION looks();
CREATE TRIGGER z AFTER INSERT OR UPDATE OR DELETE ON orders EXECUTE FUNCTION looks();
INSERT INTO orders VALUES (4, 1, 1), (5, 1, 1);
UPDATE orders SET total = 2 WHERE total = 1;
DELETE FROM orders USING orders other WHERE orders.id = 5 AND other.id = 4;
DROP TRIGGER z ON orders;

-- COPY leaves its rows to the queue.
COPY orders FROM stdin;
6	1	100
7	1	100
\.
DROP TRIGGER a ON orders;

-- A condition that runs a query does so before the row is captured.
CREATE TRIGGER a AFTER INSERT ON orders FOR EACH ROW WHEN (NOT look()) EXECUTE FUNCTION looks();
INSERT INTO orders VALUES (8, 1, 1000);
DROP TRIGGER a ON orders;

-- A cursor that failed in a subtransaction has the table open no longer, and cannot stand for COPY.
CREATE TRIGGER a AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION looks();
BEGIN;
DECLARE failing CURSOR FOR SELECT 1 / (total - total) FROM orders;
SAVEPOINT s;
FETCH failing;
ROLLBACK TO s;
COPY orders FROM stdin;
9	1	10000
\.
COMMIT;
DROP TABLE orders CASCADE;

-- A row that is routed to a partition is queued. If a cascade moves it, the partition is closed by
-- the time that the parent's trigger fires.
CREATE TABLE orders (shop int REFERENCES shops ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED, total int)
  PARTITION BY RANGE (shop);
CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20);
CREATE MATERIALIZED VIEW mv AS SELECT sum(total) FROM orders;
SELECT livemv.enable('mv', maintenance => 'immediate');
BEGIN;
INSERT INTO orders VALUES (1, 10), (2, 20) RETURNING look();
SELECT look();
COMMIT;
CREATE TRIGGER z AFTER UPDATE ON shops FOR EACH ROW EXECUTE FUNCTION looks();
UPDATE shops SET id = 11 WHERE id = 1;
DROP TABLE orders CASCADE;

-- A match that relies on one foreign key is not held up by another that is deferred.
CREATE TABLE clerks (id int PRIMARY KEY);
CREATE TABLE orders (shop int NOT NULL REFERENCES shops, clerk int REFERENCES clerks DEFERRABLE INITIALLY DEFERRED,
                     total int);
CREATE MATERIALIZED VIEW mv AS SELECT shop, sum(total) FROM orders JOIN shops ON id = shop GROUP BY 1;
SELECT livemv.enable('mv', maintenance => 'immediate');
SET livemv.rewrite = force;
BEGIN;
INSERT INTO orders VALUES (2, 99, 5);
SELECT answer('SELECT sum(total) FROM orders'), route('SELECT sum(total) FROM orders');
ROLLBACK;
