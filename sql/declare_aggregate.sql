-- A user's aggregate with a declared algebra is treated like a built-in one.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET livemv.worker = off;
SET client_min_messages = error;
SET livemv.rewrite = off;
CREATE TABLE t (g int, h int, x int);
INSERT INTO t SELECT i % 3, i % 5, nullif(i % 7, 0) FROM generate_series(1, 200) i;

CREATE FUNCTION add_square(total bigint, x int) RETURNS bigint IMMUTABLE STRICT RETURN total + x * x;
CREATE AGGREGATE squares(int) (SFUNC = add_square, STYPE = bigint, INITCOND = 0);

CREATE TYPE tally AS (n bigint, total bigint);
CREATE FUNCTION tally_step(a tally, x int) RETURNS tally IMMUTABLE STRICT
  RETURN (a.n + 1, a.total + x)::tally;
CREATE FUNCTION tally_merge(a tally, b tally) RETURNS tally IMMUTABLE STRICT
  RETURN (a.n + b.n, a.total + b.total)::tally;
CREATE FUNCTION tally_negate(a tally) RETURNS tally IMMUTABLE STRICT RETURN (-a.n, -a.total)::tally;
CREATE FUNCTION tally_text(a tally) RETURNS text IMMUTABLE STRICT
  RETURN a.total::text || '/' || a.n::text;
CREATE AGGREGATE fraction(int) (SFUNC = tally_step, STYPE = tally, INITCOND = '(0,0)',
                                COMBINEFUNC = tally_merge, FINALFUNC = tally_text);

CREATE AGGREGATE highest(int) (SFUNC = int4larger, STYPE = int);

CREATE FUNCTION widen(a int[], x int) RETURNS int[] IMMUTABLE
  RETURN ARRAY[least(a[1], x), greatest(a[2], x)];
CREATE FUNCTION width(a int[]) RETURNS int IMMUTABLE RETURN a[2] - a[1];
CREATE AGGREGATE spread(int) (SFUNC = widen, STYPE = int[], FINALFUNC = width);

CREATE VIEW wanted AS
  SELECT g, h, squares(x), fraction(x) FILTER (WHERE x > 1), highest(x), spread(x)
  FROM t GROUP BY g, h;
CREATE MATERIALIZED VIEW kept AS TABLE wanted;
SELECT livemv.enable('kept', on_stale => 'serve');
CREATE VIEW state AS
  SELECT strategy, fresh,
         (SELECT count(*) FROM ((TABLE kept EXCEPT TABLE wanted)
                                UNION ALL (TABLE wanted EXCEPT TABLE kept)) r) AS wrong
  FROM livemv.status WHERE view = 'kept'::regclass;
TABLE state;

SELECT livemv.declare_aggregate('squares(int)', merge => 'int8pl', negate => 'int8um');
SELECT livemv.declare_aggregate('fraction(int)', negate => 'tally_negate');
SELECT livemv.declare_aggregate('highest(int)', merge => 'int4larger', selects => true);
SELECT livemv.declare_aggregate('spread(int)', decompose => 'int4mi',
                                parts => '{highest(int), min(int)}');
SELECT aggregate, in_force, merge, decode, parts FROM livemv.declared_aggregates ORDER BY 1;
TABLE state;

INSERT INTO t VALUES (0, 0, 50), (9, 9, NULL), (8, 8, 1);
UPDATE t SET x = NULL WHERE g = 1 AND h = 1;
DELETE FROM t WHERE x = 6 AND g = 2;
TABLE state;
SELECT * FROM kept WHERE g > 2 ORDER BY g;

-- They roll up, over no rows too.
SET livemv.rewrite = force;
SELECT view, used FROM livemv.explain_rewrite('SELECT g, squares(x), highest(x) FROM t GROUP BY g');
SELECT g, squares(x), highest(x) FROM t GROUP BY g ORDER BY g;
SELECT squares(x), highest(x) FROM t WHERE g = 7;
SET livemv.rewrite = off;
SELECT g, squares(x), highest(x) FROM t GROUP BY g ORDER BY g;

-- A declaration lapses while its names mean something else.
ALTER FUNCTION tally_negate RENAME TO other;
CREATE OR REPLACE FUNCTION add_square(total bigint, x int) RETURNS bigint IMMUTABLE STRICT
  RETURN total * 0 + 1;
SELECT aggregate, in_force FROM livemv.declared_aggregates ORDER BY 1;
INSERT INTO t VALUES (0, 0, 3);
TABLE state;
ALTER FUNCTION other RENAME TO tally_negate;
SELECT livemv.undeclare_aggregate('squares(int)'), livemv.undeclare_aggregate('squares(int)');
SELECT aggregate, in_force FROM livemv.declared_aggregates ORDER BY 1;
DELETE FROM t WHERE x = 3;
TABLE state;

DROP VIEW wanted CASCADE;
DROP AGGREGATE highest(int);
CREATE AGGREGATE highest(int) (SFUNC = int4smaller, STYPE = int);
SELECT in_force FROM livemv.declared_aggregates WHERE aggregate LIKE '%highest%';

-- Bad declarations.
CREATE FUNCTION lax(a bigint, b bigint) RETURNS bigint IMMUTABLE RETURN a + b;
CREATE FUNCTION steady(a bigint, b bigint) RETURNS bigint STABLE STRICT RETURN a + b;
CREATE FUNCTION private(a bigint, b bigint) RETURNS bigint IMMUTABLE STRICT RETURN a + b;
REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
CREATE AGGREGATE gather(anycompatible) (SFUNC = array_append, STYPE = anycompatiblearray);
CREATE AGGREGATE total(numeric) (SFUNC = numeric_avg_accum, STYPE = internal,
                                 FINALFUNC = numeric_sum);
SELECT livemv.declare_aggregate(NULL);
SELECT livemv.declare_aggregate(0);
SELECT livemv.declare_aggregate('lax(bigint, bigint)');
SELECT livemv.declare_aggregate('sum(float8)', merge => 'float8pl');
SELECT livemv.declare_aggregate('gather(anycompatible)');
SELECT livemv.declare_aggregate('total(numeric)', merge => 'numeric_add');
SELECT livemv.declare_aggregate('squares(int)');
SELECT livemv.declare_aggregate('squares(int)', merge => 'int4pl');
SELECT livemv.declare_aggregate('squares(int)', merge => 'lax');
SELECT livemv.declare_aggregate('squares(int)', merge => 'steady');
SELECT livemv.declare_aggregate('squares(int)', merge => 'private');
SELECT livemv.declare_aggregate('squares(int)', merge => 'int8pl', negate => 'int4um');
SELECT livemv.declare_aggregate('squares(int)', merge => 'int4pl', lift => 'int4abs');
SELECT livemv.declare_aggregate('spread(int)', decompose => 'int4mi');
SELECT livemv.declare_aggregate('spread(int)', decompose => 'int4mi',
                                parts => '{highest(int), min(int)}');
SELECT livemv.declare_aggregate('spread(int)', decompose => 'int4mi',
                                parts => '{max(bigint), min(int)}');
SELECT livemv.merge_all(x, 'int8pl'::regproc) FROM t;
CREATE ROLE regress_declare_stranger;
SET ROLE regress_declare_stranger;
SELECT livemv.declare_aggregate('squares(int)', merge => 'int8pl');
SELECT livemv.undeclare_aggregate('fraction(int)');
RESET ROLE;
DROP ROLE regress_declare_stranger;

-- A lift function gives a storable state to an aggregate that has none.
SELECT livemv.declare_aggregate('total(numeric)', lift => 'livemv.numeric_sum_lift',
  merge => 'livemv.numeric_sum_merge', negate => 'livemv.numeric_sum_negate',
  decode => 'livemv.numeric_sum_decode');
CREATE MATERIALIZED VIEW totals AS SELECT total(x * 0.5) FROM t;
SELECT livemv.enable('totals', on_stale => 'serve');
DELETE FROM t WHERE x = 1;
SELECT strategy, (TABLE totals) = (SELECT sum(x * 0.5) FROM t) AS right_total FROM livemv.status;
