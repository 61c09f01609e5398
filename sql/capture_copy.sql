-- COPY captures its rows as it writes them, and queues no trigger for them.
\i include/views.sql
CREATE TABLE plain (k int, v text);
CREATE TABLE parted (k int, v text) PARTITION BY LIST (k);
CREATE TABLE one PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE rest (v text, k int);
ALTER TABLE parted ATTACH PARTITION rest DEFAULT;
SELECT live('of_plain', 'SELECT k, count(v), max(v) FROM plain GROUP BY k');
SELECT live('of_parted', 'SELECT k, count(v), max(v) FROM parted GROUP BY k');
SELECT FROM audit();

SET track_functions = 'all';
CREATE VIEW fired AS
  SELECT coalesce(pg_stat_get_xact_function_calls('livemv.capture'::regproc), 0) AS fired;
BEGIN;
COPY plain FROM STDIN;
1	a
2	\N
2	c
\.
COPY parted FROM STDIN;
1	a
2	b
1	c
1	d
3	\N
\.
TABLE fired;
-- A condition of the user's is left as it is.
COPY plain FROM STDIN WHERE k > 1;
1	z
2	z
\.
TABLE fired;
COMMIT;
SELECT * FROM audit();

-- A COPY that fails leaves nothing.
BEGIN;
SAVEPOINT before;
COPY plain FROM STDIN;
5	a
x	b
\.
ROLLBACK TO before;
COMMIT;
SELECT * FROM audit();

-- It needs no right on livemv's objects.
CREATE ROLE regress_loader;
GRANT INSERT ON plain TO regress_loader;
REVOKE USAGE ON SCHEMA livemv FROM PUBLIC;
SET ROLE regress_loader;
COPY plain FROM STDIN;
7	a
\.
RESET ROLE;
SELECT * FROM audit();
DROP OWNED BY regress_loader;
DROP ROLE regress_loader;

-- Anywhere else the condition does nothing.
SELECT livemv.capture_copy();
