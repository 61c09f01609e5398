-- Nothing creates the temporary schema, though search_path names it first.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
CREATE TABLE t AS SELECT i % 3 AS k, i AS v FROM generate_series(1, 9) i;
CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE ROLE regress_no_temp;
GRANT SELECT, INSERT ON t TO regress_no_temp;
REVOKE TEMP ON DATABASE :"DBNAME" FROM PUBLIC;
SET search_path = pg_temp, public;
CREATE MATERIALIZED VIEW public.sums WITH (livemv.maintenance = immediate) AS
  SELECT k, count(*), sum(same(v)) FROM t GROUP BY k;
GRANT SELECT ON sums TO regress_no_temp;
SET livemv.rewrite = force;

SET ROLE regress_no_temp;
INSERT INTO t VALUES (0, 100);
BEGIN READ ONLY;
EXPLAIN (COSTS OFF) SELECT k, sum(same(v)) FROM t GROUP BY k;
SELECT k, sum(same(v)) FROM t GROUP BY k ORDER BY k;
SELECT * FROM sums ORDER BY k;
COMMIT;
RESET ROLE;
SELECT pg_my_temp_schema();

DROP OWNED BY regress_no_temp;
DROP ROLE regress_no_temp;
