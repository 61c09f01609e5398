-- Sums and variances of numerics at the ends of their range are PostgreSQL's own.
\i include/views.sql
SET livemv.on_stale = compute;
CREATE TABLE t (id serial, g int, x numeric);
\set spreads 'variance(x), var_pop(x), stddev(x), stddev_pop(x) FILTER (WHERE id > 1)'
SELECT live('spreads', 'SELECT g, ' || :'spreads' || ' FROM t GROUP BY g');
SELECT live('lagging', 'SELECT g, ' || :'spreads' || ' FROM t GROUP BY g', 'deferred');
SELECT live('sums', 'SELECT g, sum(x), avg(x) FROM t WHERE g < 10 GROUP BY g');
SELECT count(*) FROM audit();
INSERT INTO t (g, x) VALUES
  (1, 1e-9000), (1, 2e-9000), (1, 4e-16383), (2, 1 + 7e-9000), (2, 1 + 7e-9000), (2, 1 + 7e-9000),
  (3, 1e60000), (3, -1), (4, -0.00012), (4, 99999999.9999), (4, -1e20), (5, 1), (6, 'NaN'),
  (6, 1), (6, 'Infinity'), (10, 9e131071), (10, 9e131071 + 1), (10, 9e131071 + 5.5), (11, NULL);
SELECT wrong, behind, recomputed FROM audit();
SELECT method FROM livemv.refresh('lagging');
DELETE FROM t WHERE x IN (4e-16383, 'NaN', 'Infinity', -1e20, 9e131071 + 5.5);
SELECT wrong, behind, recomputed FROM audit();
SELECT g, variance, stddev FROM spreads WHERE g IN (2, 5, 6, 10) ORDER BY g;
DROP MATERIALIZED VIEW spreads, lagging;

-- A total overflows on the way, but not in the end.
INSERT INTO t (g, x) VALUES (7, 9e131071), (7, 8e131071), (7, -9e131071), (7, -8e131071), (7, 2.5),
  (8, -9e131071), (8, -9e131071), (8, 9e131071);
SELECT wrong, behind, recomputed FROM audit();
DELETE FROM t WHERE g = 7 AND abs(x) = 9e131071;
SELECT wrong, behind, recomputed FROM audit();
SELECT livemv.numeric_sum_decode(livemv.numeric_sum_merge(s, s)) FROM livemv.numeric_sum_lift(9e131071) s;

-- A variance rolls up from a sum of squares only if those were not rounded.
CREATE TABLE r (g int, x numeric, price numeric(6, 2));
INSERT INTO r VALUES (1, 1e-9000, 1.5), (2, 2e-9000, 2.25);
SELECT live('parts', $$SELECT g, count(x) AS n, sum(x) AS s, sum(numeric_mul(x, x)) AS q,
                              count(price) AS pn, sum(price) AS ps,
                              sum(numeric_mul(price, price)) AS pq FROM r GROUP BY g$$);
SET livemv.rewrite = force;
SELECT scale(variance(x)) FROM r;
SELECT variance(price) FROM r;
EXPLAIN (COSTS OFF) SELECT variance(price) FROM r;

-- States come from SQL too.
SELECT livemv.numeric_var_pop('');
SELECT livemv.numeric_var_pop('\x00000000ffffff7f');
SELECT livemv.numeric_var_pop(livemv.numeric_spread_negate(livemv.numeric_spread_lift(1)));
