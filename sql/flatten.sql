-- Definitions in which merging a subquery, or spelling a Var out, could change the result.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET client_min_messages = error;
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
CREATE TABLE a (k int, gone int, x int);
ALTER TABLE a DROP gone;
CREATE TABLE b (k bigint, y int, s text);
CREATE VIEW barrier WITH (security_barrier) AS SELECT k, s FROM b WHERE s ~ '^[0-9]+$';
CREATE VIEW grown AS SELECT k FROM a;
CREATE VIEW over_grown AS SELECT to_json(g)::text FROM grown g;
CREATE OR REPLACE VIEW grown AS SELECT k, x FROM a;

CREATE TABLE cases (name text, query text);
INSERT INTO cases VALUES
('nulled_constant', 'SELECT a.k, one FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) s USING (k)'),
('nulled_coalesce',
 'SELECT a.k, z FROM (SELECT k, coalesce(y, 0) AS z FROM b) s RIGHT JOIN a USING (k)'),
('nulled_strict',
 'SELECT a.k, z FROM a LEFT JOIN (SELECT k, y + 1 AS z FROM b WHERE y > 1) s USING (k)'),
('preserved_filter',
 'SELECT s.x, y FROM (SELECT * FROM a WHERE x > 1) s LEFT JOIN b USING (k)'),
('full_filtered', 'SELECT k, x, y FROM (SELECT * FROM a WHERE x > 1) s
  FULL JOIN (SELECT b.k, y FROM b, a WHERE a.k = b.k AND y < 3) r USING (k)'),
('full_thrice', 'SELECT k, y FROM a FULL JOIN b USING (k) FULL JOIN a a2 USING (k)'),
('filter_under_full', 'SELECT s.x, a.k FROM
  ((SELECT * FROM a WHERE x > 1) s LEFT JOIN b USING (k)) FULL JOIN a ON a.x = b.y'),
('lateral_value', 'SELECT z, w FROM a CROSS JOIN LATERAL (SELECT k + x AS z WHERE x > 0) p,
  LATERAL (SELECT z * 2 AS w) q'),
('lateral_nulled',
 'SELECT a.k, s.x, y FROM a LEFT JOIN LATERAL (SELECT a.x, y FROM b WHERE b.k = a.k) s ON true'),
('lateral_past_join', 'SELECT a.k, s.y, c.x FROM a,
  (LATERAL (SELECT a.x AS v, y FROM b) s LEFT JOIN a c ON c.k = s.v)'),
('lateral_function', 'SELECT z, g FROM (SELECT x + 1 AS z FROM a) s, generate_series(1, z) g'),
('constant_function', 'SELECT g FROM (SELECT 2 AS z FROM a) s, generate_series(1, z) g'),
('no_from', 'SELECT z FROM (SELECT 1 AS z WHERE true) s'),
('outer_reference', 'SELECT k, (SELECT max(z) FROM (SELECT y + s.w AS z FROM b) r)
  FROM (SELECT k, x * 2 AS w FROM a) s'),
('outer_aggregate', 'SELECT (SELECT 1 FROM (SELECT sum(a.x)) q) AS one FROM a'),
('grouped_sublink', 'SELECT z, (SELECT count(*) FROM b WHERE y = z)
  FROM (SELECT x % 2 AS z FROM a) s GROUP BY z'),
('sets_of_twins', 'SELECT p, q, count(*) FROM (SELECT k AS p, k AS q FROM a) s
  GROUP BY GROUPING SETS (p, q)'),
('sets_having', 'SELECT k, x, count(*) FROM a GROUP BY ROLLUP (k, x) HAVING x IS NULL'),
('ordered_input', 'SELECT array_agg(x) FROM (SELECT x FROM a ORDER BY x DESC) s'),
('set_returning', 'SELECT k FROM (SELECT k, generate_series(1, x) FROM a) s'),
('whole_rows', 'SELECT a::text, to_json(s)::text AS s FROM a, (SELECT y, 2 FROM b) s (p, q)'),
('whole_nulled', 'SELECT a.k, b::text, s::text FROM a LEFT JOIN b USING (k)
  LEFT JOIN (SELECT x FROM a) s ON s.x = y'),
('whole_tested', 'SELECT k, a IS NULL AS empty, a IS NOT NULL AS filled FROM a'),
('whole_filter', 'SELECT x FROM (SELECT x, a AS r FROM a) s WHERE r IS NOT NULL'),
('whole_nulled_tested', 'SELECT y, a IS NOT NULL AS filled FROM b LEFT JOIN a USING (k)'),
('whole_nulled_filter', 'SELECT y, x FROM b LEFT JOIN a USING (k) WHERE a IS NOT NULL'),
('whole_key', 'SELECT a IS NOT NULL AS filled, count(*) FROM a GROUP BY ROLLUP (a)'),
('whole_join', 'SELECT to_json(j)::text FROM (a JOIN b USING (k)) j'),
('whole_view', 'TABLE over_grown'),
('behind_barrier', 'SELECT k FROM barrier WHERE s::int > 1'),
('behind_cte', 'WITH c AS MATERIALIZED (SELECT k, s FROM b WHERE s ~ ''^[0-9]+$'')
  SELECT k FROM c WHERE s::int > 1'),
('cte_chain', 'WITH c AS (SELECT k, x FROM a), d AS (SELECT c.k, e.x FROM c JOIN c e USING (k))
  SELECT k, (WITH c AS (SELECT x FROM d) SELECT sum(x) FROM c WHERE x > d.k) FROM d'),
('cte_recursive', 'WITH RECURSIVE e AS (SELECT k, x FROM a),
  r AS (SELECT 1 AS n UNION SELECT x FROM r JOIN e ON k = n) SELECT n, x FROM r, e'),
('cte_cycle', 'WITH RECURSIVE r AS (SELECT k, x FROM a WHERE k = 1
    UNION ALL SELECT g.k, g.x FROM r JOIN grown g ON g.k = r.x) CYCLE k SET seen USING path
  SELECT k, x, seen, path::text FROM r'),
('cte_search', 'SELECT y, (WITH RECURSIVE r AS (SELECT k, x FROM a WHERE k = y
    UNION ALL SELECT a.k, a.x FROM r JOIN a ON a.k = r.x AND a.k > r.k) SEARCH DEPTH FIRST BY k SET o
  SELECT array_agg(k ORDER BY o) FROM r) FROM b'),
('union_arms', 'SELECT z FROM (SELECT x AS z FROM (TABLE a) p UNION ALL SELECT k FROM b) u');

DO $$
DECLARE
  c record;
BEGIN
  FOR c IN TABLE cases LOOP
    EXECUTE format('CREATE MATERIALIZED VIEW %I AS %s', c.name, c.query);
    PERFORM livemv.enable(c.name);
  END LOOP;
END $$;

CREATE FUNCTION rows_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT array_agg(whole::text ORDER BY whole::text) FROM (%s) whole', query)
    INTO result;
  RETURN result;
END $$;
CREATE VIEW wrong AS
  SELECT name, kept, wanted, livemv.is_fresh(name)
  FROM cases, rows_of('TABLE ' || name) kept, rows_of(query) wanted
  WHERE kept IS DISTINCT FROM wanted OR wanted IS NULL OR NOT livemv.is_fresh(name);

INSERT INTO a VALUES (1, 1), (1, 2), (2, 3), (3, NULL), (NULL, 2), (5, 0);
INSERT INTO b VALUES (1, 1, '1'), (1, 2, '2'), (2, NULL, 'x'), (4, 3, '3'), (NULL, 2, NULL);
TABLE wrong;
UPDATE a SET x = 4 WHERE k = 3;
DELETE FROM b WHERE y = 1;
TABLE wrong;

-- A chain of CTEs that each read the last one twice is not copied out in full.
SELECT string_agg(format('c%s AS (TABLE c%s UNION TABLE c%2$s)', n, n - 1), ', ') AS chain
FROM generate_series(1, 30) n \gset
CREATE MATERIALIZED VIEW doubling AS WITH c0 AS (TABLE a), :chain TABLE c30 WITH NO DATA;
SELECT reads, refusal FROM livemv.explain_definition('doubling');
