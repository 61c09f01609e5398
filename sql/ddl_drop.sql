-- However a live view goes, it leaves nothing behind.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET client_min_messages = warning;
CREATE TABLE t (k int, v numeric) PARTITION BY LIST (k);
CREATE TABLE t1 PARTITION OF t DEFAULT;
CREATE VIEW front AS TABLE t;
CREATE VIEW ours AS
  SELECT (SELECT count(*) > 0 FROM pg_class WHERE relname ~ '^livemv_') AS relations,
         (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_') AS triggers;
CREATE PROCEDURE make(name text) LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('CREATE MATERIALIZED VIEW %s WITH (livemv.rewrite) AS
                  SELECT k, avg(v) FROM front GROUP BY k', name);
END $$;

CALL make('m');
TABLE ours;
DROP MATERIALIZED VIEW m;
TABLE ours;

CALL make('m');
SELECT livemv.disable('m');
TABLE ours;
DROP MATERIALIZED VIEW m;

-- With changes pending, and in a savepoint that is rolled back.
CALL make('m');
BEGIN;
INSERT INTO t VALUES (1, 1);
SAVEPOINT dropping;
DROP MATERIALIZED VIEW m;
TABLE ours;
ROLLBACK TO dropping;
COMMIT;
SELECT *, livemv.is_fresh('m') FROM m;
BEGIN;
INSERT INTO t VALUES (1, 3);
SELECT livemv.disable('m');
SELECT livemv.enable('m');
INSERT INTO t VALUES (1, 5);
COMMIT;
SELECT *, livemv.is_fresh('m') FROM m;
BEGIN;
INSERT INTO t VALUES (2, 2);
DROP MATERIALIZED VIEW m;
COMMIT;
TABLE ours;

CREATE SCHEMA s;
CALL make('s.m');
CALL make('s.n');
DROP SCHEMA s CASCADE;
TABLE ours;

CALL make('m');
CREATE MATERIALIZED VIEW above WITH (livemv.rewrite) AS SELECT max(avg) FROM m;
DROP VIEW front CASCADE;
TABLE ours;
CREATE VIEW front AS TABLE t;

CREATE ROLE regress_dropped;
GRANT SELECT ON front TO regress_dropped;
CALL make('m');
ALTER MATERIALIZED VIEW m OWNER TO regress_dropped;
DROP OWNED BY regress_dropped;
DROP ROLE regress_dropped;
TABLE ours;

CREATE TABLE u (id int, gone int);
CREATE MATERIALIZED VIEW m WITH (livemv.rewrite) AS SELECT gone FROM u;
ALTER TABLE u DROP COLUMN gone CASCADE;
TABLE ours;
CREATE MATERIALIZED VIEW m WITH (livemv.rewrite) AS SELECT id FROM u, t;
DROP TABLE u CASCADE;
TABLE ours;

-- The extension goes only with CASCADE, and the view stays as a plain one.
CALL make('m');
\set VERBOSITY terse
DROP EXTENSION livemv;
DROP EXTENSION livemv CASCADE;
TABLE ours;
INSERT INTO t VALUES (3, 3);
REFRESH MATERIALIZED VIEW m;
SELECT count(*) FROM m;
CALL make('n');
CREATE EXTENSION livemv;
SELECT livemv.enable('m');
INSERT INTO t VALUES (4, 4);
SELECT count(*) FROM m;
