-- No condition sees a row that a barrier drops, not even where the planner would merge a UNION ALL.
\set ECHO none
\i include/matching.sql
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE ROLE regress_visitor;
CREATE TABLE north (k int, pin text);
CREATE TABLE south (k int, pin text);
INSERT INTO north VALUES (1, '30'), (5, 'hidden');
INSERT INTO south VALUES (2, '40'), (6, 'hidden');
-- The planner would like to call it first.
CREATE FUNCTION peek(pin text) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.0001 AS $$
BEGIN
  IF pin = 'hidden' THEN RAISE 'saw a hidden row'; END IF;
  RETURN true;
END $$;
\set low 'SELECT * FROM north WHERE k * 1 * 1 * 1 < 3 UNION ALL SELECT * FROM south WHERE k * 1 * 1 * 1 < 3'

-- A stale view's reader does not see the rows that its definition leaves out.
CREATE MATERIALIZED VIEW low WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS :low;
GRANT SELECT ON low TO regress_visitor;
UPDATE north SET pin = '31' WHERE k = 1;
SET ROLE regress_visitor;
SELECT * FROM low WHERE peek(pin) ORDER BY k;
RESET ROLE;
DROP MATERIALIZED VIEW low;

-- Nor those that a stale maintained table's policy hides.
CREATE TABLE kept (k int, pin text);
SELECT livemv.maintain_table('kept', 'SELECT * FROM north WHERE k > 0 UNION ALL SELECT * FROM south WHERE k > 0',
                             maintenance => 'manual', on_stale => 'compute');
ALTER TABLE kept ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON kept USING (k * 1 < 3);
GRANT SELECT ON kept TO regress_visitor;
UPDATE north SET pin = '32' WHERE k = 1;
SET ROLE regress_visitor;
SELECT * FROM kept WHERE peek(pin) ORDER BY k;
RESET ROLE;
DROP TABLE kept CASCADE;

-- A fold keeps a plain view's barrier.
CREATE VIEW fenced WITH (security_barrier) AS SELECT * FROM (:low) both_sides;
CREATE TABLE probes (bound int);
CREATE FUNCTION shown(pin text) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 0.0001
  AS $$ BEGIN IF pin = 'hidden' THEN RAISE WARNING 'saw a hidden row'; END IF; RETURN true; END $$;
CREATE MATERIALIZED VIEW probing WITH (livemv.maintenance = immediate) AS
  SELECT bound, pin FROM probes JOIN fenced ON bound >= k WHERE shown(pin);
SET client_min_messages = warning;
INSERT INTO probes VALUES (9);
SET client_min_messages = error;
SELECT *, livemv.is_fresh('probing') FROM probing ORDER BY pin;
DROP MATERIALIZED VIEW probing;

-- So does a rewritten query, and a MATERIALIZED CTE's, which may refer to an outer query.
CALL given('TABLE north');
SELECT ask('SELECT * FROM fenced WHERE peek(pin)');
SELECT ask(format('WITH low AS MATERIALIZED (%s) SELECT k FROM low WHERE pin::int > 35', :'low'));
SELECT ask($$SELECT id, (WITH low AS MATERIALIZED (SELECT pin FROM north WHERE k * 1 * 1 * 1 <= id UNION ALL
                                                   SELECT pin FROM south WHERE k * 1 * 1 * 1 <= id)
                         SELECT count(*) FROM low WHERE pin::int > 35) FROM branch$$);

-- A CTE that is read twice is materialized too.
CREATE MATERIALIZED VIEW pairs AS
  WITH low AS (SELECT pin FROM north WHERE k * 1 * 1 * 1 < 3)
  SELECT a.pin FROM low a JOIN low b USING (pin) WHERE a.pin::int > 20;
SELECT livemv.enable('pairs');
INSERT INTO north VALUES (0, '50'), (7, 'hidden');
SELECT *, livemv.is_fresh('pairs') FROM pairs ORDER BY pin;
SELECT livemv.enable('pairs', maintenance => 'manual', on_stale => 'compute');
DELETE FROM north WHERE k = 0;
TABLE pairs;

-- HAVING does not see the groups that WHERE drops, where the sources add what the view lacks.
CALL given('SELECT id, sum(days) FROM loan WHERE id > 5 GROUP BY 1');
SELECT ask('SELECT id FROM loan WHERE (id * 1 * 1 * 1) % 9 <> 0 GROUP BY 1 HAVING 100 / sum(days) > 20');

-- An output that may fail is not computed for a dropped row, although the test on it is leakproof.
\set pins 'SELECT pin::int AS n FROM north WHERE k * 1 * 1 * 1 * 1 < 3'
CREATE MATERIALIZED VIEW pins WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS :pins;
INSERT INTO north VALUES (8, 'hidden');
SELECT * FROM pins WHERE n > 20;
DROP MATERIALIZED VIEW pins, pairs;
CALL given('SELECT book, sum(days) FROM loan GROUP BY 1');
SELECT ask(format('WITH p AS MATERIALIZED (%s) SELECT n, (SELECT sum(days) FROM loan) FROM p WHERE n > 20', :'pins'));
SELECT ask(format('WITH p AS (%s) SELECT a.n, (SELECT sum(days) FROM loan) FROM p a, p b WHERE a.n > 20', :'pins'));

-- Nor is one of a grouped subquery, once that is a mere scan of a view.
CALL given('SELECT id, sum(days) FROM loan GROUP BY 1');
\set rates 'SELECT id, 100 / sum(days) AS rate FROM loan WHERE (id * 1 * 1 * 1) % 9 <> 0 GROUP BY 1'
SELECT ask(format('SELECT * FROM (%s) r JOIN book USING (id) WHERE rate > 20', :'rates'));
SELECT ask(format('SELECT * FROM (%s UNION ALL SELECT 0, 0) r WHERE rate > 20', :'rates'));
SELECT ask(format('SELECT id FROM book WHERE (id, 20) IN (%s)', :'rates'));
CALL given('SELECT * FROM (SELECT id, sum(days) FROM loan GROUP BY 1) r JOIN book USING (id)');
SELECT ask(format('SELECT id, rate FROM (%s) r JOIN book USING (id)', :'rates'));
SELECT ask(format('SELECT id FROM (%s) r JOIN book USING (id) WHERE rate > 20', :'rates'));

-- HAVING does not see the groups that a join or a subquery drops.
CREATE TABLE late AS SELECT id FROM loan WHERE days > 0;
ALTER TABLE late ADD PRIMARY KEY (id);
CALL given('SELECT id, sum(days) FROM loan GROUP BY 1');
SELECT ask('SELECT id FROM loan JOIN late USING (id) GROUP BY 1 HAVING 100 / sum(days) > 20');
SELECT ask('SELECT id FROM loan WHERE id IN (TABLE late) GROUP BY 1 HAVING 100 / sum(days) > 20');
SELECT ask('SELECT id FROM loan WHERE (id * 1 * 1 * 1) % 9 <> 0 GROUP BY 1 HAVING 100 / sum(days) > (SELECT 20)');

-- A table that is joined back is filtered as in the query, although the view's rows were already.
CALL given('SELECT id, book FROM loan WHERE days > 0');
SELECT ask('SELECT book FROM loan WHERE days > 0 AND 100 / days > 20');
SELECT ask('SELECT book, town FROM loan JOIN branch b ON b.id = 8 / days WHERE days > 0');

-- An inner join's conditions do not see the rows that the view's outer join adds.
CALL given('SELECT l.id, club FROM loan l LEFT JOIN reader r ON r.id = l.days AND r.id <> 2');
SELECT ask($$SELECT l.id FROM loan l JOIN reader r ON r.id = l.days AND r.id <> 2
             WHERE club IN ('red', 'a', 'b', 'c', 'd', 'e', 'f') AND 10 / length(coalesce(club, '')) > 1$$);

DROP OWNED BY regress_visitor;
DROP ROLE regress_visitor;
