-- DDL on what a live view reads: it never fails, and the view is right or says that it is not.
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET livemv.worker = off', current_database()); END $$;
SET livemv.on_stale = serve;
CREATE TABLE seen (view regclass PRIMARY KEY, at timestamptz);
-- Whether each view was recomputed since the last call, and whether it is right.
CREATE FUNCTION state(name regclass, OUT rebuilt boolean, OUT fresh boolean, OUT reason text,
                      OUT wrong_rows bigint) LANGUAGE plpgsql AS $$
DECLARE
  refreshed timestamptz;
BEGIN
  SELECT s.fresh, stale_reason, refreshed_at INTO fresh, reason, refreshed
  FROM livemv.status s WHERE view = name;
  rebuilt := refreshed IS DISTINCT FROM (SELECT at FROM seen WHERE view = name);
  INSERT INTO seen VALUES (name, refreshed) ON CONFLICT (view) DO UPDATE SET at = refreshed;
  IF fresh THEN
    wrong_rows := livemv.verify(name);
  ELSE
    rebuilt := NULL;
  END IF;
END $$;
CREATE VIEW captured AS
  SELECT string_agg(DISTINCT tgrelid::regclass::text, ' ') AS tables FROM pg_trigger
  WHERE tgfoid = 'livemv.capture'::regproc;

-- DDL that leaves the result alone rebuilds nothing.
CREATE TABLE t (junk int, id int PRIMARY KEY, v int NOT NULL, spare int);
INSERT INTO t VALUES (0, 1, 10, 0), (0, 2, 20, 0);
CREATE MATERIALIZED VIEW m WITH (livemv.rewrite) AS SELECT id, v FROM t;
SELECT * FROM state('m');
ALTER TABLE t DROP COLUMN junk, ADD COLUMN more float8 DEFAULT 0.5;
ALTER TABLE t RENAME COLUMN v TO value;
CREATE SCHEMA moved;
ALTER TABLE t SET SCHEMA moved;
ALTER TABLE moved.t SET SCHEMA public;
ALTER MATERIALIZED VIEW m SET SCHEMA moved;
ALTER MATERIALIZED VIEW moved.m SET SCHEMA public;
ALTER MATERIALIZED VIEW m RENAME COLUMN v TO w;
ALTER TRIGGER livemv_capture ON t RENAME TO renamed;
CREATE INDEX ON t (value);
VACUUM FULL t, m;
CLUSTER t USING t_pkey;
REINDEX TABLE m;
REINDEX TABLE CONCURRENTLY m;
ALTER TABLE t ENABLE TRIGGER ALL;
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = 't'::regclass;
SET session_replication_role = replica;
UPDATE t SET value = value + 1;
RESET session_replication_role;
SELECT * FROM state('m');

-- A rewrite hides the rows from older snapshots, whichever column it is for.
ALTER TABLE t ALTER spare TYPE bigint;
SELECT * FROM state('m');

-- A key or a NOT NULL that maintenance may have relied on.
ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER value DROP NOT NULL;
ALTER TABLE t ALTER id DROP NOT NULL;
INSERT INTO t VALUES (1, NULL), (1, NULL), (NULL, 3);
DELETE FROM t WHERE value = 11;
SELECT fresh, wrong_rows FROM state('m');

-- Disabled triggers, even if the view is refreshed meanwhile.
ALTER TABLE t DISABLE TRIGGER ALL;
SELECT * FROM state('m');
REFRESH MATERIALIZED VIEW m;
INSERT INTO t VALUES (5, 5);
SELECT * FROM state('m');
ALTER TABLE t ENABLE TRIGGER ALL;
SELECT * FROM state('m');
BEGIN;
ALTER TABLE t ENABLE REPLICA TRIGGER renamed;
INSERT INTO t VALUES (6, 6);
ALTER TABLE t ENABLE TRIGGER renamed;
COMMIT;
SELECT * FROM state('m');

-- A rewrite that changes values and no type.
CREATE MATERIALIZED VIEW whole WITH (livemv.rewrite) AS SELECT row_to_json(t)::text FROM t;
SELECT * FROM state('whole');
ALTER TABLE t ALTER spare TYPE bigint USING 7;
SELECT * FROM state('whole') UNION ALL SELECT * FROM state('m');
ALTER TABLE t RENAME spare TO extra;
SELECT * FROM state('whole');
ALTER TABLE t ADD last int DEFAULT 1;
SELECT * FROM state('whole');
DROP MATERIALIZED VIEW whole;

-- Persistence and inheritance.
ALTER TABLE t SET UNLOGGED;
INSERT INTO t VALUES (7, 7);
SELECT * FROM state('m');
ALTER TABLE t SET LOGGED;
CREATE TABLE child (own int) INHERITS (t);
CREATE TABLE grandchild () INHERITS (child);
INSERT INTO grandchild VALUES (8, 8);
SELECT * FROM state('m'), captured;
ALTER TABLE child NO INHERIT t;
SELECT * FROM state('m'), captured;
ALTER TABLE child INHERIT t;
SELECT * FROM state('m'), captured;
CREATE TEMP TABLE private () INHERITS (t);
SELECT fresh FROM state('m');
DROP TABLE private, grandchild;
SELECT * FROM state('m'), captured;
DROP MATERIALIZED VIEW m;

-- Partitions.
CREATE TABLE p (k int, v int) PARTITION BY LIST (k);
CREATE MATERIALIZED VIEW s WITH (livemv.rewrite) AS SELECT k, sum(v) FROM p GROUP BY k;
CREATE MATERIALIZED VIEW by_hand WITH (livemv.maintenance = manual) AS SELECT sum(v) FROM p;
SELECT * FROM state('s') UNION ALL SELECT * FROM state('by_hand');

-- An empty one costs no rebuild, and hides no change that went before it.
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p9 (LIKE p);
ALTER TABLE p ATTACH PARTITION p9 FOR VALUES IN (9);
SELECT * FROM state('s') UNION ALL SELECT * FROM state('by_hand');
BEGIN;
INSERT INTO p VALUES (9, 90);
CREATE TABLE p8 PARTITION OF p FOR VALUES IN (8);
INSERT INTO p VALUES (8, 80);
COMMIT;
SELECT * FROM state('s');
REFRESH MATERIALIZED VIEW by_hand;
DROP TABLE p8, p9;
CREATE TABLE p7 PARTITION OF p FOR VALUES IN (7);
SELECT * FROM state('s') UNION ALL SELECT * FROM state('by_hand');
DROP TABLE p7;

CREATE TABLE p2 (v int, k int) PARTITION BY LIST (v);
CREATE TABLE p2a PARTITION OF p2 DEFAULT;
INSERT INTO p2 VALUES (20, 2);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
INSERT INTO p VALUES (1, 10), (2, 21);
SELECT * FROM state('s'), captured;
REFRESH MATERIALIZED VIEW by_hand;
ALTER TABLE p DETACH PARTITION p2;
SELECT * FROM state('s'), captured;
INSERT INTO p2 VALUES (22, 2);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
SELECT * FROM state('s');
SELECT fresh FROM state('by_hand');
BEGIN;
INSERT INTO p VALUES (1, 11), (2, 23);
ALTER TABLE p DETACH PARTITION p1;
INSERT INTO p1 VALUES (1, 12);
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);
SAVEPOINT dropping;
DROP TABLE p1;
ROLLBACK TO dropping;
COMMIT;
SELECT * FROM state('s'), captured;
ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY;
SELECT * FROM state('s'), captured;
DROP TABLE p2a;
SELECT * FROM state('s'), captured;
DROP MATERIALIZED VIEW s, by_hand;

-- Plain views, functions at any depth, and labels.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE a (n int, feels mood, at timestamptz);
CREATE TABLE b (LIKE a);
INSERT INTO a VALUES (1, 'sad');
INSERT INTO b VALUES (2, 'glad', '2024-01-01 23:00 UTC');
CREATE FUNCTION inner_step(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION outer_step(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT inner_step($1)';
CREATE VIEW front AS SELECT n, feels FROM a;
CREATE MATERIALIZED VIEW m WITH (livemv.rewrite) AS SELECT outer_step(n), feels::text FROM front;
SELECT * FROM state('m'), captured;
CREATE OR REPLACE VIEW front AS SELECT n, feels FROM b;
INSERT INTO b VALUES (3, 'sad');
SELECT * FROM state('m'), captured;
CREATE OR REPLACE FUNCTION outer_step(int) RETURNS int IMMUTABLE LANGUAGE sql
  AS 'SELECT inner_step($1) + 100';
SELECT * FROM state('m');
CREATE OR REPLACE FUNCTION inner_step(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT -$1';
SELECT * FROM state('m');
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
SELECT * FROM state('m');
SELECT * FROM m ORDER BY 1;
CREATE FUNCTION unrelated() RETURNS int RETURN 1;
SELECT * FROM state('m');
SELECT pg_get_functiondef('outer_step'::regproc) AS steady \gset
CREATE OR REPLACE FUNCTION outer_step(int) RETURNS int LANGUAGE sql AS 'SELECT $1 + 0 * random()';
INSERT INTO b VALUES (4, 'blue');
SELECT * FROM state('m');
:steady;
SELECT * FROM state('m');

-- A setting that the definition comes to need is pinned then.
SET timezone = 'Asia/Tokyo';
CREATE OR REPLACE VIEW front AS SELECT extract(day FROM at)::int AS n, feels FROM b;
SET timezone = 'UTC';
INSERT INTO b VALUES (5, 'glad', '2024-01-01 22:00 UTC');
SELECT * FROM m WHERE feels = 'glad';
SELECT * FROM state('m');

-- Our copies of values must not stand in the way of DDL on their types.
CREATE DOMAIN code AS text;
CREATE TYPE pair AS (x int, y int);
CREATE TABLE typed (id int PRIMARY KEY, c code, p pair);
INSERT INTO typed VALUES (1, 'a', (1, 2)), (2, 'gone', (3, 4));
CREATE MATERIALIZED VIEW kinds WITH (livemv.rewrite) AS
  SELECT count(DISTINCT c) AS codes, max(p::text) FROM typed;
CREATE MATERIALIZED VIEW lagging WITH (livemv.maintenance = deferred, livemv.refresh_every = '1h') AS
  SELECT count(*) FROM typed GROUP BY c;
DELETE FROM typed WHERE id = 2;
ALTER DOMAIN code ADD CHECK (VALUE <> 'gone');
DROP MATERIALIZED VIEW lagging;
ALTER DOMAIN code SET NOT NULL;
ALTER TYPE pair ADD ATTRIBUTE z int;
SELECT * FROM state('kinds'), kinds;
ALTER TYPE pair DROP ATTRIBUTE x;
SELECT * FROM state('kinds'), kinds;
DROP TABLE typed CASCADE;

-- A plain materialized view has no triggers, and changes when it is refreshed.
CREATE MATERIALIZED VIEW snapshot AS SELECT n FROM a;
CREATE MATERIALIZED VIEW top WITH (livemv.rewrite) AS SELECT sum(n) FROM snapshot;
INSERT INTO a VALUES (10);
SELECT * FROM state('top'), top, captured;
REFRESH MATERIALIZED VIEW snapshot;
SELECT * FROM state('top'), top;
SELECT livemv.enable('snapshot');
INSERT INTO a VALUES (100);
SELECT fresh, wrong_rows, sum FROM state('top'), top;
SELECT livemv.disable('snapshot');
INSERT INTO a VALUES (1000);
SELECT fresh, wrong_rows, sum FROM state('top'), top;

-- A library and an extension of different versions fail no write.
UPDATE pg_extension SET extversion = 'older' WHERE extname = 'livemv';
\connect
SET client_min_messages = error;
INSERT INTO b VALUES (6, 'glad');
SELECT fresh, reason ~ 'version older' AS says_why FROM state('m');
