-- A fold reads what its change touches, and recomputes once where that is cheaper.
\i include/views.sql
CREATE TABLE lap (id int PRIMARY KEY, track int, secs int) WITH (autovacuum_enabled = off);
CREATE INDEX ON lap (track);
INSERT INTO lap SELECT i, i % 500, 1000 + i FROM generate_series(1, 10000) i;
ANALYZE lap;
SELECT live('totals', 'SELECT track, count(*), avg(secs), bool_or(secs > 0) FROM lap GROUP BY 1');
SELECT live('best', 'SELECT track, min(secs) FROM lap GROUP BY 1');
SELECT live('podium', 'SELECT id FROM lap ORDER BY secs, id LIMIT 3');
SELECT wrong FROM audit();

-- No view reads a source row, while no extreme leaves and no row can enter the podium.
SELECT rows_read('lap') AS before \gset
INSERT INTO lap VALUES (10001, 7, 1500), (10002, 7, 99999);
DELETE FROM lap WHERE id = 10002;
SELECT rows_read('lap') - :before AS read;
SELECT * FROM audit();

-- A tie holds the extreme. When the last holder leaves, one group is read.
INSERT INTO lap VALUES (10003, 9, 1009);
SELECT rows_read('lap') AS before \gset
DELETE FROM lap WHERE id = 9;
SELECT rows_read('lap') - :before AS read;
DELETE FROM lap WHERE id = 10003;
SELECT rows_read('lap') - :before BETWEEN 20 AND 30 AS read_one_group;
SELECT * FROM audit();

-- A row that enters the podium.
UPDATE lap SET secs = 1 WHERE id = 5000;
SELECT * FROM audit();

-- NOT IN looks its rows up too.
CREATE TABLE track (id int PRIMARY KEY);
INSERT INTO track SELECT generate_series(400, 2000);
ANALYZE track;
SELECT live('unused', 'SELECT id FROM track WHERE id NOT IN (SELECT track FROM lap)');
SELECT rows_read('lap', 'track') AS before \gset
INSERT INTO track VALUES (3000), (5);
INSERT INTO lap VALUES (10004, 1000, 50000);
SELECT rows_read('lap', 'track') - :before < 50 AS read_little;
SELECT * FROM audit();
DROP TABLE track CASCADE;

-- A huge change recomputes, and the next small one does not.
SELECT live('ranked', 'SELECT id, rank() OVER (PARTITION BY track ORDER BY secs) FROM lap');
SELECT wrong FROM audit();
UPDATE lap SET secs = secs + 1;
SELECT * FROM audit();
UPDATE lap SET secs = secs + 1 WHERE id = 9999;
SELECT * FROM audit();

-- Few rows, but slices that each cost a scan.
DROP INDEX lap_track_idx;
UPDATE lap SET secs = secs + 1 WHERE id BETWEEN 9000 AND 9100;
SELECT wrong, behind, recomputed FROM audit();

-- Changes, deltas, groups and keys that are all larger than work_mem, with savepoints among them.
CREATE INDEX ON lap (track);
INSERT INTO lap SELECT i, i % 500, i FROM generate_series(20001, 50000) i;
DROP MATERIALIZED VIEW ranked, podium;
SELECT live('by_id', 'SELECT id / 2 AS pair, sum(secs), avg(secs * 0.5) FROM lap GROUP BY 1');
SELECT live('copied', 'SELECT id, secs FROM lap');
SELECT wrong FROM audit();
SET work_mem = '64kB';
BEGIN;
INSERT INTO lap SELECT i, 1, i FROM generate_series(60001, 64000) i;
SAVEPOINT s;
DELETE FROM lap WHERE id > 40000;
ROLLBACK TO s;
UPDATE lap SET secs = secs * 2 WHERE id BETWEEN 61001 AND 64000;
COMMIT;
RESET work_mem;
SELECT * FROM audit();

-- With no room to spill, the write still commits.
SET work_mem = '64kB';
SET temp_file_limit = 0;
INSERT INTO lap SELECT generate_series(70001, 75000), 2, 3;
RESET work_mem;
RESET temp_file_limit;
SELECT count(*) FROM lap WHERE id > 70000;
SELECT count(livemv.refresh(view)) FROM livemv.status;
SELECT wrong, behind FROM audit();
