-- What extension_update.pl stores with release 0.1. It must stay SQL that 0.1 accepts.
CREATE EXTENSION livemv VERSION '0.1';
CREATE EXTENSION file_fdw;
SET client_min_messages = error;

CREATE TABLE shops (id int PRIMARY KEY, name text);
INSERT INTO shops SELECT i, 'shop ' || i FROM generate_series(1, 5) i;
CREATE TABLE orders (id int PRIMARY KEY, shop int REFERENCES shops, total numeric, placed timestamptz);
INSERT INTO orders SELECT i, i % 4 + 1, i * 1.5, '2024-01-01 23:00 UTC' FROM generate_series(1, 40) i;

-- Each kind of stage, in the two modes that have stages.
SELECT format('CREATE MATERIALIZED VIEW %s_%s WITH (livemv.maintenance = %2$s) AS %s', name, mode, query)
FROM unnest('{immediate, deferred}'::text[]) mode, (VALUES
  ('joined', 'SELECT o.id, s.name FROM orders o JOIN shops s ON s.id = o.shop WHERE o.total > 3'),
  ('grouped', 'SELECT shop, sum(total), avg(total), variance(total), max(total), bit_or(id),
                      count(DISTINCT placed) FROM orders GROUP BY shop'),
  ('rolled', 'SELECT shop, id % 2 AS odd, count(*) FROM orders GROUP BY ROLLUP (1, 2)'),
  ('unsold', 'SELECT id FROM shops EXCEPT SELECT shop FROM orders'),
  ('padded', 'SELECT s.name, count(o.id) FROM shops s LEFT JOIN orders o ON o.shop = s.id GROUP BY 1'),
  ('ranked', 'SELECT id, rank() OVER (PARTITION BY shop ORDER BY total) FROM orders'),
  ('top', 'SELECT id, total FROM orders ORDER BY total DESC, id LIMIT 3'),
  ('chain', 'WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id FROM orders, r WHERE id = n + 1) TABLE r')
) AS kinds (name, query) \gexec

CREATE MATERIALIZED VIEW by_hand WITH (livemv.maintenance = manual) AS SELECT count(*) FROM orders;
CREATE MATERIALIZED VIEW tuned WITH (
    livemv.maintenance = deferred, livemv.rewrite = off, livemv.on_stale = serve,
    livemv.max_staleness = '2min', livemv.refresh_every = '1s', livemv.fold_timeout = '3s')
  AS SELECT min(total) FROM orders;
CREATE MATERIALIZED VIEW best WITH (livemv.on_stale = error) AS SELECT max(sum) FROM grouped_immediate;
SET timezone = 'Asia/Tokyo';
CREATE MATERIALIZED VIEW pinned WITH (livemv.rewrite) AS SELECT DISTINCT placed::date FROM orders;
RESET timezone;

CREATE TABLE events (k int, v int) PARTITION BY LIST (k);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2);
INSERT INTO events VALUES (1, 1), (2, 2);
CREATE MATERIALIZED VIEW by_kind WITH (livemv.rewrite) AS SELECT k, sum(v) FROM events GROUP BY k;

CREATE TABLE balances (shop int PRIMARY KEY, balance numeric CONSTRAINT solvent CHECK (balance >= 0));
SELECT livemv.maintain_table('balances', 'SELECT shop, sum(total) FROM orders GROUP BY 1', rewrite => false);
CREATE TABLE counts (shop int, n bigint);
SELECT livemv.maintain_table('counts', 'SELECT shop, count(*) FROM orders GROUP BY 1', 'deferred');

CREATE TABLE east AS SELECT 1 AS v;
CREATE TABLE west AS SELECT 2 AS v;
CREATE TABLE north AS SELECT 4 AS v;
SELECT livemv.create_union('regions', '{east, west}', member_column => 'region');
CREATE MATERIALIZED VIEW by_region WITH (livemv.rewrite) AS SELECT region, sum(v) FROM regions GROUP BY 1;

CREATE TABLE migrating AS SELECT 1 AS v;
CREATE MATERIALIZED VIEW waiting WITH (livemv.rewrite) AS SELECT max(v) FROM migrating;
SELECT livemv.suspend('migrating');

CREATE TABLE visits AS SELECT 1 AS page;
GRANT SELECT, TRIGGER ON visits TO analyst;
CREATE MATERIALIZED VIEW trusted AS SELECT page, count(*) FROM visits GROUP BY page;
ALTER MATERIALIZED VIEW trusted OWNER TO analyst;
SELECT livemv.enable('trusted'), livemv.trust('analyst', 'visits');
CREATE MATERIALIZED VIEW withdrawn WITH (livemv.rewrite) AS SELECT max(page) FROM visits;
SELECT livemv.invalidate_candidate('withdrawn');

CREATE FUNCTION add_square(bigint, int) RETURNS bigint IMMUTABLE STRICT RETURN $1 + $2 * $2;
CREATE AGGREGATE squares(int) (SFUNC = add_square, STYPE = bigint, INITCOND = 0);
SELECT livemv.declare_aggregate('squares(int)', merge => 'int8pl', negate => 'int8um');
CREATE MATERIALIZED VIEW squared WITH (livemv.rewrite) AS SELECT shop, squares(id) FROM orders GROUP BY 1;

CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE imported (v int) SERVER files OPTIONS (filename :'file');
CREATE FUNCTION imported_version() RETURNS bigint RETURN (pg_stat_file(:'file')).size;
SELECT livemv.track_source('imported', 'imported_version');
CREATE MATERIALIZED VIEW import_total WITH (livemv.maintenance = manual) AS SELECT sum(v) FROM imported;

-- These stay pending for the deferred views, and make the manual one stale.
INSERT INTO orders VALUES (41, 5, 100, '2024-01-01 22:00 UTC');
UPDATE orders SET total = total + 0.25 WHERE id < 4;
DELETE FROM orders WHERE id IN (20, 40);
