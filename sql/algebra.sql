-- Aggregates that are kept by their algebra print exactly what PostgreSQL's own print.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET client_min_messages = error;
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
CREATE TYPE grade AS ENUM ('low', 'middle', 'high');
CREATE TABLE t (id int, g int, small int2, i int4, big int8, n numeric, span interval, cash money,
                b bool, bits bit(4), s text, e grade, list int[]);

CREATE FUNCTION add_rows(first int, last int) RETURNS void LANGUAGE sql AS $$
  INSERT INTO t
  SELECT id, id % 40, h % 32768, nullif(h, h / 7 * 7), h::int8 * 4000000000 + id,
         round(h % 100000 / 7.0 * 10::numeric ^ (id % 40 / 2 - 8), abs(h % 9)),
         make_interval(months => h % 3, days => h % 5, secs => h % 100000), (h % 1000)::money,
         h % 5 <> 0, h::bit(4), chr(97 + abs(h % 26)),
         (enum_range(NULL::grade))[1 + abs(h % 3)], ARRAY[h % 3, h % 5]
  FROM generate_series(first, last) id, hashint4(id) h $$;
SELECT add_rows(1, 400);

SELECT string_agg(format('%s(%s) AS %1$s_%2$s', f, c), ', ') AS calls FROM (
  SELECT unnest(functions) f, c FROM (VALUES
    ('{sum, avg, var_samp, var_pop, stddev_samp, stddev_pop}'::text[], '{small, i, big, n}'::text[]),
    ('{variance, stddev, count}', '{i, n}'),
    ('{bit_and, bit_or, bit_xor}', '{small, i, big, bits}'),
    ('{sum, avg}', '{span}'), ('{sum}', '{cash}'), ('{bool_and, bool_or, every}', '{b}'),
    ('{min, max}', '{i, cash, s, e, list}')) v (functions, columns), unnest(columns) c) calls \gset
CREATE VIEW wanted AS
  SELECT g, :calls, avg(n) FILTER (WHERE b) AS filtered, max(DISTINCT i ORDER BY i) AS sorted
  FROM t GROUP BY g;
CREATE MATERIALIZED VIEW kept AS TABLE wanted;
SELECT livemv.enable('kept');
SELECT strategy FROM livemv.explain_maintenance('kept');

CREATE VIEW wrong AS
  SELECT g, key, k.value AS kept, w.value AS wanted
  FROM (SELECT g, key, value FROM kept v, json_each_text(to_json(v))) k
  FULL JOIN (SELECT g, key, value FROM wanted v, json_each_text(to_json(v))) w USING (g, key)
  WHERE k.value IS DISTINCT FROM w.value;

SELECT add_rows(401, 430);
DELETE FROM t WHERE id % 17 = 0;
UPDATE t SET g = g + 1 WHERE id % 23 = 0;
TABLE wrong;

-- One row, equal rows, only NULLs, and the special values.
INSERT INTO t (g, i, n) VALUES (50, 1, 1.5), (51, 2, 2.0), (51, 2, 2.00), (52, NULL, NULL),
  (53, 0, 'NaN'), (53, 0, 1), (54, 0, 'Infinity'), (54, 0, 1.25),
  (55, 0, 'Infinity'), (55, 0, '-Infinity'), (55, 0, 3), (56, 0, 1e-1500), (56, 0, 1e300),
  (57, 0, 1e-3000), (57, 0, 1e-2500);
TABLE wrong;
SELECT g, sum_n, avg_n, var_samp_n FROM kept WHERE g BETWEEN 50 AND 55 ORDER BY g;

-- A sum goes back to the spelling that it had.
DELETE FROM t WHERE g >= 50 AND n::text IN ('NaN', 'Infinity', '2.00');
DELETE FROM t WHERE n = 1e-3000;
TABLE wrong;
SELECT g, sum_n, avg_n, var_samp_n FROM kept WHERE g BETWEEN 50 AND 55 ORDER BY g;
SELECT fresh, last_error FROM livemv.status;

-- A root is rounded once, at every magnitude.
SELECT count(*) AS groups,
       count(*) FILTER (WHERE theirs::text <> ours::text) AS differ
FROM (SELECT stddev(x) theirs, livemv.exact_spread(count(x), sum(x), sum(x * x), true, true) ours
      FROM (SELECT id % 3000 AS g, round(hashint4(id) * 10::numeric ^ (id % 30 - 15), id % 3) AS x
            FROM generate_series(1, 9000) id) r
      GROUP BY g) r;
-- The variance is k * k + k, whose root is just short of k + 1/2.
SELECT livemv.exact_spread(1, 0, 1e12 * 1e12 + 1e12, false, true);

-- States come from SQL too.
SELECT livemv.numeric_sum_decode('');
SELECT livemv.numeric_sum_decode('\xffffff7c0000');
SELECT livemv.numeric_sum_negate(substr(livemv.numeric_sum_lift(1.5), 1, 12));
SELECT livemv.numeric_sum_merge(livemv.numeric_sum_lift(1),
                                overlay(livemv.numeric_sum_lift(1) PLACING '\xffff' FROM 7));
SELECT livemv.numeric_sum_decode(livemv.numeric_sum_negate(livemv.numeric_sum_lift(1)));
SELECT livemv.bit_counts_negate('\x01');
SELECT livemv.bit_counts_or_int4(livemv.bit_counts_negate(livemv.bit_counts_lift(1)));
