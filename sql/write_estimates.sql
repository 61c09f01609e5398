-- explain_maintenance's estimates are within a factor of three, give or take ten rows, of what folds
-- really read. enable warns from them, and the advisor keeps cheap and dear aggregates apart.
\i include/views.sql
\pset format unaligned
SET max_parallel_workers_per_gather = 0;

-- ANALYZE reads every row of tables this small, so their statistics are exact.
CREATE TABLE shops (id int PRIMARY KEY, region int NOT NULL, name text) WITH (autovacuum_enabled = off);
INSERT INTO shops SELECT i, i % 20, 'shop' FROM generate_series(1, 400) i;
CREATE TABLE even (id int PRIMARY KEY, shop int NOT NULL, total int NOT NULL) WITH (autovacuum_enabled = off);
INSERT INTO even SELECT i, 1 + i % 400, i FROM generate_series(1, 24000) i;
-- Shop 1 has half of these rows. Row 24,000 is its greatest, and row 201 is shop 101's least.
CREATE TABLE skewed (LIKE even INCLUDING ALL) WITH (autovacuum_enabled = off);
INSERT INTO skewed SELECT i, CASE i % 2 WHEN 0 THEN 1 ELSE 1 + i / 2 % 400 END, i FROM generate_series(1, 24000) i;
CREATE TABLE bare WITH (autovacuum_enabled = off) AS TABLE even;
CREATE TABLE parted (LIKE even) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (12000);
CREATE TABLE parted_2 (total int NOT NULL, shop int NOT NULL, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_2 DEFAULT;
INSERT INTO parted TABLE skewed;
CREATE INDEX ON even (shop);
CREATE INDEX ON even (total);
CREATE INDEX ON skewed (shop);
CREATE INDEX ON parted (shop);
ANALYZE shops, even, skewed, bare, parted_1, parted_2;

-- Table rows and index entries, of everything but the catalogs, the log and the journal.
CREATE FUNCTION read_so_far() RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
  WHERE relnamespace IN ('public'::regnamespace, 'livemv_store'::regnamespace) AND relname !~ 'journal'
$$;

CREATE FUNCTION folding(write text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  before numeric;
BEGIN
  EXECUTE write;
  before = read_so_far();
  PERFORM livemv.refresh('v');
  RETURN read_so_far() - before;
END $$;

CREATE FUNCTION is_near(estimate numeric, actual numeric) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN estimate <= 3 * actual + 10 AND actual <= 3 * estimate + 10 THEN 'near'
              ELSE 'but read ' || actual END
$$;

-- Makes the view, and changes a row with a typical key and then one with the worst. Then undoes it.
CREATE FUNCTION compare(definition text, written regclass, typical_id int, worst_id int,
                        OUT typical text, OUT worst text, OUT indexes text[]) LANGUAGE plpgsql AS $$
DECLARE
  estimate record;
  write text = CASE written WHEN 'shops'::regclass THEN 'UPDATE shops SET name = ''new'' WHERE id = '
                            ELSE format('DELETE FROM %s WHERE id = ', written) END;
BEGIN
  PERFORM live('v', definition, 'deferred');
  SELECT * INTO estimate FROM livemv.explain_maintenance('v') WHERE source = written;
  typical = estimate.typical_rows || ' ' || is_near(estimate.typical_rows, folding(write || typical_id));
  worst = estimate.worst_rows || ' ' || is_near(estimate.worst_rows, folding(write || worst_id));
  indexes = estimate.helpful_indexes;
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;

CREATE TABLE shapes (n serial, shape text, written text, definition text);
INSERT INTO shapes (shape, written, definition) VALUES
  ('sum', '%s', 'SELECT shop, sum(total) FROM %s GROUP BY 1'),
  ('max', '%s', 'SELECT shop, max(total) FROM %s GROUP BY 1'),
  ('median', '%s', 'SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM %s GROUP BY 1'),
  ('window', '%s', 'SELECT id, sum(total) OVER (PARTITION BY shop ORDER BY abs(id - 12100) DESC) FROM %s'),
  ('join, fact', '%s', 'SELECT name, sum(total) FROM %s JOIN shops s ON s.id = shop GROUP BY 1'),
  ('join, dimension', 'shops', 'SELECT name, sum(total) FROM %s JOIN shops s ON s.id = shop GROUP BY 1'),
  ('left join', '%s', 'SELECT s.id, o.total FROM shops s LEFT JOIN %s o ON s.id = shop'),
  ('subquery', '%s', 'SELECT id, (SELECT sum(total) FROM %s WHERE shop = s.id) FROM shops s'),
  ('floor over groups', '%s', 'SELECT shop, ntile(4) OVER (ORDER BY sum(total)) FROM %s GROUP BY 1');
SELECT shape, t AS table, c.*
FROM shapes, unnest('{even,skewed,bare}'::text[]) WITH ORDINALITY t (t, m),
     compare(format(definition, t), format(written, t)::regclass,
             201, CASE written WHEN 'shops' THEN 1 ELSE 24000 END) c
ORDER BY n, m;

SELECT shape, c.* FROM (VALUES
  ('partitions', 'parted', 'SELECT shop, mode() WITHIN GROUP (ORDER BY total) FROM parted GROUP BY 1'),
  ('floor', 'bare', 'SELECT mode() WITHIN GROUP (ORDER BY total) FROM bare'),
  ('top ten', 'even', 'SELECT id FROM even ORDER BY total DESC LIMIT 10'),
  ('top ten, no index', 'bare', 'SELECT id FROM bare ORDER BY total DESC LIMIT 10'),
  ('expression', 'bare', 'SELECT shop % 200, mode() WITHIN GROUP (ORDER BY total) FROM bare GROUP BY 1'),
  ('not exists', 'even', 'SELECT id FROM shops s WHERE NOT EXISTS (SELECT FROM even WHERE shop = s.id)'),
  ('by region', 'even', 'SELECT region, mode() WITHIN GROUP (ORDER BY total)
                         FROM even JOIN shops s ON s.id = shop GROUP BY 1')
) v (shape, written, definition), compare(definition, written::regclass, 201, 24000) c;

-- A floor over ten rows is no reason to warn, and neither are small slices.
SET client_min_messages = warning;
CREATE TABLE ten AS SELECT generate_series(1, 10) AS n;
CREATE MATERIALIZED VIEW small AS SELECT n, rank() OVER (ORDER BY n) FROM ten;
CREATE MATERIALIZED VIEW even_modes AS SELECT shop, mode() WITHIN GROUP (ORDER BY total) FROM even GROUP BY 1;
SELECT livemv.enable('small'), livemv.enable('even_modes');

-- A hot key is, once for each mode that maintains the view.
CREATE MATERIALIZED VIEW hot AS SELECT shop, mode() WITHIN GROUP (ORDER BY total) FROM skewed GROUP BY 1;
SELECT livemv.enable('hot');
SELECT livemv.enable('hot');
SELECT livemv.enable('hot', maintenance => 'immediate');
SELECT livemv.enable('hot', maintenance => 'deferred');
SELECT livemv.enable('hot', maintenance => 'manual');

-- So is a scan, until the index that the hint names is there.
CREATE MATERIALIZED VIEW scanned AS SELECT shop, mode() WITHIN GROUP (ORDER BY total) FROM bare GROUP BY 1;
SELECT livemv.enable('scanned');
SELECT helpful_indexes[1] FROM livemv.explain_maintenance('scanned') \gexec
SELECT typical_rows, worst_rows, helpful_indexes FROM livemv.explain_maintenance('scanned');
SELECT livemv.enable('scanned', maintenance => 'immediate');

-- The figures tell of the values' frequencies, so a role needs the right to see those.
CREATE ROLE regress_estimates_reader;
SET ROLE regress_estimates_reader;
SELECT strategy, typical_rows, worst_rows FROM livemv.explain_maintenance('hot');
RESET ROLE;
GRANT SELECT ON skewed TO regress_estimates_reader;
SET ROLE regress_estimates_reader;
SELECT strategy, typical_rows, worst_rows FROM livemv.explain_maintenance('hot');
RESET ROLE;
ALTER TABLE skewed ENABLE ROW LEVEL SECURITY;
SET ROLE regress_estimates_reader;
SELECT strategy, typical_rows, worst_rows FROM livemv.explain_maintenance('hot');
RESET ROLE;
ALTER TABLE skewed DISABLE ROW LEVEL SECURITY;
DROP OWNED BY regress_estimates_reader;
DROP ROLE regress_estimates_reader;

-- The count and the sum share a view, and the median of the same groups has its own.
DROP MATERIALIZED VIEW hot, scanned, even_modes;
SELECT cardinality(answers), strategy, maintenance, rows_per_write, sql ~ 'maintenance' AS names_mode, reason
FROM livemv.advise(ARRAY[
  'SELECT shop, count(*) FROM skewed GROUP BY 1',
  'SELECT shop, sum(total) FROM skewed GROUP BY 1',
  'SELECT shop, percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM skewed GROUP BY 1'])
WHERE advice = 'create' ORDER BY 1;

-- A count shares a view with a join, until the joined table's updates would make that view dear.
CREATE TABLE labels (id int PRIMARY KEY, kind int);
INSERT INTO labels SELECT i, i % 3 FROM generate_series(0, 12000) i;
ANALYZE labels;
CREATE VIEW advised AS SELECT cardinality(answers), sql ~ 'labels' AS has_join FROM livemv.advise(ARRAY[
  'SELECT shop, count(*) FROM even GROUP BY 1',
  'SELECT kind, count(*) FROM even LEFT JOIN labels l ON l.id = total GROUP BY 1']) ORDER BY 2;
DROP INDEX even_total_idx;
SELECT pg_stat_force_next_flush() \gset
TABLE advised;
UPDATE labels SET kind = 2 - kind;
SELECT pg_stat_force_next_flush() \gset
TABLE advised;
