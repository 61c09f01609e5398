-- Nothing depends on the settings that pg_dump uses, or on the text of a foreign key's check.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
\set VERBOSITY terse
CREATE TABLE parts (k int) PARTITION BY LIST (k);
CREATE MATERIALIZED VIEW counted WITH (livemv.on_stale = error) AS SELECT count(*) FROM parts;
CREATE TABLE t (a int);
CREATE TABLE kept (a int);
SELECT livemv.maintain_table('kept', 'SELECT 10 / a FROM t', 'deferred');

SET check_function_bodies = off;
SET synchronize_seqscans = off;
SET search_path = '';
CREATE TABLE public.part PARTITION OF public.parts DEFAULT;
INSERT INTO public.parts VALUES (1);
TABLE public.counted;
INSERT INTO public.kept VALUES (5);
COPY public.kept FROM PROGRAM 'echo 5';
INSERT INTO public.t VALUES (2);
BEGIN READ ONLY;
TABLE public.kept;
COPY public.kept TO STDOUT;
COMMIT;
RESET ALL;

-- A backup's COPY gets the right rows where a query is refused, and stored ones if there are none.
SET livemv.on_stale = error;
TABLE kept;
COPY kept TO STDOUT;
RESET livemv.on_stale;
SELECT inserted FROM livemv.refresh('kept');
SELECT livemv.suspend('t');
INSERT INTO t VALUES (5);
COPY kept TO STDOUT;
INSERT INTO t VALUES (0);
COPY kept TO STDOUT;
DROP TABLE kept, t CASCADE;

-- A view is stale without a trigger, even if the trigger is put back by hand.
ALTER MATERIALIZED VIEW counted SET (livemv.maintenance = manual, livemv.on_stale = compute);
CREATE VIEW state AS SELECT fresh, (TABLE counted) FROM livemv.status;
DROP TRIGGER livemv_capture ON part;
INSERT INTO parts VALUES (2);
TABLE state;
CREATE TRIGGER livemv_capture AFTER INSERT OR UPDATE OR DELETE ON part
  FOR EACH ROW EXECUTE FUNCTION livemv.capture();
TABLE state;
SELECT livemv.enable('counted', maintenance => 'immediate');
DROP TRIGGER livemv_capture_truncate ON part;
TRUNCATE part;
TABLE state;
REFRESH MATERIALIZED VIEW counted;
INSERT INTO parts VALUES (3);
TABLE state;

-- Whichever relation of ours is dropped, no write is missed.
CREATE MATERIALIZED VIEW nested WITH (livemv.maintenance = immediate) AS
  SELECT sum(n) FROM (SELECT count(*) AS n FROM parts GROUP BY k) s;
SET client_min_messages = warning;
DO $$
DECLARE
  command text;
  creation text;
BEGIN
  FOR command, creation IN
    SELECT format('DROP %s %s', CASE relkind WHEN 'i' THEN 'INDEX' ELSE 'MATERIALIZED VIEW' END,
                  oid::regclass),
           replace(pg_get_indexdef(oid), 'INDEX', 'INDEX IF NOT EXISTS')
    FROM pg_class WHERE relname ~ '^livemv_[0-9a-f]{16}_' ORDER BY relkind
  LOOP
    EXECUTE command;
    COMMIT;
    INSERT INTO parts VALUES (4);
    COMMIT;
    IF creation IS NOT NULL THEN EXECUTE creation; END IF;
    COMMIT;
    ASSERT (TABLE counted) = (TABLE nested) AND (TABLE nested) = (SELECT count(k + 0) FROM part);
    PERFORM livemv.refresh(view) FROM livemv.live_views() view;
    COMMIT;
    ASSERT (SELECT bool_and(fresh AND livemv.verify(view) = 0) FROM livemv.status);
  END LOOP;
END $$;
RESET client_min_messages;
DROP MATERIALIZED VIEW nested;

-- Without its options a view is plain, and the rest goes too. Dropping that again is no error.
SELECT relname AS options FROM pg_class WHERE relname ~ '^livemv_[0-9a-f]{16}$' \gset
DROP INDEX :options;
SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_') AS relations,
       (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_') AS triggers;
DROP TRIGGER livemv_capture ON part;
DROP TRIGGER other ON part;

-- Each end of a foreign key is told from the other, on one column and whatever the names.
CREATE TABLE "p WHERE x" (id int PRIMARY KEY);
CREATE TABLE source (id int);
CREATE TABLE "a WHERE $" (id int PRIMARY KEY REFERENCES "p WHERE x" CHECK (id < 9));
SELECT livemv.maintain_table('"a WHERE $"', 'TABLE source');
CREATE TABLE child (id int REFERENCES "a WHERE $");
INSERT INTO "p WHERE x" VALUES (1), (2), (3);
BEGIN;
INSERT INTO source VALUES (1), (2);
INSERT INTO child VALUES (2);
COMMIT;
BEGIN;
DELETE FROM source WHERE id = 1;
DELETE FROM "p WHERE x" WHERE id = 1;
COMMIT;
-- Checks that pass on the stored rows fold nothing, so the row that breaks a constraint is not seen.
BEGIN;
INSERT INTO source VALUES (9);
INSERT INTO child VALUES (2);
DELETE FROM "p WHERE x" WHERE id = 3;
DELETE FROM source WHERE id = 9;
COMMIT;
TABLE "a WHERE $";

-- A table that feeds a constrained one stays immediate when it loses its own constraints.
CREATE TABLE feeder (id int);
SELECT livemv.maintain_table('feeder', 'TABLE source', 'deferred');
ALTER TABLE feeder ADD CONSTRAINT small CHECK (id < 9);
CREATE TABLE fed (id int NOT NULL);
SELECT livemv.maintain_table('fed', 'TABLE feeder');
ALTER TABLE feeder DROP CONSTRAINT small;
SELECT maintenance, fresh FROM livemv.status_of('feeder');
