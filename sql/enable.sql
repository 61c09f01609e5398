-- enable, its options, status, verify and disable.
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET livemv.worker = off', current_database()); END $$;
CREATE TABLE orders (id int PRIMARY KEY, shop int, total numeric, placed timestamptz);
INSERT INTO orders SELECT i, i % 2, i, '2024-01-01 23:00 UTC' FROM generate_series(1, 4) i;
CREATE MATERIALIZED VIEW totals AS SELECT shop, count(*) AS n, sum(total) FROM orders GROUP BY shop;
CREATE VIEW options AS
  SELECT view, maintenance, rewrite, on_stale, max_staleness, refresh_every, fold_timeout
  FROM livemv.status;
CREATE VIEW triggers AS
  SELECT tgrelid::regclass, tgname, tgenabled, tgisinternal FROM pg_trigger
  WHERE tgfoid = 'livemv.capture'::regproc ORDER BY tgrelid::regclass::text, tgname;
SET intervalstyle = postgres;
SET livemv.on_stale = serve;

-- It catches up with what was written before, and follows from then on.
INSERT INTO orders VALUES (5, 2, 5);
SELECT livemv.enable('totals');
INSERT INTO orders VALUES (6, 2, 6);
SELECT * FROM totals ORDER BY shop;
SELECT livemv.is_fresh('totals'), livemv.verify('totals');
TABLE options;
TABLE triggers;
SELECT strategy, fresh, stale_reason, lag, pending, last_error, folds > 0 AS folded,
       rows_written > 0 AS wrote, storage_bytes > 0 AS stores, refreshed_at <= now() AS refreshed
FROM livemv.status;

-- Options that are left out keep their value, and changing one recomputes nothing.
SELECT recomputations AS before FROM livemv.status \gset
SELECT livemv.enable('totals', rewrite => false, on_stale => 'Error', max_staleness => '5min');
SELECT livemv.enable('totals', refresh_every => '36 hours', fold_timeout => '250ms');
SELECT livemv.enable('totals');
TABLE options;
SELECT recomputations - :before AS recomputations FROM livemv.status;
SELECT livemv.enable('totals', max_staleness => '0', on_stale => 'compute');
TABLE options;

-- A change of options leaves readers alone, and rolls back.
BEGIN;
SELECT livemv.enable('totals', rewrite => true, maintenance => 'manual');
SELECT count(*) FROM pg_locks WHERE relation = 'totals'::regclass AND mode = 'AccessExclusiveLock';
ROLLBACK;
SELECT rewrite FROM options;

-- The mode changes in place, and takes along what is pending.
SELECT livemv.enable('totals', maintenance => 'deferred');
INSERT INTO orders VALUES (7, 3, 7), (8, 3, 8);
SELECT fresh, stale_reason, pending, lag > '0' AS lags, livemv.verify(view) FROM livemv.status;
SELECT livemv.enable('totals', maintenance => 'manual');
SELECT * FROM totals WHERE shop = 3;
UPDATE orders SET total = 100 WHERE id = 7;
SELECT fresh, pending, livemv.verify(view) FROM livemv.status;
SELECT livemv.enable('totals', maintenance => 'immediate');
DELETE FROM orders WHERE id = 8;
SELECT * FROM totals WHERE shop = 3;
SELECT fresh, livemv.verify(view) FROM livemv.status;

-- verify counts duplicates, tells equal values apart, and spills.
CREATE TABLE notes (n numeric, body json);
INSERT INTO notes SELECT i % 1000, to_json(repeat('x', i % 50)) FROM generate_series(1, 4000) i;
INSERT INTO notes SELECT -1, to_json(string_agg(md5(i::text), '')) FROM generate_series(1, 500) i;
CREATE MATERIALIZED VIEW copied AS TABLE notes;
SELECT livemv.enable('copied', maintenance => 'manual');
SET work_mem = '64kB';
SELECT livemv.verify('copied');
UPDATE notes SET n = 7.0 WHERE n = 7;
INSERT INTO notes VALUES (NULL, NULL);
SELECT livemv.verify('copied');
RESET work_mem;

-- verify counts what is pending upstream too.
SELECT livemv.enable('totals', maintenance => 'deferred');
CREATE MATERIALIZED VIEW grand AS SELECT sum(sum) FROM totals;
SELECT livemv.enable('grand', maintenance => 'deferred', refresh_every => '1 hour');
INSERT INTO orders VALUES (9, 3, 9);
SELECT view, fresh, livemv.verify(view) FROM livemv.status WHERE view <> 'copied'::regclass;
DROP MATERIALIZED VIEW grand, copied;

-- Settings are pinned by the first call.
SET timezone = 'Asia/Tokyo';
CREATE MATERIALIZED VIEW days AS SELECT placed::date::text AS day, count(placed) FROM orders GROUP BY 1;
SET datestyle = 'SQL, DMY';
SELECT livemv.enable('days');
SET timezone = 'UTC';
SET datestyle = 'ISO, MDY';
SELECT livemv.enable('days', rewrite => false);
INSERT INTO orders VALUES (10, 0, 0, '2024-01-01 22:00 UTC');
SELECT *, current_setting('timezone'), livemv.verify('days') FROM days WHERE day IS NOT NULL;

-- The owner's functions find names as they did then, and never in the writer's temporary schema.
CREATE SCHEMA "my ""own"", schema";
SET search_path = "my ""own"", schema", public;
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 2;
CREATE DOMAIN amount AS int;
CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN twice($1)::amount; END';
CREATE MATERIALIZED VIEW public.doubled AS SELECT scaled(id) FROM orders WHERE id > 10;
SELECT livemv.enable('doubled');
\connect
CREATE DOMAIN pg_temp.amount AS int CHECK (false);
INSERT INTO orders VALUES (11);
SELECT *, livemv.is_fresh('doubled'), current_setting('search_path') FROM doubled;

-- An unpopulated view is filled, and one that is emptied waits for its next refresh.
CREATE MATERIALIZED VIEW "Later View" AS SELECT max(id) FROM orders WITH NO DATA;
SELECT livemv.enable('"Later View"');
TABLE "Later View";
REFRESH MATERIALIZED VIEW "Later View" WITH NO DATA;
INSERT INTO orders VALUES (12);
SELECT fresh, stale_reason FROM livemv.status WHERE view = '"Later View"'::regclass;
REFRESH MATERIALIZED VIEW "Later View";
INSERT INTO orders VALUES (13);
SELECT *, livemv.is_fresh('"Later View"') FROM "Later View";

-- The concurrent form, which a plain view can be asked about first.
CREATE MATERIALIZED VIEW ids AS SELECT id FROM orders WHERE id > 12;
SELECT source, strategy, missing_indexes FROM livemv.explain_maintenance('ids');
INSERT INTO orders VALUES (14);
CALL livemv.enable_concurrently('ids', on_stale => 'error');
INSERT INTO orders VALUES (15);
SELECT * FROM ids ORDER BY id;

CREATE MATERIALIZED VIEW means WITH (livemv.maintenance = manual) AS SELECT avg(total) FROM orders;
CALL livemv.enable_concurrently('means', maintenance => 'immediate');
UPDATE orders SET total = 1 WHERE id = 15;
SELECT livemv.is_fresh('means'), livemv.verify('means');

-- A floor over a few rows is no reason to warn.
CREATE MATERIALIZED VIEW ranked AS SELECT id, rank() OVER (ORDER BY total) FROM orders;
\set VERBOSITY terse
SELECT livemv.enable('ranked');
SELECT livemv.enable('ranked');
\set VERBOSITY default

-- The views share the triggers, and the last one takes them away.
SELECT count(livemv.disable(view)::text) FROM livemv.live_views() view WHERE view <> 'ids'::regclass;
TABLE triggers;
SELECT livemv.disable('ids');
SELECT livemv.disable('ids');
TABLE triggers;
INSERT INTO orders VALUES (16);
SELECT max(id) FROM ids;
