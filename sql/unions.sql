-- A union as an ordinary view: its members, its columns, and what it refuses.
CREATE TABLE a (id int, total numeric(8, 2), note text COLLATE "C");
CREATE TABLE b (junk int, note text COLLATE "C", total numeric(8, 2), id int);
ALTER TABLE b DROP junk;
CREATE SCHEMA "Other shop";
CREATE TABLE "Other shop"."it's; --" (LIKE a);
INSERT INTO a VALUES (1, 10, 'a');
INSERT INTO b VALUES ('b', 20, 2);
INSERT INTO "Other shop"."it's; --" VALUES (3, 30, 'c');

SELECT livemv.create_union('u', '{a, b}', member_column => 'Came "from"');
PREPARE everything AS SELECT * FROM u ORDER BY id;
EXECUTE everything;
SELECT livemv.union_add('u', '"Other shop"."it''s; --"');
EXECUTE everything;
TABLE livemv.union_members;
SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation
FROM pg_attribute WHERE attrelid = 'u'::regclass ORDER BY attnum;
EXPLAIN (COSTS OFF) SELECT id FROM u WHERE "Came ""from""" = 'b';

-- Grants, comments and dependents stay, even through a time with no member.
CREATE ROLE regress_union_reader;
GRANT SELECT ON u TO regress_union_reader;
COMMENT ON VIEW u IS 'kept';
CREATE VIEW on_top AS SELECT count(*) FROM u;
SELECT livemv.union_drop('u', member) FROM livemv.union_members;
EXECUTE everything;
SELECT livemv.union_add('u', 'b');
TABLE on_top;
SELECT obj_description('u'::regclass);
SET ROLE regress_union_reader;
TABLE u;
RESET ROLE;

BEGIN;
SELECT livemv.union_add('u', 'a'), livemv.union_drop('u', 'b');
ROLLBACK;
EXECUTE everything;

-- With no member, the columns come from `shape`, or else from the first member to be added.
SELECT livemv.create_union('shaped', shape => 'b');
TABLE shaped;
SELECT livemv.create_union('"Other shop"."Late; --"', '{}', member_column => 'origin');
SELECT livemv.union_add('"Other shop"."Late; --"', 'a');
TABLE "Other shop"."Late; --";
SELECT livemv.create_union('bare');
CREATE TEMP TABLE inside_ddl AS SELECT livemv.union_add('bare', 'a')::text;
TABLE bare;

-- An inner union's member column is an ordinary one, or is left out.
SELECT livemv.create_union('both_labels', '{u}', member_column => 'part');
TABLE both_labels;
SELECT livemv.union_add('shaped', 'u');
TABLE shaped;

-- Refusals.
CREATE TABLE narrow (id int, total numeric(8, 2));
CREATE TABLE wide (LIKE a, extra int);
CREATE TABLE retyped (id int, total numeric, note text COLLATE "C");
CREATE TABLE recollated (id int, total numeric(8, 2), note text);
CREATE TABLE clashing (LIKE a, "Came ""from""" text);
CREATE TABLE no_columns ();
CREATE TEMP TABLE fleeting (LIKE a);
CREATE SEQUENCE counter;
CREATE MATERIALIZED VIEW copied AS TABLE shaped;
SELECT livemv.union_add('u', 'narrow');
SELECT livemv.union_add('u', 'wide');
SELECT livemv.union_add('u', 'retyped');
SELECT livemv.union_add('u', 'recollated');
SELECT livemv.union_add('u', 'clashing');
SELECT livemv.union_add('u', 'fleeting');
SELECT livemv.union_add('u', 'counter');
SELECT livemv.union_add('u', 'u');
SELECT livemv.union_add('u', 'copied');
SELECT livemv.union_add('u', 0);
SELECT livemv.union_add('u', NULL);
SELECT livemv.union_add('on_top', 'a');
SELECT livemv.union_add('a', 'b');
SELECT livemv.create_union('u', '{a}');
SELECT livemv.create_union('v', '{a, a}');
SELECT livemv.create_union('v', '{a, NULL}');
SELECT livemv.create_union('v', '{no_columns}');
SELECT livemv.create_union('v', '{a}', member_column => 'note');
SELECT livemv.create_union('v', '{a}', member_column => '');
SELECT livemv.create_union('v; DROP TABLE a', '{a}');
SELECT livemv.create_union('pg_temp.v', '{a}');
SELECT to_regclass('v');
BEGIN READ ONLY;
SELECT livemv.union_add('u', 'a');
ROLLBACK;
\set VERBOSITY terse
DROP TABLE b;
SELECT livemv.drop_union('u');
\set VERBOSITY default

-- Rights.
GRANT CREATE ON SCHEMA public TO regress_union_reader;
SET ROLE regress_union_reader;
SELECT livemv.union_add('u', 'a');
SELECT livemv.union_drop('u', 'b');
SELECT livemv.union_sync('u', '%');
SELECT livemv.drop_union('u');
SELECT livemv.create_union('mine', '{a}');
SELECT livemv.create_union('"Other shop".mine', '{u}');
SELECT livemv.create_union('mine', '{u}');
RESET ROLE;
SELECT livemv.union_add('mine', 'clashing');
GRANT SELECT ON clashing TO regress_union_reader;
SELECT livemv.union_add('mine', 'clashing');
REVOKE SELECT ON clashing FROM regress_union_reader;
TABLE mine;
DROP OWNED BY regress_union_reader;
DROP ROLE regress_union_reader;

-- union_sync leaves out the partitions of a match, and whatever reads the union.
CREATE TABLE orders_1 (LIKE a);
CREATE TABLE orders_2 (LIKE a) PARTITION BY LIST (id);
CREATE TABLE orders_2_rest PARTITION OF orders_2 DEFAULT;
CREATE TABLE "Other shop".orders_3 (LIKE a);
SELECT livemv.create_union('orders_all', '{a}', member_column => 'origin');
CREATE VIEW orders_counted AS SELECT count(*) FROM orders_all;
CREATE VIEW listed AS SELECT member, label FROM livemv.members_of('orders_all');
SELECT livemv.union_sync('orders_all', 'orders\_%');
TABLE listed;
SELECT livemv.union_sync('orders_all', '%.orders\__');
TABLE listed;

-- A label outlasts a rename, until the next sync.
ALTER TABLE orders_1 RENAME TO orders_0;
CREATE TABLE orders_1 (LIKE a);
SELECT livemv.union_add('orders_all', 'orders_1');
SELECT livemv.union_sync('orders_all', 'orders\__');
TABLE listed;
CREATE TABLE orders_9 (id int);
SELECT livemv.union_sync('orders_all', 'orders\__');
SELECT livemv.union_sync('orders_all', 'nothing');
TABLE listed;

DROP VIEW orders_counted, listed;
SELECT livemv.drop_union('orders_all');
SELECT to_regclass('orders_all'), to_regclass('orders_0');
