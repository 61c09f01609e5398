-- livemv.suspend and resume: bulk loads, and migrations that change column types.
\i include/views.sql
\set SHOW_CONTEXT never
CREATE TABLE shops (shop int, name text);
INSERT INTO shops VALUES (0, 'zero'), (1, 'one');
CREATE TABLE orders (id int, shop int, total int) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF orders FOR VALUES FROM (0) TO (10);
CREATE TABLE late PARTITION OF orders DEFAULT;
INSERT INTO orders SELECT i, i % 2, i FROM generate_series(1, 4) i;
CREATE VIEW paid AS SELECT shop, total FROM orders WHERE total > 0;
CREATE VIEW ids AS SELECT id FROM orders;
SELECT live('daily', 'SELECT shop, sum(total) AS revenue, max(total) AS top FROM paid GROUP BY 1');
SELECT live('named', 'SELECT name, total FROM orders JOIN shops USING (shop)', 'deferred');
SELECT live('first', 'SELECT coalesce(total, 0::bigint) AS total FROM early', 'manual');
SELECT live('best', 'SELECT max(top) AS top FROM daily');
SELECT live('counted', 'SELECT count(shop) FROM daily');
CREATE MATERIALIZED VIEW plain (amount) AS SELECT total FROM orders;
SELECT live('past_plain', 'SELECT sum(amount) FROM plain');
CREATE MATERIALIZED VIEW unfilled AS SELECT total FROM orders WITH NO DATA;
CREATE MATERIALIZED VIEW no_columns AS SELECT FROM orders WHERE total = 1;
CREATE VIEW report AS SELECT top FROM best;
CREATE UNIQUE INDEX daily_top ON daily (top DESC, shop) WITH (fillfactor = 50);
CREATE INDEX daily_expression ON daily ((top + 1)) WHERE revenue > 0;
COMMENT ON INDEX daily_top IS 'kept';
ALTER MATERIALIZED VIEW daily CLUSTER ON daily_top;
CREATE STATISTICS daily_statistics ON shop, top FROM daily;
ANALYZE daily;
GRANT SELECT (top) ON daily TO PUBLIC;
CREATE VIEW captured AS SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger
  WHERE tgname LIKE 'livemv%' ORDER BY 1;
CREATE VIEW types AS
  SELECT attrelid::regclass::text AS view,
         string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum) AS types
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
  WHERE attnum > 0 AND relname IN ('paid', 'daily', 'named', 'first', 'best', 'plain', 'past_plain',
                                   'unfilled', 'report')
  GROUP BY 1 ORDER BY 1;
CREATE TABLE definitions AS SELECT oid, pg_get_viewdef(oid) AS before FROM pg_class
  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('v', 'm');

-- A bulk load meets no trigger. Every view downstream is stale.
SELECT livemv.suspend('orders');
SELECT livemv.suspend('orders');
SELECT source, view FROM livemv.suspensions ORDER BY view::text;
TABLE captured;
INSERT INTO orders VALUES (20, 1, 100);
SELECT view, fresh, stale_reason FROM livemv.status ORDER BY view::text;

-- Reads by name get what on_stale says, and nothing is substituted.
TABLE best;
RESET livemv.on_stale;
TABLE report;
SELECT count(*) FROM paid;
SET livemv.on_stale = error;
TABLE best;
SET livemv.on_stale = serve;
SET livemv.rewrite = force;
SELECT livemv.enable('named', max_staleness => '1 day');
SELECT sum(total) FROM orders JOIN shops USING (shop);
SELECT count(*) FROM livemv.explain_rewrite('SELECT max(top) FROM daily') WHERE used;
SET livemv.rewrite = off;

-- Rows cannot be locked through a suspended view, though it can be joined to rows that are.
CREATE VIEW paid_twice AS TABLE paid;
SELECT total FROM paid FOR UPDATE;
WITH locked AS (SELECT total FROM paid_twice FOR SHARE) SELECT count(*) FROM locked;
SELECT name FROM shops JOIN paid USING (shop) WHERE total = 100 FOR UPDATE OF shops;
DROP VIEW paid_twice;

-- A refresh stores the right rows, and the view stays stale.
REFRESH MATERIALIZED VIEW plain;
SELECT method, inserted FROM livemv.refresh('daily');
SELECT max(amount), livemv.is_fresh('daily') FROM plain;

SELECT livemv.resume('orders');
SELECT wrong, behind FROM audit();
SELECT oid::regclass FROM definitions WHERE before <> pg_get_viewdef(oid);
TABLE captured;
SET client_min_messages = notice;
SELECT livemv.resume('orders');
SET client_min_messages = error;

-- Types follow, through every dependent. Until then there is no answer but the stored rows.
ALTER TABLE orders ALTER total TYPE numeric;
SELECT livemv.suspend('orders');
ALTER TABLE orders ALTER total TYPE numeric;
INSERT INTO orders VALUES (5, 0, 10000000000.5);
TABLE best;
RESET livemv.on_stale;
TABLE best;
SET livemv.on_stale = serve;
SET search_path = pg_catalog; -- as REFRESH does itself from 17 on
REFRESH MATERIALIZED VIEW public.plain;
RESET search_path;
BEGIN;
SELECT livemv.resume('orders');
ROLLBACK;
TABLE best;
SELECT livemv.resume('orders');
TABLE types;
SELECT max(total) FROM first;
INSERT INTO orders VALUES (30, 1, 20000000000.25);
TABLE report;
SELECT method FROM livemv.refresh('named');
SELECT wrong, behind FROM audit();
SELECT pg_get_indexdef(indexrelid), indisclustered, obj_description(indexrelid) FROM pg_index
WHERE indexrelid::regclass::text LIKE 'daily%' ORDER BY 1;
SELECT has_column_privilege('public', 'daily', 'top', 'SELECT'), count(*)
FROM pg_stats_ext WHERE tablename = 'daily';
TABLE unfilled;

-- A view waits for all of its sources. A partition stands for its ancestors.
SELECT livemv.suspend('shops'), livemv.suspend('late');
SELECT source, view FROM livemv.suspensions WHERE view::text IN ('named', 'first')
ORDER BY source::text;
ALTER TABLE shops ALTER name TYPE varchar(9) COLLATE "C";
SELECT livemv.resume('shops');
SELECT stale_reason FROM livemv.status WHERE view = 'named'::regclass;
SELECT livemv.resume('late');
SELECT types, (SELECT pg_collation_for(name) FROM named LIMIT 1) FROM types WHERE view = 'named';

-- A cached plan leaves the view for the length of the suspension.
SET livemv.rewrite = force;
PREPARE summed AS SELECT sum(total) FROM orders WHERE total > 0;
EXECUTE summed;
SELECT livemv.suspend('orders');
DELETE FROM orders WHERE id = 1;
EXECUTE summed;
SELECT livemv.resume('orders');
EXECUTE summed;
SELECT sum(rewrites) FROM livemv.status;
SET livemv.rewrite = off;

-- Several calls in one statement, on tables that have no triggers to lose.
CREATE TABLE lefts AS SELECT 1 AS l;
CREATE TABLE rights AS SELECT 2 AS r;
CREATE MATERIALIZED VIEW pairs AS SELECT l, r FROM lefts, rights;
SELECT count(livemv.suspend(t)) FROM unnest('{lefts, rights}'::regclass[]) t;
UPDATE lefts SET l = 3;
SELECT count(livemv.resume(t)) FROM unnest('{lefts, rights}'::regclass[]) t;
TABLE pairs;

-- Renames are followed.
SELECT livemv.suspend('orders');
ALTER TABLE orders RENAME total TO amount;
ALTER TABLE orders RENAME TO "Sales; all";
CREATE SCHEMA moved;
ALTER TABLE shops SET SCHEMA moved;
ALTER SCHEMA moved RENAME TO "Moved";
ALTER MATERIALIZED VIEW daily RENAME revenue TO takings;
SELECT livemv.resume('"Sales; all"');
SELECT wrong, behind FROM audit();
ALTER TABLE "Sales; all" RENAME TO orders;

-- A column may also make way for another of its name, all in one transaction.
BEGIN;
INSERT INTO orders VALUES (6, 0, 6);
SELECT livemv.suspend('orders');
ALTER TABLE orders RENAME amount TO old_amount;
ALTER TABLE orders ADD amount bigint;
UPDATE orders SET amount = old_amount;
ALTER TABLE orders DROP old_amount;
SELECT livemv.resume('orders');
INSERT INTO orders VALUES (31, 0, 7);
COMMIT;
SELECT method FROM livemv.refresh('named');
SELECT wrong, behind FROM audit();
TABLE types;

-- A definition that no longer fits is named, and nothing is lost.
SELECT livemv.suspend('"Moved".shops');
ALTER TABLE "Moved".shops DROP name;
SELECT livemv.resume('"Moved".shops');
SELECT count(*) FROM named;
DROP TABLE "Moved".shops;
SELECT livemv.redefine('named',
  'SELECT shop AS name, amount AS total, id FROM orders JOIN "Moved".shops USING (shop)');
SELECT livemv.resume('"Moved".shops');
SELECT types FROM types WHERE view = 'named';

-- So is whatever else stands in the way of a new type.
CREATE TABLE codes AS SELECT 1 AS code;
SELECT live('coded', 'TABLE codes');
CREATE INDEX coded_code ON coded (code);
CREATE VIEW odd AS SELECT code % 2 AS odd FROM coded;
CREATE FUNCTION a_code() RETURNS int RETURN (SELECT min(code) FROM coded);
SELECT livemv.suspend('codes');
ALTER TABLE codes ALTER code TYPE json USING to_json(code);
SELECT livemv.resume('codes');
DROP FUNCTION a_code;
SELECT livemv.resume('codes');
DROP INDEX coded_code;
SELECT livemv.resume('codes');
DROP VIEW odd;
TABLE coded;
SELECT livemv.resume('codes');
SELECT pg_typeof(code) FROM coded;

-- A definition means what it meant, whoever resumes it and under whichever settings.
CREATE ROLE regress_keeper;
CREATE ROLE regress_viewer;
CREATE ROLE regress_reader;
CREATE SCHEMA kept AUTHORIZATION regress_keeper;
GRANT ALL ON SCHEMA kept TO regress_viewer, regress_reader;
SET ROLE regress_keeper;
SET search_path = kept;
CREATE TABLE events (at timestamptz, note text);
INSERT INTO events VALUES ('2024-03-01 23:00 UTC', 'a\b');
GRANT SELECT, TRIGGER ON events TO regress_viewer;
SET ROLE regress_viewer;
SET datestyle = 'SQL, DMY';
SET timezone = 'Asia/Tokyo';
CREATE VIEW shown AS SELECT at FROM events WHERE at > '01/02/2024' AND note = 'a\b';
GRANT SELECT ON shown TO regress_reader;
CREATE MATERIALIZED VIEW days WITH (livemv.maintenance = immediate) AS
  SELECT extract(day FROM at) AS day FROM shown;
SELECT livemv.suspend('events');
SET ROLE regress_keeper;
SELECT livemv.suspend('events');
RESET search_path;
SET datestyle = 'SQL, MDY';
SET timezone = 'UTC';
SET standard_conforming_strings = off;
SELECT count(*) FROM kept.shown;
SET ROLE regress_reader;
SELECT count(*) FROM kept.shown;
SELECT livemv.resume('kept.events');
SET ROLE regress_viewer;
RESET livemv.on_stale;
TABLE kept.days;
SET ROLE regress_keeper;
-- The function behind a suspended view gives nobody more than the view does.
SET standard_conforming_strings = on;
SELECT pg_get_viewdef('kept.shown') AS rule \gset
:rule
SET standard_conforming_strings = off;
SELECT livemv.resume('kept.events');
RESET ALL;
RESET ROLE;
SELECT day, livemv.is_fresh('kept.days') FROM kept.days;

-- Bad arguments.
SELECT livemv.suspend(NULL);
SELECT livemv.suspend('daily');
SELECT livemv.suspend('pg_class');
SELECT livemv.resume(0);
SELECT livemv.suspend('definitions');
SELECT * FROM livemv.suspended_rows('', 'SELECT 1', '', false, '{}', '{}') AS t (a int);
BEGIN READ ONLY;
SELECT livemv.suspend('orders');
ROLLBACK;
SET client_min_messages = error;
DROP OWNED BY regress_keeper, regress_viewer, regress_reader CASCADE;
DROP ROLE regress_keeper, regress_viewer, regress_reader;
