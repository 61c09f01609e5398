-- Live views on a union follow its members by deltas. audit() would name any that was recomputed.
\i include/views.sql
CREATE TABLE a (id int, k int, v numeric, spare text);
CREATE TABLE b (spare text, v numeric, k int, id int);
CREATE TABLE c (LIKE a);
CREATE TABLE parted (LIKE a) PARTITION BY LIST (k);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE parted_rest (LIKE b);
ALTER TABLE parted ATTACH PARTITION parted_rest DEFAULT;
CREATE TABLE raw (id int PRIMARY KEY, k int, v numeric);
CREATE TABLE kinds (k int PRIMARY KEY, name text);
INSERT INTO a SELECT i, i % 3, i FROM generate_series(1, 6) i;
INSERT INTO b (id, k, v) SELECT i, i % 4, i FROM generate_series(11, 16) i;
INSERT INTO c SELECT i, i % 2, i FROM generate_series(21, 24) i;
INSERT INTO parted SELECT i, i % 2, i FROM generate_series(31, 34) i;
INSERT INTO raw SELECT i, i % 3, i FROM generate_series(41, 46) i;
INSERT INTO kinds VALUES (0, 'zero'), (1, 'one'), (5, 'five');
ANALYZE a, b, c, parted, raw, kinds;
SELECT livemv.create_union('u', '{a, b}', member_column => 'origin');

SELECT live('whole', 'SELECT * FROM u');
SELECT live('counted', 'SELECT count(*) FROM u');
SELECT live('by_origin', 'SELECT origin, avg(v), max(v) FROM u GROUP BY origin');
SELECT live('joined', 'SELECT name, origin, id FROM u JOIN kinds USING (k)');
SELECT live('outer_joined', 'SELECT name, sum(v) FROM kinds LEFT JOIN u USING (k) GROUP BY name');
SELECT live('paired', 'SELECT x.id, y.origin FROM u x JOIN u y ON x.k = y.k AND x.v < y.v');
SELECT live('ranked', 'SELECT id, rank() OVER (PARTITION BY k > 1 ORDER BY v) FROM u');
SELECT live('diamond', 'SELECT id, v - avg AS above FROM u JOIN by_origin USING (origin)');
SELECT missing_indexes FROM livemv.explain_maintenance('joined');
SELECT wrong, behind FROM audit();
\set check 'SELECT wrong, behind, recomputed FROM audit();'
\set write 'INSERT INTO a VALUES (7, 5, 7); UPDATE b SET v = v + 1; UPDATE c SET k = k + 1; UPDATE parted SET k = 1 - k; UPDATE raw SET v = v * 2 WHERE k = 1; UPDATE kinds SET name = name || k;'

:write
:check
-- Only the views that read a column hear of it.
UPDATE b SET spare = 'x';
SELECT written FROM audit();

-- Tables.
SELECT livemv.union_add('u', 'c'), livemv.union_add('u', 'parted');
:check
:write
:check
SELECT livemv.union_drop('u', 'b');
:check
:write
:check
SELECT count(*) AS triggers_left FROM pg_trigger WHERE tgrelid = 'b'::regclass;

-- Plain views, with and without stored stages, and a live view.
CREATE VIEW filtered AS SELECT id, k, v, name AS spare FROM raw JOIN kinds USING (k) WHERE id > 41;
CREATE VIEW grouped AS SELECT min(id) AS id, k, sum(v) AS v, ''::text AS spare FROM raw GROUP BY k;
CREATE VIEW regrouped AS SELECT max(id) AS id, k, avg(v) AS v, ''::text AS spare FROM b GROUP BY k;
SELECT live('upstream', $$SELECT id, k, -v AS v, 'up'::text AS spare FROM raw$$);
SELECT livemv.union_add('u', member) FROM unnest('{grouped, filtered, regrouped, upstream}'::regclass[]) member;
:check
:write
:check
SELECT livemv.union_drop('u', 'grouped'), livemv.union_drop('u', 'upstream');
:check
:write
:check

-- Another union, whose own members then change.
SELECT livemv.create_union('inner_union', '{b}', member_column => 'origin');
SELECT livemv.union_add('u', 'inner_union');
SELECT livemv.union_add('inner_union', 'a'), livemv.union_add('inner_union', 'grouped');
:check
:write
:check
SELECT livemv.union_drop('inner_union', 'b');
:check

-- Among a transaction's writes and savepoints.
BEGIN;
INSERT INTO b (id, k, v) VALUES (17, 1, 17);
DELETE FROM c WHERE id = 21;
SELECT livemv.union_add('u', 'b'), livemv.union_drop('u', 'c');
INSERT INTO c VALUES (25, 1, 25);
DELETE FROM b WHERE id = 11;
SAVEPOINT s;
SELECT livemv.union_drop('u', 'a'), livemv.union_drop('u', 'regrouped');
ROLLBACK TO s;
INSERT INTO a VALUES (8, 0, 8);
SET LOCAL livemv.on_stale = compute;
SELECT wrong FROM audit();
COMMIT;
:check
BEGIN;
UPDATE raw SET v = v + 1;
SELECT livemv.union_drop('u', 'inner_union');
UPDATE raw SET v = v + 1;
COMMIT;
:check

-- Down to none, and back.
SELECT livemv.union_sync('u', 'none');
:check
TABLE counted;
SELECT livemv.union_sync('u', '_');
:check
TABLE counted;
\set VERBOSITY terse
INSERT INTO c SELECT 26, 1, 1 RETURNING livemv.union_drop('u', 'c');
\set VERBOSITY default

-- A deferred view logs the member's rows, and a manual one is marked.
SELECT live('lazy', 'SELECT origin, count(*) FROM u GROUP BY 1', 'deferred');
SELECT live('by_hand', 'SELECT count(*) FROM u', 'manual');
:check
INSERT INTO c VALUES (27, 1, 27);
SELECT livemv.union_drop('u', 'c'), livemv.union_add('u', 'parted');
SELECT view, pending, stale_reason, livemv.verify('lazy') FROM livemv.status WHERE NOT fresh;
SELECT livemv.union_add('u', 'grouped');
SELECT method FROM livemv.refresh('lazy');
:check
DROP MATERIALIZED VIEW by_hand;

-- A member that is a lagging live view.
SELECT live('lagging', $$SELECT id, k, v, 'lag'::text AS spare FROM raw$$, 'deferred');
DELETE FROM raw WHERE id = 42;
SELECT livemv.union_add('u', 'lagging');
SET livemv.on_stale = compute;
SELECT wrong FROM audit();
SET livemv.on_stale = serve;
SELECT method FROM livemv.refresh('lagging');
SELECT method FROM livemv.refresh('lazy');
:check

DROP VIEW u CASCADE;

-- A large member is folded too, and no other member is read.
CREATE TABLE small (k int, v int);
CREATE TABLE large AS SELECT i % 5 AS k, i AS v FROM generate_series(1, 5000) i;
INSERT INTO small VALUES (1, 1);
SELECT livemv.create_union('sizes', '{small}');
SELECT live('sums', 'SELECT k, sum(v) FROM sizes GROUP BY k');
SELECT live('lazy_sums', 'SELECT k, sum(v) FROM sizes GROUP BY k', 'deferred');
:check
SELECT rows_read('small') AS before \gset
SELECT livemv.union_add('sizes', 'large');
SELECT method FROM livemv.refresh('lazy_sums');
SELECT livemv.union_drop('sizes', 'large');
SELECT method FROM livemv.refresh('lazy_sums');
SELECT rows_read('small') - :before AS read_of_small;
:check

-- Queries on the union are answered from its live views, in cached plans too.
SET livemv.rewrite = force;
PREPARE totals AS SELECT k, sum(v) FROM sizes GROUP BY k ORDER BY k;
EXECUTE totals;
SELECT livemv.union_add('sizes', 'large');
EXECUTE totals;
DROP MATERIALIZED VIEW lazy_sums;
EXPLAIN (COSTS OFF) EXECUTE totals;
SELECT count(*) FROM livemv.candidates('large');
SELECT livemv.union_drop('sizes', 'large');
SELECT count(*) FROM livemv.candidates('large');
EXECUTE totals;
SET livemv.rewrite = off;

-- It is still a union after a migration of its members.
SELECT livemv.suspend('small');
SELECT livemv.union_add('sizes', 'large');
SELECT livemv.resume('small');
:check
SELECT livemv.union_add('sizes', 'large'), livemv.union_drop('sizes', 'small');
:check

-- A maintained table follows a union, and can be a member of one.
CREATE TABLE kept (k int PRIMARY KEY, v int CHECK (v < 2000));
SELECT livemv.maintain_table('kept', 'SELECT k, count(*) AS v FROM sizes GROUP BY k');
SELECT livemv.create_union('above', '{kept}');
SELECT live('of_above', 'SELECT sum(v) FROM above');
SELECT livemv.union_add('sizes', 'small');
TABLE of_above;
CREATE VIEW twice AS SELECT * FROM large UNION ALL SELECT * FROM large;
\set VERBOSITY terse
SELECT livemv.union_add('sizes', 'twice');
\set VERBOSITY default
SELECT livemv.union_add('sizes', 'kept');
SELECT livemv.union_drop('sizes', 'large');
TABLE of_above;
SELECT livemv.release_table('kept');
:check

-- A member that cannot be followed leaves the view stale, until it goes.
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote (v int, k int) SERVER nowhere;
CREATE VIEW chance AS SELECT 1 AS k, (random() * 0)::int AS v;
SET client_min_messages = warning;
SELECT livemv.union_add('sizes', 'remote');
SELECT livemv.is_fresh('sums');
SELECT livemv.union_drop('sizes', 'remote');
SELECT livemv.union_add('sizes', 'chance');
SELECT livemv.is_fresh('sums');
SELECT livemv.union_drop('sizes', 'chance');
:check

-- Its triggers need the right to make them.
CREATE ROLE regress_union_owner;
GRANT CREATE ON SCHEMA public TO regress_union_owner;
GRANT SELECT ON small TO regress_union_owner;
SET ROLE regress_union_owner;
SELECT livemv.create_union('mine', shape => 'small');
CREATE MATERIALIZED VIEW my_sum WITH (livemv.rewrite) AS SELECT sum(v) FROM mine;
SELECT livemv.union_add('mine', 'small');
RESET ROLE;
GRANT TRIGGER ON small TO regress_union_owner;
SET ROLE regress_union_owner;
SELECT livemv.union_add('mine', 'small');
TABLE my_sum;
RESET ROLE;
DROP OWNED BY regress_union_owner;
DROP ROLE regress_union_owner;
