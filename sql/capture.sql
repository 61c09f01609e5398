-- Every kind of write reaches the views, and those on them.
\i include/views.sql
CREATE TABLE rain (yr int, town text, mm int, note text) PARTITION BY LIST (yr);
CREATE TABLE rain_1 PARTITION OF rain FOR VALUES IN (1);
CREATE TABLE rain_2 (note text, mm int, town text, yr int);
ALTER TABLE rain ATTACH PARTITION rain_2 FOR VALUES IN (2);
CREATE TABLE town (name text PRIMARY KEY, county text);
INSERT INTO town VALUES ('dale', 'north'), ('moor', 'north'), ('fen', 'east');
SELECT live('wet', 'SELECT town, yr, sum(mm) AS mm, count(*) AS n FROM rain GROUP BY 1, 2');
SELECT live('part', 'SELECT town, mm FROM rain_2');
SELECT live('by_hand', 'SELECT max(mm) FROM rain', 'manual');
-- A diamond.
SELECT live('years', 'SELECT yr, sum(mm) AS mm FROM wet GROUP BY 1');
SELECT live('counties', 'SELECT county, yr, sum(mm) AS mm FROM wet JOIN town ON name = town GROUP BY 1, 2');
SELECT live('shares', 'SELECT county, yr, round(c.mm / y.mm, 2) AS share FROM counties c JOIN years y USING (yr)');
SELECT * FROM audit();

-- A write that a savepoint undoes leaves even a manual view fresh, as does one to an unread column.
BEGIN;
SAVEPOINT s;
INSERT INTO rain VALUES (1, 'dale', 5);
ROLLBACK TO s;
COMMIT;
SELECT * FROM audit();
COPY rain (yr, town, mm) FROM stdin;
1	dale	10
1	fen	30
2	moor	20
\.
REFRESH MATERIALIZED VIEW by_hand;
SELECT wrong, behind FROM audit();
UPDATE rain SET note = 'checked';
SELECT * FROM audit();
DROP MATERIALIZED VIEW by_hand;

UPDATE rain SET yr = 2 WHERE town = 'fen';
SELECT * FROM audit();
MERGE INTO rain USING (VALUES ('dale', 0), ('moor', 7), ('mere', 9)) v (town, mm) ON rain.town = v.town
WHEN MATCHED AND v.mm = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET mm = v.mm
WHEN NOT MATCHED THEN INSERT VALUES (1, v.town, v.mm);
SELECT wrong, behind, recomputed FROM audit();
WITH t AS (INSERT INTO town VALUES ('mere', 'west'), ('tor', 'west')) INSERT INTO rain_2 VALUES (NULL, 4, 'tor', 2);
SELECT wrong, behind, recomputed FROM audit();
TABLE shares ORDER BY 1, 2;

-- Savepoints, around a refresh too.
BEGIN;
INSERT INTO rain VALUES (1, 'dale', 1);
SAVEPOINT a;
INSERT INTO rain VALUES (1, 'dale', 2);
SELECT method FROM livemv.refresh('shares');
SAVEPOINT b;
TRUNCATE rain;
ROLLBACK TO b;
INSERT INTO rain VALUES (1, 'dale', 4);
ROLLBACK TO a;
INSERT INTO rain VALUES (1, 'dale', 8);
SELECT method FROM livemv.refresh('wet');
INSERT INTO rain VALUES (1, 'dale', 16);
COMMIT;
SELECT wrong, behind, recomputed FROM audit();
SELECT mm FROM wet WHERE town = 'dale';

-- A refresh in the middle of a write, whose rows are visible and not yet captured.
INSERT INTO rain SELECT 1, 'tor', 1 + 0 * (livemv.refresh('wet')).inserted FROM generate_series(1, 3);
SELECT wrong, behind FROM audit();

BEGIN;
INSERT INTO rain VALUES (2, 'fen', 1);
TRUNCATE rain_2;
INSERT INTO rain VALUES (2, 'fen', 2);
COMMIT;
SELECT wrong, behind FROM audit();
TABLE part;

-- Values that are stored out of line, and too long for a B-tree.
CREATE TABLE doc (id int PRIMARY KEY, body text);
ALTER TABLE doc ALTER body SET STORAGE external;
SELECT live('bodies', 'SELECT body, count(*) FROM doc GROUP BY 1');
SELECT live('logged', 'SELECT body FROM doc', 'deferred');
INSERT INTO doc SELECT i, (SELECT string_agg(md5(j || '' || i % 2), '') FROM generate_series(1, 500) j)
FROM generate_series(1, 3) i;
DELETE FROM doc WHERE id = 1;
VACUUM FULL doc;
SELECT method, inserted FROM livemv.refresh('logged');
SELECT wrong, behind, recomputed FROM audit();

-- A key of the user's unique index moves from one row to another.
CREATE TABLE seat (id int PRIMARY KEY, place int);
INSERT INTO seat VALUES (1, 1), (2, 2), (3, 3);
SELECT live('seats', 'TABLE seat');
CREATE UNIQUE INDEX ON seats (place);
CREATE INDEX ON seats ((place * 2)) WHERE id > 1;
BEGIN;
DELETE FROM seat WHERE id = 3;
UPDATE seat SET place = place + 1;
INSERT INTO seat VALUES (4, 1);
COMMIT;
SELECT wrong, behind FROM audit();
CREATE EXTENSION amcheck;
SELECT count(bt_index_check(indexrelid, true)) FROM pg_index WHERE indrelid = 'seats'::regclass;

-- A composite type that changes shape changes what is equal, and how it hashes.
CREATE TYPE spot AS (x int, y int);
CREATE TABLE visit (at spot);
INSERT INTO visit VALUES ((1, 1)::spot), ((1, 2)::spot);
SELECT live('spots', 'SELECT at, count(*) FROM visit GROUP BY 1');
ALTER TYPE spot ADD ATTRIBUTE z int;
INSERT INTO visit VALUES ((1, 1, NULL)::spot);
SELECT wrong, behind FROM audit();
ALTER TYPE spot DROP ATTRIBUTE y;
INSERT INTO visit VALUES ((1, NULL)::spot);
TABLE spots;

-- A statement that is already writing would not fire a new trigger.
CREATE TABLE load (n int);
CREATE MATERIALIZED VIEW loaded AS TABLE load;
WITH w AS (INSERT INTO load VALUES (1), (2) RETURNING n) SELECT livemv.enable('loaded') FROM w;
