-- The candidate set.
\i include/routes.sql
SET livemv.rewrite = force;

CREATE TABLE orders (shop int, total int);
CREATE TABLE shops (id int);
INSERT INTO orders VALUES (1, 10), (2, 20);
CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 * 2; END';
CREATE MATERIALIZED VIEW by_shop AS SELECT shop, sum(total) FROM orders GROUP BY shop;
CREATE MATERIALIZED VIEW "Doubled" AS SELECT twice(id) FROM shops;
CREATE MATERIALIZED VIEW plain AS TABLE shops;
PREPARE sums AS SELECT shop, sum(total) FROM orders GROUP BY shop;
SELECT route('EXECUTE sums'), livemv.update_candidates();

-- A new candidate reaches cached plans.
SELECT livemv.enable('by_shop', maintenance => 'manual'), livemv.enable('"Doubled"', maintenance => 'manual');
SELECT route('EXECUTE sums');
SELECT * FROM livemv.candidates();
SELECT view FROM livemv.candidates('shops');

-- Readiness is read at each call.
INSERT INTO orders VALUES (3, 30);
SELECT readiness FROM livemv.candidates('orders');
REFRESH MATERIALIZED VIEW by_shop WITH NO DATA;
SELECT readiness, route('EXECUTE sums') FROM livemv.candidates('orders');
REFRESH MATERIALIZED VIEW by_shop;
SELECT readiness, route('EXECUTE sums') FROM livemv.candidates('orders');

-- Every spelling of a name is one entry, and each of three calls brings it back.
SELECT livemv.invalidate_candidate('public.BY_SHOP');
SELECT livemv.invalidate_candidate('"by_shop"'), livemv.invalidate_candidate('by_shop'::regclass);
SELECT route('EXECUTE sums');
SELECT * FROM livemv.explain_rewrite('SELECT sum(total) FROM orders');
SELECT livemv.refresh_candidate(current_database() || '.public.by_shop');
SELECT route('EXECUTE sums');
SELECT livemv.invalidate_candidate('by_shop'), livemv.update_candidates(), route('EXECUTE sums');
SELECT livemv.invalidate_candidate('by_shop'), livemv.enable('by_shop'), route('EXECUTE sums');

-- What is not a live view gives false.
SELECT name, livemv.refresh_candidate(name), livemv.invalidate_candidate(name)
  FROM unnest(ARRAY['nothing', 'nowhere.nothing', 'orders', 'plain', 'doubled', '', 'a.b.c.d', '"']) name;

-- The rewrite option.
SELECT livemv.enable('by_shop', rewrite => false);
SELECT livemv.refresh_candidate('by_shop'), livemv.invalidate_candidate('by_shop'),
       livemv.update_candidates(), route('EXECUTE sums');
SELECT livemv.enable('by_shop', rewrite => true);

-- Changes are transactional.
BEGIN;
SELECT livemv.invalidate_candidate('by_shop'), route('EXECUTE sums');
SAVEPOINT s;
SELECT livemv.refresh_candidate('by_shop'), route('EXECUTE sums');
ROLLBACK TO s;
SELECT route('EXECUTE sums');
ROLLBACK;
SELECT route('EXECUTE sums');
BEGIN READ ONLY;
SELECT livemv.invalidate_candidate('by_shop');
ROLLBACK;

-- A call that changes nothing invalidates no plan. The function is called once for each planning.
CREATE FUNCTION planned() RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE NOTICE 'planned'; RETURN 1; END $$;
PREPARE watched AS SELECT planned() FROM shops, by_shop, orders LIMIT 0;
SET client_min_messages = warning;
EXECUTE watched;
RESET client_min_messages;
SELECT livemv.update_candidates(), livemv.refresh_candidate('by_shop'), livemv.invalidate_candidate('plain');
EXECUTE watched;

-- A view whose analysis fails is removed, and the others stay.
CREATE TEMPORARY TABLE popups () INHERITS (shops);
SELECT livemv.update_candidates(), route('EXECUTE sums');
SELECT livemv.refresh_candidate('"Doubled"');
DROP TABLE popups;
SELECT livemv.refresh_candidate('"Doubled"'), livemv.update_candidates();

-- The index follows a plain view that is replaced under a candidate.
CREATE VIEW base AS SELECT shop AS key FROM orders;
CREATE MATERIALIZED VIEW keys AS SELECT key FROM base;
SELECT livemv.enable('keys');
SELECT route('SELECT shop FROM orders');
CREATE OR REPLACE VIEW base AS SELECT id AS key FROM shops;
SELECT route('SELECT shop FROM orders'), route('SELECT id FROM shops');

-- A withdrawn view leaves nothing behind.
SELECT livemv.invalidate_candidate('by_shop'), livemv.invalidate_candidate('keys');
SELECT livemv.disable('by_shop');
DROP MATERIALIZED VIEW keys;
SELECT count(*) FROM livemv.withdrawn_views;
SELECT view FROM livemv.candidates();
