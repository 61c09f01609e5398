-- livemv.refresh's checks, and REFRESH MATERIALIZED VIEW on live and plain views.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET livemv.rewrite = off;
CREATE ROLE regress_refresh_owner;
CREATE ROLE regress_refresh_other;
GRANT CREATE ON SCHEMA public TO regress_refresh_owner;
SET ROLE regress_refresh_owner;
CREATE TABLE sale (shop int, total int);
INSERT INTO sale SELECT i % 3, i FROM generate_series(1, 9) i;
CREATE MATERIALIZED VIEW plain AS SELECT shop, sum(total) FROM sale GROUP BY shop;
CREATE MATERIALIZED VIEW live AS SELECT shop, sum(total) FROM sale GROUP BY shop;
SELECT livemv.enable('live', maintenance => 'manual');
CREATE MATERIALIZED VIEW whose AS SELECT current_user::text AS name, count(*) FROM sale;

-- Bad input.
SELECT livemv.refresh(NULL);
SELECT livemv.refresh('plain', NULL);
SELECT livemv.refresh('plain', 'quick');
SELECT livemv.refresh('sale');
SELECT livemv.refresh(1::regclass);
BEGIN READ ONLY;
SELECT livemv.refresh('live');
ROLLBACK;
BEGIN READ ONLY;
REFRESH MATERIALIZED VIEW live;
ROLLBACK;
REFRESH MATERIALIZED VIEW CONCURRENTLY live WITH NO DATA;
SET ROLE regress_refresh_other;
\set VERBOSITY sqlstate
SELECT livemv.refresh('plain');
SELECT livemv.refresh('live');
REFRESH MATERIALIZED VIEW live;
RESET ROLE;
SET livemv.parallel_refresh = on;
SELECT oid::regclass AS journal FROM pg_class WHERE relkind = 'm' AND relname LIKE '%journal%' \gset
SELECT livemv.refresh(:'journal');
REFRESH MATERIALIZED VIEW :journal;
RESET livemv.parallel_refresh;
\set VERBOSITY default

-- A definition runs as the view's owner, in a restricted operation, and its settings do not leak.
SELECT inserted FROM livemv.refresh('whose', 'swap');
SELECT name FROM whose;
CREATE FUNCTION meddle() RETURNS text LANGUAGE sql AS $$SELECT set_config('work_mem', '77kB', false)$$;
CREATE MATERIALIZED VIEW meddler AS SELECT meddle() WITH NO DATA;
SELECT inserted FROM livemv.refresh('meddler');
SELECT current_setting('work_mem') <> '77kB' AS restored;
CREATE OR REPLACE FUNCTION meddle() RETURNS text LANGUAGE sql
  AS $$CREATE TEMP TABLE trap (); SELECT ''$$;
\set VERBOSITY terse
SELECT livemv.refresh('meddler');
\set VERBOSITY default

-- On a live view, REFRESH swaps and REFRESH CONCURRENTLY merges, with no unique index.
SELECT pg_relation_filenode('live') AS file \gset
INSERT INTO sale VALUES (0, 100);
\set QUIET off
REFRESH MATERIALIZED VIEW CONCURRENTLY live;
\set QUIET on
SELECT livemv.is_fresh('live'), livemv.verify('live'), pg_relation_filenode('live') <> :file AS swapped;
INSERT INTO sale VALUES (1, 100);
REFRESH MATERIALIZED VIEW live;
SELECT livemv.is_fresh('live'), livemv.verify('live'), pg_relation_filenode('live') <> :file AS swapped;
INSERT INTO sale VALUES (2, 100);
SELECT * FROM livemv.refresh('live');
SELECT * FROM livemv.refresh('live', 'swap');

-- WITH NO DATA pauses a live view, and outdates the views on it, until the next refresh.
SELECT livemv.enable('live', maintenance => 'immediate');
CREATE MATERIALIZED VIEW above AS SELECT sum(sum) FROM live;
SELECT livemv.enable('above', maintenance => 'manual');
REFRESH MATERIALIZED VIEW live WITH NO DATA;
INSERT INTO sale VALUES (3, 100);
SELECT livemv.is_fresh('live') AS live, livemv.is_fresh('above') AS above;
REFRESH MATERIALIZED VIEW CONCURRENTLY live;
REFRESH MATERIALIZED VIEW live;
INSERT INTO sale VALUES (3, 100);
SELECT livemv.is_fresh('live') AS live, livemv.verify('live'), livemv.is_fresh('above') AS above;
DROP MATERIALIZED VIEW above;

-- A plain view reads a lagging live view by name, as any query does.
SELECT livemv.enable('live', maintenance => 'deferred');
CREATE MATERIALIZED VIEW plain_above AS SELECT sum(sum) FROM live;
INSERT INTO sale VALUES (3, 1000);
SELECT inserted FROM livemv.refresh('plain_above');
SELECT sum, (SELECT sum(total) FROM sale) AS expected FROM plain_above;

-- Under livemv.parallel_refresh, any view takes those paths.
REFRESH MATERIALIZED VIEW CONCURRENTLY plain;
SET livemv.parallel_refresh = on;
REFRESH MATERIALIZED VIEW CONCURRENTLY plain;
SELECT * FROM plain ORDER BY shop;
REFRESH MATERIALIZED VIEW plain WITH NO DATA;
REFRESH MATERIALIZED VIEW CONCURRENTLY plain;
REFRESH MATERIALIZED VIEW plain;
SELECT count(*) FROM plain;
REFRESH MATERIALIZED VIEW nowhere;

-- Event triggers see the same with and without it.
CREATE FUNCTION report() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  IF tg_event = 'ddl_command_end' THEN
    RAISE NOTICE 'end: %', (SELECT array_agg((command_tag, object_identity)) FROM pg_event_trigger_ddl_commands());
  ELSE
    RAISE NOTICE 'start: %', tg_tag;
  END IF;
END $$;
CREATE EVENT TRIGGER report_start ON ddl_command_start EXECUTE FUNCTION report();
CREATE EVENT TRIGGER report_end ON ddl_command_end EXECUTE FUNCTION report();
REFRESH MATERIALIZED VIEW plain;
RESET livemv.parallel_refresh;
REFRESH MATERIALIZED VIEW plain;
REFRESH MATERIALIZED VIEW live;
REFRESH MATERIALIZED VIEW CONCURRENTLY live;
DROP EVENT TRIGGER report_start, report_end;

SET client_min_messages = warning;
DROP OWNED BY regress_refresh_owner CASCADE;
DROP ROLE regress_refresh_owner, regress_refresh_other;
