-- The short cuts that a load of many rows takes give PostgreSQL's own answers.
\i include/views.sql
CREATE TABLE t (g int, x numeric, n bigint);
INSERT INTO t SELECT 0, 1, 1 FROM generate_series(1, 300000);
ANALYZE t;
SELECT live('sums', 'SELECT g, sum(x) AS x, avg(x), sum(n) AS n FROM t GROUP BY g');
SELECT live('inverses', 'SELECT g, sum(10 / n) FROM t WHERE g = 20 GROUP BY g');
SELECT count(*) FROM audit();

-- Sums that outgrow a machine integer, in one group at a time.
INSERT INTO t SELECT 1, 999999999999.9999, 9999999999999999 FROM generate_series(1, 2000);
INSERT INTO t SELECT 2, -999999999999.9999, -9999999999999999 FROM generate_series(1, 2000);
INSERT INTO t VALUES
  (3, 1e16, 9223372036854775807), (3, 1, -9223372036854775808), (3, 9999999999999999, 10000);
-- Scales that differ, digits that are not stored, and the smallest numbers.
INSERT INTO t (g, x) VALUES
  (4, 1.5), (4, 2.250), (4, 3), (4, 0.5), (5, 0.00), (5, 10000.00), (5, 100000000.00), (5, -0.01),
  (6, 1e-12), (6, 1e-13), (7, 1e-16), (7, 2e-16), (8, 1e-17), (8, 1e-17), (9, 1e-16383), (10, 0),
  (11, 1.5), (11, 'NaN'), (12, '-Infinity'), (12, 1);
SELECT wrong, behind, recomputed FROM audit();
SELECT g, x, n FROM sums WHERE g <> 9 ORDER BY g;
-- A sum changes and its count does not; then the inputs of the largest scale leave.
UPDATE t SET x = x - 1, n = n / 2 WHERE g BETWEEN 1 AND 5;
DELETE FROM t WHERE (g = 4 AND scale(x) > 0) OR (g >= 11 AND x IN ('NaN', '-Infinity'));
SELECT wrong, behind, recomputed FROM audit();
SELECT g, x, n FROM sums WHERE g IN (1, 2, 3, 4, 5, 11, 12) ORDER BY g;

-- A row that came and went is netted, whether the records are counted from totals or one by one.
BEGIN;
INSERT INTO t VALUES (20, 1, 0), (20, 1, 2);
DELETE FROM t WHERE g = 20 AND n = 0;
COMMIT;
BEGIN;
INSERT INTO t VALUES (20, 1, 0), (20, 1, 5);
SAVEPOINT s;
INSERT INTO t VALUES (20, 1, 1);
ROLLBACK TO s;
DELETE FROM t WHERE g = 20 AND n = 0;
COMMIT;
SELECT wrong, behind, recomputed FROM audit();
TABLE inverses;

-- The records spill in chunks of two sizes, and rollbacks cut into each.
SET work_mem = '512kB';
BEGIN;
INSERT INTO t SELECT 30, 0.01, 1 FROM generate_series(1, 3000);
SAVEPOINT s;
INSERT INTO t SELECT 31, 0.01, 1 FROM generate_series(1, 30000);
ROLLBACK TO s;
INSERT INTO t SELECT 32, 0.01, 1 FROM generate_series(1, 17000);
SAVEPOINT s;
INSERT INTO t SELECT 33, 0.01, 1 FROM generate_series(1, 30000);
ROLLBACK TO s;
INSERT INTO t VALUES (34, 0.01, 1);
COMMIT;
SELECT wrong, behind, recomputed FROM audit();
SELECT g, x, n FROM sums WHERE g >= 30 ORDER BY g;
