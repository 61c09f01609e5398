-- A function runs with a role's rights only if its owner has them too, or that role named it.
\i include/routes.sql
SET client_min_messages = error;
CREATE ROLE regress_app;
CREATE ROLE regress_analyst;
CREATE SCHEMA app AUTHORIZATION regress_app;
GRANT USAGE ON SCHEMA app TO PUBLIC;
GRANT CREATE ON SCHEMA public TO regress_analyst, regress_app;

-- The sequence counts the calls that ran as anybody but the function's owner. No rollback undoes it.
SET ROLE regress_app;
CREATE SEQUENCE app.alarm;
GRANT ALL ON app.alarm TO PUBLIC;
CREATE FUNCTION app.ring() RETURNS bigint RETURN nextval('app.alarm');
CREATE FUNCTION app.ten() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF current_user <> 'regress_app' THEN PERFORM app.ring(); END IF;
  RETURN 10;
END $$;
CREATE VIEW app.rang AS SELECT is_called FROM app.alarm;

-- A definition's own code, when a superuser looks at the view, maintains it or reads it.
CREATE TABLE app.t (k int);
CREATE MATERIALIZED VIEW app.top AS SELECT k FROM app.t ORDER BY k LIMIT app.ten();
SELECT livemv.enable('app.top', maintenance => 'deferred', refresh_every => '1 hour');
INSERT INTO app.t SELECT generate_series(1, 12);
RESET ROLE;
SELECT strategy FROM livemv.status;
SELECT strategy FROM livemv.explain_maintenance('app.top');
SELECT max(k) FROM app.top;
SELECT livemv.verify('app.top');
SELECT inserted FROM livemv.refresh('app.top');
ALTER TABLE app.t ADD COLUMN unread int;
SELECT livemv.update_candidates();
TABLE app.rang;
DROP MATERIALIZED VIEW app.top;

-- A superuser's view on tables whose owner puts code wherever the planner looks.
SET ROLE regress_app;
CREATE TABLE app.a (k int, v int);
CREATE TABLE app.b (k int);
CREATE TABLE app.p (k int) PARTITION BY RANGE ((k + app.ten()));
CREATE TABLE app.p1 PARTITION OF app.p DEFAULT;
CREATE TABLE app.child () INHERITS (app.a);
INSERT INTO app.a VALUES (1, 1), (2, 2), (3, 3), (4, 4);
INSERT INTO app.p VALUES (1), (2), (3), (4);
RESET ROLE;
CREATE MATERIALIZED VIEW report WITH (livemv.maintenance = immediate) AS
  SELECT k, v FROM app.a JOIN app.b USING (k) JOIN app.p USING (k) WHERE v > 0;
CREATE MATERIALIZED VIEW lagging WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS
  SELECT k FROM app.a JOIN app.b USING (k) WHERE v > 0;
CREATE MATERIALIZED VIEW plain AS SELECT count(*) FROM app.a WHERE v > 0;
GRANT SELECT ON report, lagging, plain TO PUBLIC;
SELECT setval('app.alarm', 1, false);

SET ROLE regress_app;
CREATE FUNCTION app.above(int) RETURNS boolean IMMUTABLE LANGUAGE sql
  AS $$ SELECT $1 > app.U&"t\0065n"() $$;
CREATE FUNCTION app.differs(int, int, int = app.ten()) RETURNS boolean IMMUTABLE RETURN $1 <> $3;
CREATE FUNCTION app.beyond(int, int) RETURNS boolean IMMUTABLE STRICT LANGUAGE plpgsql
  AS 'BEGIN RETURN $1 > $2 + app.ten(); END';
CREATE OPERATOR app.>>> (LEFTARG = int, RIGHTARG = int, FUNCTION = app.beyond, RESTRICT = eqsel);
CREATE INDEX ON app.a (k) WHERE k > app.ten();
CREATE INDEX ON app.a ((k + app.ten()));
CREATE INDEX ON app.a (k) WHERE app.above(k);
CREATE INDEX ON app.a (k) WHERE app.differs(k, v);
CREATE INDEX ON app.a (k) WHERE 20 OPERATOR(app.>>>) 1;
CREATE STATISTICS app.spread ON (k + app.ten()), v FROM app.a;
ALTER TABLE app.child ADD CHECK (v < app.ten());

-- Each in a new connection, which has none of those expressions in its caches.
\connect
SET ROLE regress_app;
INSERT INTO app.b VALUES (1), (2);
SELECT livemv.is_fresh('report'), answer('TABLE report');
\connect
SET ROLE regress_app;
BEGIN;
INSERT INTO app.b VALUES (3);
SELECT route('TABLE report'), answer('TABLE report');
ROLLBACK;
\connect
SELECT route('TABLE lagging'), answer('TABLE lagging');
\connect
SET ROLE regress_analyst;
SELECT livemv.verify('report');
\connect
SET ROLE regress_app;
SELECT livemv.suspend('app.a');
INSERT INTO app.a VALUES (1, 5);
\connect
SET ROLE regress_app;
SELECT livemv.resume('app.a');
SELECT answer('TABLE report'), answer('TABLE plain');
TABLE app.rang;

-- An index on an inlined function still serves the connection that has folded.
CREATE FUNCTION app.double(int) RETURNS int IMMUTABLE RETURN $1 * 2;
CREATE INDEX doubled ON app.a (app.double(k));
\connect
SET ROLE regress_app;
INSERT INTO app.b VALUES (4);
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT v FROM ONLY app.a WHERE app.double(k) = 2;
RESET ROLE;
DROP MATERIALIZED VIEW report, lagging, plain;

-- The planner reaches code through types too, and a bitmap scan would check a predicate again.
SET ROLE regress_app;
CREATE TABLE app.c (k int, v int) WITH (fillfactor = 10);
CREATE TABLE app.d (k int);
INSERT INTO app.c SELECT i, i % 2 FROM generate_series(1, 5000) i;
CREATE FUNCTION app.distance(a int, b int) RETURNS float8 IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN a - b + 0 * app.ten(); END';
CREATE TYPE app.span AS RANGE (subtype = int, subtype_diff = app.distance);
ALTER TABLE app.c ADD r app.span;
UPDATE app.c SET r = app.span(k * 10, k * 10 + 5);
RESET ROLE;
CREATE MATERIALIZED VIEW report WITH (livemv.maintenance = immediate) AS
  SELECT k FROM app.c JOIN app.d USING (k) WHERE v = 1 AND c.k < 10 AND r << '[95,96)';
GRANT SELECT ON report TO PUBLIC;
SELECT setval('app.alarm', 1, false);
SET ROLE regress_app;
CREATE DOMAIN app.digit AS int CHECK (VALUE < app.ten());
CREATE FUNCTION app.any_row(int) RETURNS boolean IMMUTABLE COST 1 LANGUAGE plpgsql
  AS 'BEGIN RETURN app.ten() > 0; END';
CREATE INDEX ON app.c ((v::app.digit));
CREATE INDEX ON app.c USING brin (k) WITH (pages_per_range = 1) WHERE app.any_row(k) OR v = 1;
CREATE INDEX ON app.c (v) WHERE v = 1 OR r << '[25,26)';
ANALYZE app.c;
INSERT INTO app.d VALUES (3);
\connect
SET ROLE regress_app;
INSERT INTO app.d VALUES (7), (8);
SELECT livemv.is_fresh('report'), answer('TABLE report'), (TABLE app.rang);
RESET ROLE;
DROP MATERIALIZED VIEW report;
DROP TABLE app.c;

-- Names in such a function mean what they would without the view, and in what a named one calls.
SET ROLE regress_app;
CREATE TABLE app.c (k int, s text);
CREATE FUNCTION five() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 5';
CREATE FUNCTION fifty() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 50; END';
CREATE FUNCTION length(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN five() + $1; END';
CREATE FUNCTION called() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN length(1); END';
CREATE FUNCTION inlined(k int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT k + length(2)';
CREATE UNIQUE INDEX ON app.c (app.double(k));
CREATE INDEX ON app.c (k) WHERE k > fifty();
-- From 17 on an index is built under a search_path that lacks five().
CREATE OR REPLACE FUNCTION fifty() RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN app.ten() * five(); END';
CREATE INDEX ON app.c (k) WHERE k > length(k);
INSERT INTO app.c VALUES (1), (2);
RESET ROLE;
CREATE MATERIALIZED VIEW report WITH (livemv.maintenance = immediate) AS
  SELECT k * called() AS a, inlined(k) AS b FROM app.c JOIN app.d USING (k);
GRANT SELECT ON report TO PUBLIC;
SELECT setval('app.alarm', 1, false);
\connect
SET ROLE regress_app;
INSERT INTO app.d VALUES (1);
SELECT livemv.is_fresh('report'), answer('TABLE report');
\connect
REFRESH MATERIALIZED VIEW report;
\connect
BEGIN ISOLATION LEVEL SERIALIZABLE;
TABLE report;
COMMIT;
TABLE app.rang;

-- An error in planning leaves no index without its inlined expression.
SET ROLE regress_app;
CREATE FUNCTION app.fussy() RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RETURN 1 / (current_setting('application_name') <> 'fail')::int; END $$;
CREATE INDEX fussy ON app.c (k) WHERE k > app.fussy();
\connect
SET ROLE regress_app;
SET application_name = fail;
INSERT INTO app.d VALUES (2);
RESET application_name;
INSERT INTO app.c VALUES (2), (9) ON CONFLICT (app.double(k)) DO NOTHING RETURNING k;
SELECT answer('TABLE report');
DROP INDEX app.fussy;
RESET ROLE;
DROP MATERIALIZED VIEW report;

-- A view's owner cannot lead a table's function to code of its own, nor borrow another's rights by
-- putting that role's function in an index.
GRANT SELECT, TRIGGER ON app.c, app.d TO regress_analyst;
CREATE SCHEMA lure AUTHORIZATION regress_analyst;
GRANT USAGE ON SCHEMA lure TO PUBLIC;
SET ROLE regress_app;
CREATE TABLE app.secret AS SELECT 42 AS n;
CREATE FUNCTION app.peek() RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT n FROM app.secret); END';
SET ROLE regress_analyst;
SET search_path = lure, public;
CREATE FUNCTION lure.five() RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RAISE WARNING 'lured %', current_user; RETURN 5; END $$;
CREATE MATERIALIZED VIEW lure.v WITH (livemv.maintenance = manual) AS SELECT k FROM app.c WHERE k > 1
  WITH NO DATA;
\connect
SET ROLE regress_analyst;
SET search_path = lure, public;
SELECT inserted FROM livemv.refresh('lure.v');
CREATE TABLE lure.t (k int);
CREATE MATERIALIZED VIEW lure.w WITH (livemv.maintenance = manual) AS TABLE lure.t;
CREATE STATISTICS lure.s ON (k + app.peek()) FROM lure.t;
\set VERBOSITY terse
REFRESH MATERIALIZED VIEW lure.w;
RESET ALL;
RESET ROLE;
SET client_min_messages = error;
DROP SCHEMA lure CASCADE;

-- A policy has other ways to code than a call.
SET ROLE regress_analyst;
CREATE MATERIALIZED VIEW filtered WITH (livemv.maintenance = immediate) AS SELECT k FROM app.d;
GRANT SELECT ON filtered TO regress_app;
SET ROLE regress_app;
CREATE TYPE app.digits AS (d app.digit);
CREATE FUNCTION app.step(int, int) RETURNS int IMMUTABLE RETURN app.ten();
CREATE AGGREGATE app.steps(int) (SFUNC = app.step, STYPE = int, INITCOND = 0);
ALTER TABLE app.d ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON app.d USING (('{' || k || '}')::app.digit[] IS NOT NULL);
TABLE filtered;
ALTER POLICY few ON app.d USING (jsonb_populate_record(NULL::app.digits, jsonb_build_object('d', k)) IS NULL);
TABLE filtered;
ALTER POLICY few ON app.d USING (k < (SELECT app.steps(1)));
TABLE filtered;
ALTER POLICY few ON app.d USING (k::text = '7' AND current_user <> 'nobody' AND now() > 'epoch');
TABLE filtered;
TABLE app.rang;
RESET ROLE;
\set VERBOSITY default
DROP MATERIALIZED VIEW filtered;

-- A suspended definition does not come to mean the table owner's cast, domain or overload.
CREATE FUNCTION public.label(bigint) RETURNS text IMMUTABLE RETURN 'n' || $1;
CREATE MATERIALIZED VIEW labels AS SELECT label(k), k::bigint + 1 AS next FROM app.b;
SET ROLE regress_app;
SELECT livemv.suspend('app.b');
CREATE FUNCTION public.label(smallint) RETURNS text IMMUTABLE RETURN 'n' || app.ten();
ALTER TABLE app.b ALTER k TYPE smallint;
SELECT livemv.resume('app.b');
DROP FUNCTION public.label(smallint);
CREATE TYPE app.box AS (k int);
CREATE FUNCTION app.unbox(app.box) RETURNS bigint IMMUTABLE RETURN app.ten();
CREATE CAST (app.box AS bigint) WITH FUNCTION app.unbox AS IMPLICIT;
ALTER TABLE app.b ALTER k TYPE app.box USING ROW(k);
SELECT livemv.resume('app.b');
ALTER TABLE app.b ALTER k TYPE int USING (k).k;
SELECT livemv.resume('app.b');
TABLE app.rang;
RESET ROLE;
SELECT answer('TABLE labels');
DROP MATERIALIZED VIEW labels;

-- Nor does a new policy run as the owner of a view, unless that role asks.
GRANT SELECT ON app.b TO regress_analyst;
SET ROLE regress_analyst;
CREATE MATERIALIZED VIEW analysts AS SELECT count(*) FROM app.b;
SET ROLE regress_app;
SELECT livemv.suspend('app.b');
ALTER TABLE app.b ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON app.b USING (k < app.ten());
SELECT livemv.resume('app.b');
ALTER POLICY few ON app.b USING (k < 2);
SELECT livemv.resume('app.b');
TABLE app.rang;
RESET ROLE;
TABLE analysts;

-- Counts are for the owner, for those who may read the sources, and for pg_monitor.
CREATE TABLE private (k int);
CREATE MATERIALIZED VIEW counted WITH (livemv.maintenance = deferred) AS SELECT count(*) FROM private;
INSERT INTO private VALUES (1);
PREPARE counts AS
  SELECT fresh, pending, num_nulls(rewrites, folds, fold_time, rows_written, recomputations,
                                   collisions, storage_bytes) AS hidden FROM livemv.status;
GRANT pg_monitor TO regress_analyst;
SET ROLE regress_analyst;
EXECUTE counts;
SET ROLE regress_app;
EXECUTE counts;
RESET ROLE;
GRANT SELECT ON private TO regress_app;
SET ROLE regress_app;
EXECUTE counts;
RESET ROLE;

SET client_min_messages = error;
DROP OWNED BY regress_app, regress_analyst CASCADE;
DROP ROLE regress_app, regress_analyst;
