-- Rights are those of the query as written, and only a trusted owner's view is substituted.
\i include/routes.sql
SET livemv.rewrite = force;

CREATE ROLE regress_owner;
CREATE ROLE regress_analyst;
CREATE ROLE regress_reader;
GRANT CREATE ON SCHEMA public TO PUBLIC;

SET ROLE regress_owner;
CREATE TABLE orders (id int, shop int, total int);
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30);
GRANT SELECT, TRIGGER ON orders TO regress_analyst;
GRANT SELECT (shop) ON orders TO regress_reader;
SET ROLE regress_analyst;
CREATE MATERIALIZED VIEW by_shop AS SELECT shop, count(*), sum(total) FROM orders GROUP BY shop;
SELECT livemv.enable('by_shop', maintenance => 'manual', on_stale => 'compute');
PREPARE counts AS SELECT shop, count(*) FROM orders GROUP BY shop;
PREPARE sums AS SELECT shop, sum(total) FROM orders GROUP BY shop;

-- Only the source's owner gives trust, and cached plans follow.
SELECT route('EXECUTE counts');
SELECT * FROM livemv.explain_rewrite('SELECT count(*) FROM orders');
SELECT livemv.trust('regress_analyst', 'orders');
SET ROLE regress_owner;
SELECT livemv.trust('regress_analyst', 'orders'), livemv.trust('regress_analyst', 'orders');
SELECT route('EXECUTE counts');
SELECT livemv.untrust('regress_analyst', 'orders');
SELECT route('EXECUTE counts');
RESET ROLE;
GRANT regress_owner TO regress_analyst;
DISCARD PLANS;
SELECT route('EXECUTE counts');
REVOKE regress_owner FROM regress_analyst;
SELECT route('EXECUTE counts');
SELECT livemv.trust('regress_analyst', 'orders');
BEGIN;
ALTER TABLE orders OWNER TO regress_reader;
SELECT route('EXECUTE counts');
ROLLBACK;
SELECT livemv.trust(NULL, 'orders');
SELECT livemv.trust('regress_analyst', 'pg_tables');

-- Trust follows a source that is renamed or moved, and ends with it.
BEGIN;
CREATE SCHEMA moved;
GRANT USAGE ON SCHEMA moved TO PUBLIC;
ALTER TABLE orders RENAME TO sales;
ALTER TABLE sales SET SCHEMA moved;
ALTER SCHEMA moved RENAME TO archive;
SELECT route('SELECT count(*) FROM archive.sales');
DROP TABLE archive.sales CASCADE;
SELECT count(*) FROM livemv.trusted_roles;
ROLLBACK;

-- Nor does it pass to another role of the same name.
BEGIN;
CREATE ROLE regress_temp;
GRANT SELECT, TRIGGER ON orders TO PUBLIC;
CREATE TABLE other ();
SELECT livemv.trust('regress_temp', 'orders');
SAVEPOINT trusted;
DROP ROLE regress_temp;
ROLLBACK TO trusted;
DROP OWNED BY regress_temp;
DROP ROLE regress_temp;
CREATE ROLE regress_temp;
ALTER MATERIALIZED VIEW by_shop OWNER TO regress_temp;
SELECT route('EXECUTE counts');
SELECT livemv.trust('regress_temp', 'other');
SELECT route('SELECT count(*) FROM orders');
SELECT livemv.trust('regress_temp', 'orders');
SELECT route('EXECUTE counts');
ALTER MATERIALIZED VIEW by_shop OWNER TO regress_analyst;
SELECT livemv.untrust('regress_temp', 'orders'), livemv.untrust('regress_temp', 'other');
DROP ROLE regress_temp;
ROLLBACK;

-- The reader needs rights on the source's columns, and none on the view.
SET ROLE regress_reader;
SELECT route('EXECUTE counts');
EXECUTE sums;
SELECT * FROM livemv.explain_rewrite('SELECT sum(total) FROM orders');
TABLE by_shop;

-- Nor does a stored result stand in for a function that the reader may not call.
SET ROLE regress_owner;
CREATE FUNCTION score(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 * 7; END';
CREATE MATERIALIZED VIEW scores AS SELECT score(shop) FROM orders;
SELECT livemv.enable('scores'), livemv.invalidate_candidate('scores'), livemv.refresh_candidate('scores');
PREPARE scored AS SELECT score(shop) FROM orders;
SET ROLE regress_reader;
SELECT route('EXECUTE scored');
SET ROLE regress_owner;
REVOKE EXECUTE ON FUNCTION score FROM PUBLIC;
SELECT route('EXECUTE scored');
SET ROLE regress_reader;
EXECUTE scored;

-- Nor for one that another function calls.
SET ROLE regress_owner;
CREATE FUNCTION grade(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN score($1); END';
CREATE MATERIALIZED VIEW grades WITH (livemv.rewrite) AS SELECT grade(shop) FROM orders;
SELECT route('SELECT grade(shop) FROM orders');
SET ROLE regress_reader;
\set VERBOSITY terse
SELECT grade(shop) FROM orders;
\set VERBOSITY default
RESET ROLE;
DROP MATERIALIZED VIEW grades;
SET ROLE regress_reader;

-- The candidate functions are for a view's owner.
SELECT livemv.invalidate_candidate('scores');
SELECT livemv.refresh_candidate('scores');
SELECT livemv.update_candidates();
RESET ROLE;
DROP MATERIALIZED VIEW scores;

-- A security barrier still stands when the rows behind it come from a view.
CREATE MATERIALIZED VIEW copied AS SELECT shop, total FROM orders;
SELECT livemv.enable('copied');
CREATE VIEW second_shop WITH (security_barrier) AS SELECT shop, total FROM orders WHERE shop * 1 * 1 = 2;
CREATE FUNCTION shown(int) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.001
  AS $$ BEGIN RAISE NOTICE 'sees %', $1; RETURN true; END $$;
SELECT route('SELECT * FROM second_shop WHERE shown(total)');
DROP MATERIALIZED VIEW copied;

-- A policy applies on top of the view, but not while the view's owner is filtered too.
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_shop ON orders TO regress_reader USING (shop = 2);
SET ROLE regress_reader;
SELECT route('EXECUTE counts');
EXECUTE counts;
RESET ROLE;
ALTER ROLE regress_analyst BYPASSRLS;
DISCARD PLANS;
REFRESH MATERIALIZED VIEW by_shop;
SET ROLE regress_reader;
SELECT route('EXECUTE counts');
EXECUTE counts;
RESET ROLE;
ALTER ROLE regress_analyst NOBYPASSRLS;
SET ROLE regress_reader;
SELECT route('EXECUTE counts');

-- By name, the reader needs rights on the view alone, and the source's policies do not apply.
SET ROLE regress_owner;
CREATE FUNCTION noted(label text) RETURNS bool LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE NOTICE '% runs as %', label, current_user; RETURN true; END $$;
CREATE MATERIALIZED VIEW totals AS SELECT sum(total) FROM orders;
CREATE MATERIALIZED VIEW checked AS SELECT sum(total) FROM orders HAVING noted('the definition');
SELECT livemv.enable('totals', maintenance => 'manual', on_stale => 'compute');
SET client_min_messages = warning;
SELECT livemv.enable('checked', maintenance => 'manual', on_stale => 'compute');
INSERT INTO orders VALUES (4, 1, 40);
RESET client_min_messages;
SET ROLE regress_reader;
TABLE totals;
TABLE checked;
SET livemv.on_stale = error;
TABLE totals;
RESET livemv.on_stale;
SET ROLE regress_owner;
GRANT SELECT ON totals, checked TO regress_reader;
SET ROLE regress_reader;
TABLE totals;
SELECT * FROM checked WHERE noted('the reader''s filter on ' || sum);

-- A definition is computed with no more rights than its owner has now.
RESET ROLE;
ALTER TABLE orders DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON orders FROM regress_analyst;
SET ROLE regress_analyst;
TABLE by_shop;

RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_owner, regress_analyst, regress_reader CASCADE;
DROP ROLE regress_owner, regress_analyst, regress_reader;
