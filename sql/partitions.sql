-- A partition that comes, goes or is truncated costs its own rows, and no view is recomputed.
\i include/views.sql
\pset format unaligned

CREATE TABLE sites (id int PRIMARY KEY, name text);
INSERT INTO sites SELECT i, 'site ' || i FROM generate_series(0, 2) i;
CREATE TABLE hits (day int NOT NULL, site int, bytes int, page text) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE hits_%s PARTITION OF hits FOR VALUES FROM (%1$s) TO (%s)', i, i + 1)
FROM generate_series(0, 9) i \gexec
INSERT INTO hits SELECT 1 + i % 9, i % 2, i FROM generate_series(1, 900) i;
UPDATE hits SET page = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i) WHERE bytes < 10;
SELECT live('daily', 'SELECT day, count(*), max(bytes) FROM hits GROUP BY 1'),
       live('named', 'SELECT name, sum(length(page)) FROM hits JOIN sites ON id = site GROUP BY 1'),
       live('fourth', 'SELECT count(*) FROM hits_4');
SELECT * FROM audit();

DROP TABLE hits_0;
SELECT * FROM audit();
SELECT rows_read('hits_9') AS before \gset
DROP TABLE hits_1, hits_2;
SELECT rows_read('hits_9') - :before AS read_elsewhere;
SELECT * FROM audit();
ALTER TABLE hits DETACH PARTITION hits_3;
ALTER TABLE hits DETACH PARTITION hits_4 CONCURRENTLY;
SELECT * FROM audit();
TRUNCATE hits_5, hits_6;
SELECT * FROM audit();

-- Tables that come may have other column numbers, partitions of their own, and other readers.
CREATE TABLE late (page text, bytes int, site int, day int NOT NULL) PARTITION BY LIST (site);
CREATE TABLE late_rest PARTITION OF late DEFAULT;
INSERT INTO late VALUES ('a', 5, 2, 20), ('b', 6, 2, 21);
ALTER TABLE hits ATTACH PARTITION late FOR VALUES FROM (20) TO (30);
ALTER TABLE hits ATTACH PARTITION hits_4 FOR VALUES FROM (4) TO (5);
SELECT * FROM audit();
DROP TABLE late;
TRUNCATE hits_4;
SELECT * FROM audit();

-- A transaction reads its own commands, and savepoints undo them.
BEGIN;
SET LOCAL livemv.on_stale = compute;
INSERT INTO hits VALUES (7, 0, 1);
DROP TABLE hits_7;
SAVEPOINT s;
TRUNCATE hits_8;
ALTER TABLE hits ATTACH PARTITION hits_3 FOR VALUES FROM (3) TO (4);
SELECT day, count FROM daily ORDER BY 1;
ROLLBACK TO s;
SELECT day, count FROM daily ORDER BY 1;
COMMIT;
SELECT * FROM audit();

-- With no event trigger, a table is followed at commit, when it has been written to.
ALTER EVENT TRIGGER livemv_ddl_end DISABLE;
BEGIN;
ALTER TABLE hits ATTACH PARTITION hits_3 FOR VALUES FROM (3) TO (4);
CREATE TABLE hits_10 PARTITION OF hits FOR VALUES FROM (10) TO (11);
ALTER TABLE hits DETACH PARTITION hits_8;
INSERT INTO hits VALUES (3, 0, 1), (10, 0, 1), (9, 0, 1);
DELETE FROM hits_8;
COMMIT;
ALTER EVENT TRIGGER livemv_ddl_end ENABLE ALWAYS;
SELECT * FROM audit();

-- These look alike, and are not. The views are recomputed.
CREATE FUNCTION add_hit() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO hits VALUES (3, 0, 1); RETURN NULL; END $$;
CREATE TRIGGER add_hit BEFORE TRUNCATE ON hits_3 EXECUTE FUNCTION add_hit();
TRUNCATE hits_3;
SELECT wrong, behind, recomputed FROM audit();
DROP TRIGGER livemv_capture ON hits_9;
SELECT count(livemv.refresh(view::text)) FROM livemv.status;
SELECT wrong, behind, recomputed FROM audit();
TRUNCATE hits;
SELECT wrong, behind, recomputed FROM audit();

-- A child that leaves in the command that rewrites it, and one that has two ways into the source.
CREATE TABLE top (x int);
CREATE TABLE mid () INHERITS (top);
CREATE TABLE kid (y int, x int);
INSERT INTO kid VALUES (5, 10);
ALTER TABLE kid INHERIT top;
SELECT live('of_top', 'SELECT count(*), sum(x) FROM top');
ALTER TABLE kid ALTER y TYPE bigint, NO INHERIT top;
TABLE of_top;
ALTER TABLE kid INHERIT top;
BEGIN;
ALTER TABLE kid INHERIT mid;
INSERT INTO kid VALUES (0, 1);
ALTER TABLE kid NO INHERIT top;
COMMIT;
TABLE of_top;

-- A partition that a foreign key may refer to.
CREATE TABLE owners (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE owners_low PARTITION OF owners FOR VALUES FROM (0) TO (10);
CREATE TABLE pets (owner int REFERENCES owners);
INSERT INTO owners VALUES (1);
SELECT live('owner_count', 'SELECT count(*) FROM owners');
SELECT wrong FROM audit();
ALTER TABLE owners DETACH PARTITION owners_low;
SELECT wrong, behind, recomputed FROM audit();
