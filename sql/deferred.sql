-- Deferred views: the log, reads that add it to the stored rows, and its bound.
\i include/views.sql
CREATE TABLE sale (id int PRIMARY KEY, shop int, total numeric, note text);
CREATE TABLE shop (id int PRIMARY KEY, town text);
CREATE INDEX ON sale (shop);
INSERT INTO shop SELECT i, 'town ' || i % 3 FROM generate_series(1, 10) i;
INSERT INTO sale SELECT i, i % 12, i FROM generate_series(1, 2000) i;
SELECT live('takings', 'SELECT shop, sum(total), max(total) FROM sale GROUP BY 1', 'deferred');
SELECT live('towns', 'SELECT town, sum(sum) FROM takings t LEFT JOIN shop s ON s.id = t.shop GROUP BY 1');
SELECT live('richest', 'SELECT town, sum FROM towns ORDER BY sum DESC LIMIT 2', 'deferred');
SELECT wrong FROM audit();

-- Writers only log, and only what the view reads.
INSERT INTO sale VALUES (2001, 1, 5000), (2002, 99, 1);
DELETE FROM sale WHERE id = 2000;
UPDATE sale SET note = 'unread';
SELECT view, fresh, pending, stale_reason FROM livemv.status ORDER BY view::text;
SELECT * FROM audit();

-- A read adds what is pending, through the views between, and writes nothing.
SET livemv.on_stale = compute;
BEGIN READ ONLY;
SELECT rows_read('sale') AS before \gset
SELECT * FROM takings WHERE shop IN (1, 99) ORDER BY 1;
SELECT rows_read('sale') - :before < 400 AS read_only_the_group_whose_maximum_left;
SELECT differing('takings'), differing('towns'), differing('richest'), livemv.verify('takings');
SELECT pg_current_xact_id_if_assigned();
COMMIT;

-- With much pending, a read of one row goes to the sources, and a read of all still compensates.
CREATE FUNCTION route(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  line text;
BEGIN
  FOR line IN EXECUTE 'EXPLAIN ' || query LOOP
    IF line ~ 'Live View' THEN RETURN NEXT trim(line); END IF;
  END LOOP;
END $$;
CREATE TABLE visit AS SELECT i AS id, i % 2000 AS guest FROM generate_series(1, 20000) i;
CREATE INDEX ON visit (guest);
ANALYZE visit;
SELECT live('nth', 'SELECT guest, id, rank() OVER (PARTITION BY guest ORDER BY id) FROM visit', 'deferred');
CREATE INDEX ON nth (guest);
INSERT INTO visit SELECT -i, i FROM generate_series(1, 100) i;
SELECT route('SELECT * FROM nth WHERE guest = (SELECT 7)'), route('SELECT * FROM nth');
DROP TABLE visit CASCADE;

-- The transaction's own changes go the same way.
BEGIN;
UPDATE shop SET town = 'new' WHERE id = 1;
INSERT INTO sale VALUES (2003, 1, 0.25);
SELECT * FROM towns WHERE town = 'new';
SELECT differing('takings'), differing('towns'), differing('richest');
COMMIT;
SET livemv.on_stale = serve;

-- A refresh folds what is upstream first, each change once.
SELECT method FROM livemv.refresh('richest');
SELECT wrong, behind FROM audit();
SELECT * FROM livemv.refresh('takings');

-- The mode changes with changes pending.
DROP MATERIALIZED VIEW richest;
INSERT INTO sale VALUES (2004, 2, 1);
SELECT livemv.enable('takings', maintenance => 'immediate');
SELECT wrong, behind FROM audit();
SELECT livemv.enable('takings', maintenance => 'deferred');
INSERT INTO sale VALUES (2005, 2, 1);
SELECT livemv.enable('takings', maintenance => 'manual');
SELECT wrong, behind FROM audit();

-- A manual view that is never refreshed keeps one marker.
SELECT storage_bytes AS before FROM livemv.status WHERE view = 'takings'::regclass \gset
DO $$ BEGIN FOR i IN 1..1000 LOOP UPDATE sale SET total = i WHERE id = 1; COMMIT; END LOOP; END $$;
SELECT fresh, storage_bytes - :before AS grown FROM livemv.status WHERE view = 'takings'::regclass;

-- A log that outgrows the sources gives way to a marker, and then stays empty.
DROP TABLE sale, shop CASCADE;
CREATE TABLE hot (n int);
INSERT INTO hot SELECT generate_series(1, 100);
SELECT live('heat', 'SELECT sum(n) FROM hot', 'deferred');
DO $$ BEGIN FOR i IN 1..800 LOOP UPDATE hot SET n = n + 1; COMMIT; END LOOP; END $$;
SELECT pending, stale_reason, storage_bytes < 4e6 AS bounded FROM livemv.status;
SELECT method FROM livemv.refresh('heat');
UPDATE hot SET n = 0 WHERE n = 801;
SELECT pending, stale_reason FROM livemv.status;
SELECT method FROM livemv.refresh('heat');
SELECT wrong, behind FROM audit();

-- A prepared transaction that gives a log up keeps no lock that other writers' folds wait for.
DROP MATERIALIZED VIEW heat;
ALTER TABLE hot ADD note text, ALTER note SET STORAGE EXTERNAL;
SELECT live('heat', 'SELECT sum(n) AS n, sum(length(note)) AS notes FROM hot');
BEGIN;
UPDATE hot SET note = repeat('x', 30000);
PREPARE TRANSACTION 'outgrown';
INSERT INTO hot VALUES (1);
SELECT wrong, behind FROM audit();
COMMIT PREPARED 'outgrown';
SELECT pending, stale_reason FROM livemv.status;
INSERT INTO hot VALUES (2);
SELECT wrong, behind FROM audit();
