-- Bad input gets a clear error, and changes nothing.
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET livemv.worker = off', current_database()); END $$;
CREATE TABLE t (id int, at timestamptz);
CREATE VIEW plain AS TABLE t;
CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
CREATE FUNCTION failure(command text, OUT sqlstate_ text, OUT message text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE command;
EXCEPTION WHEN OTHERS THEN
  sqlstate_ := SQLSTATE;
  message := regexp_replace(SQLERRM, '[0-9a-f]{16}', 'ID');
END $$;
CREATE MATERIALIZED VIEW dice AS SELECT random() FROM t;
CREATE MATERIALIZED VIEW mine AS SELECT current_user FROM t;
CREATE MATERIALIZED VIEW recent AS SELECT id, now() - at AS age FROM t;
CREATE MATERIALIZED VIEW empty AS SELECT id FROM t WITH NO DATA;

SELECT (failure('SELECT livemv.' || call)).* FROM unnest(ARRAY[
  $$enable(NULL)$$, $$enable(0)$$, $$enable('nothing')$$, $$enable('t')$$, $$enable('plain')$$,
  $$enable('m', maintenance => '')$$, $$enable('m', on_stale => 'skip')$$,
  $$enable('m', max_staleness => '-1 s')$$, $$enable('m', refresh_every => '100000 years')$$,
  $$enable('m', fold_timeout => '0')$$,
  $$enable('dice')$$, $$enable('mine')$$, $$enable('recent')$$,
  $$disable(NULL)$$, $$disable('t')$$, $$is_fresh('m')$$, $$is_fresh('t')$$, $$verify('m')$$,
  $$explain_maintenance('t')$$, $$follow_ddl()$$]) call;

SELECT livemv.enable('m', maintenance => 'eager');
SELECT livemv.enable('dice');
SELECT livemv.enable('recent');
SELECT * FROM livemv.explain_maintenance('dice');
CALL livemv.enable_concurrently('dice');
CALL livemv.enable_concurrently('empty');
BEGIN;
CALL livemv.enable_concurrently('m');
ROLLBACK;
BEGIN READ ONLY;
SELECT livemv.enable('m');
ROLLBACK;
SET livemv.on_stale = skip;
SET livemv.paused = on;
SELECT (SELECT count(*) FROM livemv.status) AS views,
       (SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass) AS triggers,
       (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_') AS relations;

-- The error names the use of the clock that is in no condition, and the hint's change is enough.
CREATE VIEW months AS SELECT m FROM generate_series(date '2020-01-01', current_date, '1 month') m;
CREATE MATERIALIZED VIEW calendar AS SELECT now() - interval '1 day' < m AS is_new, m FROM months;
SELECT livemv.enable('calendar');
CREATE OR REPLACE VIEW months AS
  SELECT m FROM generate_series(date '2020-01-01', date '2100-01-01', '1 month') m WHERE m <= current_date;
SELECT livemv.enable('calendar');
DROP VIEW months CASCADE;

-- A view that reads the clock needs its schedule, and keeps it.
SELECT livemv.enable('recent', refresh_every => '1 hour');
SELECT * FROM failure($$SELECT livemv.enable('recent', refresh_every => '0')$$);
SELECT * FROM failure($$ALTER MATERIALIZED VIEW recent RESET (livemv.refresh_every)$$);
DROP MATERIALIZED VIEW recent;

-- Our objects are not to be handled.
SELECT livemv.enable('m');
SELECT relname AS options, 'livemv_store.' || relname || '_journal' AS journal
FROM pg_class WHERE relname ~ '^livemv_[0-9a-f]{16}$' \gset
SELECT (failure(command)).* FROM unnest(ARRAY[
  'ALTER INDEX ' || :'options' || ' RENAME TO livemv_0000000000000001',
  'ALTER MATERIALIZED VIEW ' || :'journal' || ' RENAME TO other',
  'REFRESH MATERIALIZED VIEW ' || :'journal',
  'REFRESH MATERIALIZED VIEW ' || :'journal' || ' WITH NO DATA',
  'ALTER MATERIALIZED VIEW ' || :'journal' || ' SET SCHEMA public',
  'ALTER MATERIALIZED VIEW ' || :'journal' || ' OWNER TO pg_monitor',
  format('SELECT livemv.refresh(%L)', :'journal'),
  format('SELECT livemv.enable(%L)', :'journal')]) command;

-- An options index that is malformed means nothing.
CREATE MATERIALIZED VIEW odd AS SELECT id FROM t;
CREATE INDEX livemv_0000000000000001 ON odd (livemv.options('"')) WHERE false;
CREATE INDEX livemv_0000000000000002 ON odd (livemv.options(NULL)) WHERE false;
CREATE INDEX livemv_0000000000000003 ON odd (livemv.options(id::text)) WHERE false;
CREATE INDEX livemv_0000000000000004 ON odd (livemv.options('id=4,fold_timeout=-1')) WHERE false;
CREATE INDEX livemv_0000000000000005 ON odd (livemv.options('id=6')) WHERE false;
CREATE INDEX livemv_0000000000000007 ON odd (id);
CREATE INDEX livemv_0000000000000008 ON t (livemv.options('id=8')) WHERE false;
SELECT view FROM livemv.status;
DROP MATERIALIZED VIEW odd;

-- A copy of another view's gets an id of its own, and is stale until it is refreshed.
CREATE SCHEMA other;
CREATE MATERIALIZED VIEW other.twin AS SELECT id + 1 AS next FROM t;
SELECT replace(pg_get_indexdef(:'options'::regclass), 'public.m', 'other.twin') AS copy \gset
:copy;
INSERT INTO t VALUES (1);
SELECT view, fresh, livemv.verify(view) FROM livemv.status;
REFRESH MATERIALIZED VIEW other.twin;
INSERT INTO t VALUES (2);
SELECT view, fresh, livemv.verify(view) FROM livemv.status;
DROP MATERIALIZED VIEW other.twin;
INSERT INTO t VALUES (3);
SELECT view, fresh, livemv.verify(view) FROM livemv.status;

-- A second capture trigger would count each row twice.
CREATE TRIGGER extra AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION livemv.capture();
INSERT INTO t VALUES (4);
SELECT fresh, stale_reason FROM livemv.status;
DROP TRIGGER extra ON t;
SELECT fresh, livemv.verify(view) FROM livemv.status;
