-- INSERT, UPDATE, DELETE and MERGE capture a row as they write it, and queue no trigger for it.
\i include/views.sql
CREATE TABLE tally (k int PRIMARY KEY, n int, note text);
SELECT live('total', 'SELECT count(*) AS rows, sum(n) AS n FROM tally');
SELECT live('lagging', 'SELECT k, n FROM tally', 'deferred');

CREATE FUNCTION triggers_fired(command text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || command INTO plan;
  RETURN (SELECT coalesce(sum((t ->> 'Calls')::int), 0) FROM jsonb_array_elements(plan #> '{0, Triggers}') t);
END $$;
SELECT triggers_fired(command) FROM unnest(ARRAY[
  'INSERT INTO tally SELECT i, i FROM generate_series(1, 5) i',
  'UPDATE tally SET n = n * 10 WHERE k < 3',
  'UPDATE tally SET note = ''unread''',
  'DELETE FROM tally WHERE k = 5',
  'INSERT INTO tally VALUES (4, 0), (6, 6) ON CONFLICT (k) DO UPDATE SET n = tally.n + 100',
  'MERGE INTO tally USING (VALUES (3), (7)) v (k) ON tally.k = v.k
     WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (v.k, 7)',
  'WITH gone AS (DELETE FROM tally WHERE k = 7) INSERT INTO tally VALUES (8, 8)']) command;
TABLE total;
SELECT method FROM livemv.refresh('lagging');
SELECT wrong, behind, recomputed FROM audit();

-- The first row that an INSERT routes to a partition fires the trigger. A row that moves leaves one
-- partition at once, and fires it in the other.
CREATE TABLE split (k int) PARTITION BY LIST (k);
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 PARTITION OF split FOR VALUES IN (2);
SELECT live('splits', 'SELECT k, count(*) FROM split GROUP BY k');
SELECT triggers_fired('INSERT INTO split VALUES (1), (1), (2)');
UPDATE split SET k = 3 - k;
TABLE splits ORDER BY k;

-- A function that the statement calls sees the rows written so far, in the views too.
RESET livemv.on_stale;
CREATE FUNCTION so_far() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN format('%s %s %s', (SELECT sum(n) FROM tally), (SELECT n FROM total), (SELECT sum(n) FROM lagging));
END $$;
INSERT INTO tally SELECT i, 1000, so_far() FROM generate_series(11, 13) i RETURNING note;
ALTER FUNCTION so_far STABLE;
UPDATE tally SET n = 0, note = so_far() WHERE k > 10 RETURNING note;
SET livemv.on_stale = serve;

-- A fold in the middle of a statement takes the rows so far, and one that rolls back takes none.
CREATE FUNCTION fold_then(fail boolean) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  PERFORM livemv.refresh('total'), livemv.refresh('lagging');
  RETURN 1 / (NOT fail)::int;
EXCEPTION WHEN division_by_zero THEN
  RETURN 2;
END $$;
INSERT INTO tally SELECT i, fold_then(i % 2 = 0) FROM generate_series(21, 26) i;
-- So does a statement that fails.
INSERT INTO tally SELECT i, fold_then(false) / (33 - i) FROM generate_series(31, 33) i;
TABLE total;
SELECT method FROM livemv.refresh('lagging');
SELECT wrong, behind, recomputed FROM audit();

-- A trigger's correction is captured before the COPY that fired it. The bad row is never computed.
CREATE TABLE batch (k int, size int);
SELECT live('shares', 'SELECT k, 100 / size AS share FROM batch');
CREATE FUNCTION correct() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE batch SET size = 1 WHERE size = 0;
  RETURN NULL;
END $$;
CREATE TRIGGER correct AFTER INSERT ON batch FOR EACH ROW EXECUTE FUNCTION correct();
SELECT wrong FROM audit();
COPY batch FROM STDIN;
1	0
\.
SELECT * FROM audit();
