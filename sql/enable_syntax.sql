-- Options as storage parameters.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE t (id int);
INSERT INTO t VALUES (1), (2), (3);
CREATE VIEW options AS
  SELECT view, fresh, maintenance, rewrite, on_stale, max_staleness, refresh_every, fold_timeout,
         reloptions
  FROM livemv.status JOIN pg_class ON oid = view ORDER BY view::text;
SET intervalstyle = postgres;

CREATE MATERIALIZED VIEW m WITH (livemv.maintenance = immediate, fillfactor = 80) AS TABLE t;
\echo :ROW_COUNT
INSERT INTO t VALUES (4);
SELECT count(*) FROM m;
TABLE options;

-- Values are read as PostgreSQL reads its own.
ALTER MATERIALIZED VIEW m SET (LIVEMV.Maintenance = 'MANUAL', livemv.rewrite = off,
  livemv.on_stale = "Error", livemv.max_staleness = '5min', livemv.refresh_every = '2 hours',
  livemv.fold_timeout = 1.5, fillfactor = 70);
TABLE options;

-- An option that is not the mode takes no strong lock, and refreshes nothing.
INSERT INTO t VALUES (5);
BEGIN;
ALTER MATERIALIZED VIEW m SET (livemv.rewrite, livemv.max_staleness = none),
  RESET (livemv.on_stale, livemv.fold_timeout);
SELECT relation::regclass, mode FROM pg_locks
WHERE relation IN ('m'::regclass, 't'::regclass) AND mode <> 'AccessShareLock';
COMMIT;
TABLE options;
ALTER MATERIALIZED VIEW m RESET (livemv.maintenance, livemv.refresh_every, fillfactor);
TABLE options;

-- Mistakes list what is valid, and change nothing.
ALTER MATERIALIZED VIEW m SET (livemv.maintainance = manual);
ALTER MATERIALIZED VIEW m SET (livemv.maintenance = lazy);
ALTER MATERIALIZED VIEW m SET (livemv.rewrite = maybe);
ALTER MATERIALIZED VIEW m SET (livemv.max_staleness = soon);
ALTER MATERIALIZED VIEW m SET (livemv.rewrite = on, livemv.rewrite = off);
ALTER MATERIALIZED VIEW m SET (livemv.rewrite = off, fillfactor = 0);
ALTER MATERIALIZED VIEW m RESET (livemv.rewrite = on);
ALTER TABLE t SET (livemv.rewrite = off);
ALTER MATERIALIZED VIEW missing SET (livemv.rewrite = off);
ALTER MATERIALIZED VIEW IF EXISTS missing SET (livemv.rewrite = off);
CREATE MATERIALIZED VIEW bad WITH (livemv.on_stale = skip) AS TABLE t;
CREATE MATERIALIZED VIEW bad WITH (livemv.rewrite) AS SELECT random() FROM t;
CREATE TABLE bad WITH (livemv.rewrite) AS TABLE t;
SELECT to_regclass('bad');
TABLE options;

-- SET makes a plain view live, and RESET does not.
CREATE MATERIALIZED VIEW plain AS TABLE t;
ALTER MATERIALIZED VIEW plain RESET (livemv.rewrite);
CREATE MATERIALIZED VIEW IF NOT EXISTS plain WITH (livemv.rewrite) AS TABLE t;
SELECT view FROM options;
ALTER MATERIALIZED VIEW plain SET (livemv.maintenance = deferred);
SELECT view, fresh, maintenance FROM options;
DROP MATERIALIZED VIEW m, plain;

CREATE MATERIALIZED VIEW later WITH (livemv.rewrite = false) AS TABLE t WITH NO DATA;
SELECT view, fresh, rewrite FROM options;
REFRESH MATERIALIZED VIEW later;
INSERT INTO t VALUES (6);
SELECT count(*), livemv.is_fresh('later') FROM later;
DROP MATERIALIZED VIEW later;

-- EXPLAIN creates the view only with ANALYZE.
DO $$ BEGIN
  EXECUTE 'EXPLAIN CREATE MATERIALIZED VIEW planned WITH (livemv.rewrite) AS TABLE t';
  EXECUTE 'EXPLAIN ANALYZE CREATE MATERIALIZED VIEW analyzed WITH (livemv.rewrite) AS TABLE t';
END $$;
SELECT view, fresh FROM options;
DROP MATERIALIZED VIEW analyzed;

-- A cached statement keeps its options, and a name may be as long as any other.
DO $$ BEGIN
  FOR i IN 1..2 LOOP
    DROP MATERIALIZED VIEW IF EXISTS "A name of 63 bytes, which is as long as a name can be: 12345678";
    CREATE MATERIALIZED VIEW "A name of 63 bytes, which is as long as a name can be: 12345678"
      WITH (livemv.maintenance = manual) AS TABLE t;
  END LOOP;
END $$;
SELECT view, fresh, maintenance FROM options;
