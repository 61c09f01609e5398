-- Small plans run without an executor, and rows are looked for where they last were. An error in
-- either would end in a recomputation, so none may be counted.
\i include/views.sql
CREATE TABLE shop (id int PRIMARY KEY, code text UNIQUE, town int, open bool, pad text)
  WITH (autovacuum_enabled = off);
CREATE TABLE tier (id int PRIMARY KEY, rate numeric);
CREATE TABLE offer (shop int, active bool, percent int);
CREATE TABLE sale (id int PRIMARY KEY, shop int, code text, tier int, amount numeric);
INSERT INTO shop SELECT i, 'c' || i, i / 3, i % 2 = 0, repeat('x', 100) FROM generate_series(1, 2000) i;
INSERT INTO tier VALUES (0, 1), (1, 1.5);
INSERT INTO offer SELECT i / 2, i % 2 = 0, i FROM generate_series(1, 3000) i;
INSERT INTO sale SELECT i, i, 'c' || i, i % 3, i FROM generate_series(1, 2000) i;
CREATE UNIQUE INDEX ON offer (shop) WHERE active;
CREATE INDEX ON offer (shop);
CREATE INDEX ON shop (town);
CREATE INDEX ON shop ((id + town));
CREATE INDEX ON sale (shop);
CREATE INDEX ON sale (code);
VACUUM ANALYZE shop, tier, offer, sale;

SELECT count(live(name, definition)) FROM (VALUES
  ('by_key', $$SELECT s.id, h.town FROM sale s JOIN shop h ON h.id = s.shop AND h.open$$),
  ('by_text', $$SELECT s.id, h.town FROM sale s JOIN shop h USING (code)$$),
  ('index_only', $$SELECT s.id FROM sale s JOIN shop h ON h.id = s.shop$$),
  ('by_expression', $$SELECT s.id, h.code FROM sale s JOIN shop h ON h.id + h.town = s.shop$$),
  ('many', $$SELECT s.id, h.code FROM sale s JOIN shop h ON h.town = s.shop$$),
  ('scanned', $$SELECT s.id, amount * rate FROM sale s JOIN tier t ON t.id <= s.tier$$),
  ('twice', $$SELECT a.id, b.amount FROM sale a JOIN sale b ON b.id = a.shop$$),
  ('lefts', $$SELECT s.id, h.town FROM sale s LEFT JOIN shop h ON h.id = s.shop AND h.open$$),
  ('semi', $$SELECT id FROM sale s WHERE EXISTS (SELECT FROM offer WHERE shop = s.shop AND active)$$),
  ('anti', $$SELECT id FROM sale s WHERE NOT EXISTS (SELECT FROM offer WHERE shop = s.shop AND active)$$),
  ('sums', $$SELECT town, sum(amount), max(amount) FROM sale s JOIN shop h ON h.id = s.shop GROUP BY 1$$)
) v (name, definition);
CREATE VIEW faults AS SELECT wrong, behind, recomputed FROM audit();
TABLE faults;

CREATE PROCEDURE sell() LANGUAGE sql AS $$
  INSERT INTO sale SELECT max(id) + 1, 4, 'c4', 1, 10 FROM sale;
  UPDATE sale SET amount = amount + 1, tier = 1 - tier WHERE id = 4;
$$;
CALL sell();
CALL sell();
INSERT INTO sale VALUES (0, NULL, NULL, NULL, NULL);
TABLE faults;

-- The row that was found last time is no longer the one.
UPDATE shop SET open = false WHERE id = 4;
UPDATE offer SET active = false WHERE shop = 4;
CALL sell();
UPDATE shop SET open = true, town = 7 WHERE id = 4;
CALL sell();
UPDATE shop SET id = -4, code = 'gone' WHERE id = 4;
CALL sell();
TABLE faults;

-- Its place goes to another row.
INSERT INTO shop VALUES (4, 'c4', 1, true);
CALL sell();
DELETE FROM shop WHERE id = 4;
VACUUM shop;
INSERT INTO shop VALUES (5000, 'c5000', 9, true);
CALL sell();
TABLE faults;

-- Its page goes, and then its file.
INSERT INTO shop SELECT i, 'c' || i, 1000, true, repeat('x', 1000) FROM generate_series(3001, 3030) i;
INSERT INTO shop VALUES (4, 'c4', 2, true, repeat('x', 1500));
CALL sell();
DELETE FROM shop WHERE id = 4 OR id > 3000;
VACUUM shop;
CALL sell();
INSERT INTO shop VALUES (4, 'c4', 3, true);
CALL sell();
VACUUM FULL shop, sums, by_key;
CALL sell();
TABLE faults;

-- Once a group and its shop have been found, a write to it searches no index of the views.
DROP MATERIALIZED VIEW by_key, by_text, index_only, by_expression, many, scanned, twice, lefts, semi, anti;
VACUUM FULL sums;
CREATE FUNCTION searches() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_numscans(indexrelid) + pg_stat_get_xact_numscans(indexrelid))
  FROM pg_index WHERE indrelid IN ('shop'::regclass, 'sums'::regclass)
$$;
CREATE PROCEDURE sell_in(shops int, rounds int) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1..rounds * shops LOOP
    UPDATE sale SET amount = amount + 1 WHERE id = 30 + 3 * (i % shops);
    COMMIT;
  END LOOP;
END $$;

-- Rows that keep changing leave their full page for one with room, where they stay.
SELECT pg_relation_size('sums') / 8192 AS pages \gset
CALL sell_in(80, 4);
SELECT count(*) > 30 AS moved FROM sums WHERE (ctid::text::point)[0] >= :pages;
CALL sell_in(1, 3);
SET stats_fetch_consistency = none;
SELECT searches() AS before \gset
CALL sell_in(1, 3);
SELECT searches() - :before AS searches;
-- With the developer's switch off, every write searches them.
SET livemv.debug_shortcuts = off;
CALL sell_in(1, 3);
SELECT searches() - :before >= 6 AS searches_again;
RESET livemv.debug_shortcuts;
TABLE faults;

-- A kept plan does not grow with its lookups, though comparing rows allocates.
CREATE TYPE place AS (x int, y int);
CREATE TABLE depot (place place PRIMARY KEY, size int);
CREATE TABLE visit (place place);
INSERT INTO depot SELECT (i, i)::place, i FROM generate_series(1, 2000) i;
ANALYZE depot;
SELECT live('visited', 'SELECT size FROM visit JOIN depot USING (place)');
CREATE FUNCTION plan_bytes() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name = 'livemv plan'
$$;
INSERT INTO visit VALUES ('(1,1)');
SELECT plan_bytes() AS before \gset
DO $$ BEGIN FOR i IN 1..500 LOOP INSERT INTO visit VALUES ((i, i)::place); COMMIT; END LOOP; END $$;
SELECT plan_bytes() - :before < 10000 AS is_flat;
TABLE faults;

-- A lookup runs none of an index's expressions that the definition does not have.
CREATE FUNCTION picky(x int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  ASSERT current_setting('application_name') <> 'unwelcome';
  RETURN x;
END $$;
CREATE TABLE stop (size int);
CREATE INDEX ON depot (size, picky(size));
VACUUM ANALYZE depot;
SELECT live('stops', 'SELECT size FROM stop JOIN depot USING (size)');
TABLE faults;
SET application_name = unwelcome;
INSERT INTO stop VALUES (1);
RESET application_name;
TABLE faults;

-- A function that was cancelled halfway is not taken up where it stopped.
CREATE FUNCTION patient(x int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF x = 13 THEN RAISE query_canceled; END IF;
  RETURN x;
END $$;
CREATE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE STRICT AS $$
  SELECT sum(public.patient(x))::int FROM unnest(ARRAY[a, b]) x
$$;
CREATE AGGREGATE total(int) (sfunc = plus, stype = int);
SELECT livemv.declare_aggregate('total(int)', merge => 'plus', negate => 'int4um');
INSERT INTO stop VALUES (2);
SELECT live('totals', 'SELECT total(size) FROM stop', 'deferred');
\set VERBOSITY sqlstate
BEGIN;
SELECT method FROM livemv.refresh('totals', 'merge');
SAVEPOINT before_cancel;
INSERT INTO stop VALUES (13);
SELECT method FROM livemv.refresh('totals', 'incremental');
ROLLBACK TO before_cancel;
INSERT INTO stop VALUES (4);
SELECT method FROM livemv.refresh('totals', 'incremental');
TABLE totals;
COMMIT;
