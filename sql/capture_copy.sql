-- COPY and INSERT capture their rows as they write them, and queue a trigger only for the first row
-- of each partition.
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

-- An INSERT is the same, also while others begin, end and fail inside it.
CREATE FUNCTION nested(i int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO parted SELECT j % 2, 6 / (j - i) FROM generate_series(1, 10) j;
  RETURN 'whole';
EXCEPTION WHEN division_by_zero THEN RETURN 'undone';
END $$;
BEGIN;
SELECT fired AS earlier FROM fired \gset
INSERT INTO parted SELECT i % 4, i FROM generate_series(1, 100) i;
SELECT fired - :earlier AS fired FROM fired;
INSERT INTO parted SELECT i % 2, nested(i) FROM generate_series(8, 12) i;
SELECT fired - :earlier AS fired FROM fired;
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
