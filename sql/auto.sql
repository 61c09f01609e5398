-- maintenance => 'auto', and what a commit may spend on its views.
\i include/views.sql
\pset format unaligned
CREATE TABLE t AS SELECT i % 3 AS k, 0 AS pause FROM generate_series(1, 30) i;
CREATE MATERIALIZED VIEW counts AS SELECT k, count(*) FROM t GROUP BY k;
SELECT FROM livemv.enable('counts');
CREATE VIEW state AS
  SELECT view, maintenance, fresh, pending, stale_reason, policy FROM livemv.status ORDER BY view::text;
INSERT INTO t VALUES (1, 0);
TABLE state;

-- A fold that overruns is left to the worker, and the next writer does not try it again.
CREATE FUNCTION slow(seconds int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN PERFORM pg_sleep(seconds); RETURN seconds; END';
CREATE TABLE u (pause int);
SELECT live('dear', 'SELECT slow(pause) FROM u', 'auto');
INSERT INTO u VALUES (0);
SET livemv.allowance = '300ms';
INSERT INTO u VALUES (600);
DELETE FROM u WHERE pause = 600;
INSERT INTO u VALUES (0);
RESET livemv.allowance;
SELECT * FROM state WHERE view = 'dear'::regclass;
SELECT last_error FROM livemv.status_of('dear');
SET livemv.on_stale = compute;
TABLE dear;
SET livemv.on_stale = serve;
DROP TABLE u CASCADE;

-- A writer folds a short log with its own changes, and leaves a long one.
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO t SELECT 1, 0 FROM generate_series(1, 10);
COMMIT;
SELECT pending, stale_reason FROM state;
INSERT INTO t VALUES (1, 0);
SELECT fresh, differing(view) FROM state;
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO t SELECT 1, 0 FROM generate_series(1, 500);
COMMIT;
INSERT INTO t VALUES (1, 0);
SELECT pending FROM state;
-- Its own changes may outweigh that log.
INSERT INTO t SELECT 2, 0 FROM generate_series(1, 600);
SELECT fresh, differing(view) FROM state;

-- A view that can only follow a schedule costs writers a marker, and serves its stored rows.
CREATE MATERIALIZED VIEW clocked WITH (livemv.refresh_every = '1 hour') AS
  SELECT count(*), now() IS NULL AS never FROM t;
INSERT INTO t VALUES (1, 0);
RESET livemv.on_stale;
SELECT count, (SELECT count(*) FROM t) AS now FROM clocked;
SELECT maintenance, on_stale, pending, policy FROM livemv.status WHERE view = 'clocked'::regclass;
DROP MATERIALIZED VIEW clocked;
SET livemv.on_stale = serve;

-- A view that feeds a table with constraints keeps up, whatever that costs.
CREATE TABLE checked (k int, count bigint CHECK (count < 700));
SELECT FROM livemv.maintain_table('checked', 'TABLE counts');
SELECT view, maintenance, policy FROM state;
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO t SELECT 2, 0 FROM generate_series(1, 100);
COMMIT;
DROP TABLE checked;

-- Twenty views take as many transaction IDs as one.
CREATE PROCEDURE count_xids(INOUT used bigint = NULL) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO t VALUES (1, 0);
  used := txid_current();
  COMMIT;
  used := txid_current() - used;
END $$;
CALL count_xids() \gset one_
SELECT count(live('more_' || i, format('SELECT k, sum(pause + %s) FROM t GROUP BY k', i),
                  CASE WHEN i % 2 = 0 THEN 'auto' ELSE 'immediate' END))
FROM generate_series(1, 19) i;
CALL count_xids() \gset twenty_
-- Another connection, such as autovacuum's, may take one meanwhile.
SELECT :twenty_used <= :one_used + 2 AS level;
SELECT wrong, behind FROM audit();

-- One view's error undoes the others' folds, which are then done again.
SELECT live('more_0', 'SELECT sum(1 / (k - 7)) FROM t'), live('more_x', 'SELECT max(k) FROM more_1');
INSERT INTO t VALUES (7, 0);
SELECT view, stale_reason, last_error FROM livemv.status WHERE NOT fresh;
SELECT sum(differing(view)) FROM livemv.status WHERE fresh;
CALL count_xids() \gset failing_
SELECT :failing_used < 12 AS level;
DROP TABLE t CASCADE;

-- Tables with constraints share one too.
CREATE TABLE t (k int, pause int);
DO $$ BEGIN FOR i IN 1..20 LOOP
  EXECUTE format('CREATE TABLE checked_%s (n bigint CHECK (n < 9))', i);
  PERFORM livemv.maintain_table('checked_' || i, 'SELECT count(*) FROM t');
END LOOP; END $$;
CALL count_xids() \gset checked_
SELECT :checked_used <= :one_used + 2 AS level, (TABLE checked_20);
DROP TABLE t CASCADE;

-- The views share one deadline. Once the first has spent it, the others are not tried.
CREATE TABLE t (pause int);
SELECT count(live('timed_' || i, 'SELECT slow(pause) FROM t')) FROM generate_series(1, 3) i;
SELECT FROM livemv.status, livemv.enable(view, fold_timeout => '200 ms');
INSERT INTO t VALUES (600);
SELECT view, stale_reason, last_error FROM livemv.status ORDER BY view::text;
