-- A refresh divides an aggregate's groups among its processes, where that is the cheaper plan.
\i include/views.sql
CREATE TABLE sale AS
  SELECT nullif(i % 5000, 0) AS customer, ('p' || i % 2)::varchar(5) AS product, i::numeric AS amount,
         i % 3 AS divisor
  FROM generate_series(1, 60000) i;
CREATE TABLE region AS SELECT i AS customer, i % 4000 AS zone FROM generate_series(1, 4500) i;
ANALYZE sale, region;
SET work_mem = '64kB';
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers = 0;

-- With no workers the leader runs every branch, so the rows that it reads tell how many there were.
CREATE FUNCTION try(definition text, method text DEFAULT 'swap', OUT scans int, OUT differing bigint)
LANGUAGE plpgsql AS $$
DECLARE
  before bigint;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v AS ' || definition;
  before := rows_read('sale');
  PERFORM livemv.refresh('v', method);
  scans := (rows_read('sale') - before) / 60000;
  differing := differing('v');
  DROP MATERIALIZED VIEW v;
END $$;

\set grouped 'SELECT customer, product, count(*), avg(amount) FROM sale GROUP BY 1, 2'
SELECT * FROM try(:'grouped');
SELECT * FROM try(:'grouped', 'merge');
SELECT * FROM try('SELECT sum(amount) FROM sale GROUP BY customer HAVING count(*) > 6');
SET parallel_tuple_cost = 0.4;
SELECT * FROM try('SELECT zone, sum(amount) FROM sale LEFT JOIN region USING (customer) GROUP BY 1');
RESET parallel_tuple_cost;

-- Few groups are cheaper to gather. A key that is an expression, and whatever reads several groups,
-- cannot be divided.
SELECT * FROM try('SELECT product, sum(amount) FROM sale GROUP BY 1');
SELECT * FROM try('SELECT customer / divisor, sum(amount) FROM sale WHERE divisor > 0 GROUP BY 1');
SELECT * FROM try('SELECT customer, sum(sum(amount)) OVER () FROM sale GROUP BY 1');
SELECT * FROM try('SELECT DISTINCT count(*) FROM sale GROUP BY customer');
SELECT * FROM try('SELECT customer, sum(amount) FROM sale GROUP BY ROLLUP (1)');

-- A foreign table may not give the same rows twice.
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE outside () INHERITS (sale) SERVER files OPTIONS (filename '/dev/null');
SELECT * FROM try(:'grouped');
DROP FOREIGN TABLE outside;

-- Workers write their own groups.
RESET max_parallel_workers;
CREATE MATERIALIZED VIEW v AS :grouped WITH NO DATA;
SELECT * FROM livemv.refresh('v');
SELECT differing('v');
