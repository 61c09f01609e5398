-- The 22 queries of TPC-H are live views, and stay right through changes to every table.
SET client_min_messages = error;
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
SET jit = off;

\set ECHO none
CREATE FUNCTION scale() RETURNS int IMMUTABLE RETURN 1;
\i include/tpch_tables.sql
\i include/tpch_queries.sql
\set ECHO all

DO $$ BEGIN
  FOR n IN 1..22 LOOP
    EXECUTE format('CREATE MATERIALIZED VIEW live%s AS %s', n,
                   pg_get_viewdef(('q' || n)::regclass));
    PERFORM livemv.enable('live' || n);
  END LOOP;
END $$;

CREATE FUNCTION rows_of(relation text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT array_agg(r::text ORDER BY r::text) FROM %I r', relation) INTO result;
  RETURN result;
END $$;
CREATE TABLE history (n int, result text);
-- Gives the queries whose views are wrong or stale.
CREATE FUNCTION wrong() RETURNS SETOF int LANGUAGE sql AS $$
  WITH seen AS (INSERT INTO history SELECT n, rows_of('q' || n) FROM generate_series(1, 22) n
                RETURNING *)
  SELECT n FROM seen
  WHERE result IS DISTINCT FROM rows_of('live' || n) OR NOT livemv.is_fresh('live' || n) $$;

SELECT wrong();
CALL add_orders(201, 215);
SELECT wrong();
UPDATE lineitem SET l_quantity = l_quantity + 3, l_discount = 0.06, l_receiptdate = l_commitdate
  WHERE l_orderkey % 9 = 0;
UPDATE orders SET o_custkey = 21 + o_orderkey % 4, o_orderdate = o_orderdate - 40
  WHERE o_orderkey % 25 = 0;
SELECT wrong();
UPDATE partsupp SET ps_supplycost = 0.5, ps_availqty = 0 WHERE ps_suppkey IN (1, 4);
UPDATE part SET p_brand = 'Brand#23', p_container = 'MED BOX', p_size = 9 WHERE p_partkey = 3;
SELECT wrong();
BEGIN;
UPDATE supplier SET s_nationkey = 5, s_comment = 'Customer Complaints' WHERE s_suppkey = 2;
UPDATE customer SET c_mktsegment = 'BUILDING', c_acctbal = c_acctbal * 2 WHERE c_custkey % 5 = 0;
UPDATE nation SET n_regionkey = 2 WHERE n_name = 'FRANCE';
COMMIT;
SELECT wrong();
UPDATE region SET r_name = 'ASIA' WHERE r_name = 'MIDDLE EAST';
DELETE FROM customer WHERE c_custkey = 7;
DELETE FROM part WHERE p_partkey = 6;
DELETE FROM supplier WHERE s_suppkey = 9;
SELECT wrong();

-- The changes reached every query.
SELECT n AS never_changed FROM history GROUP BY n HAVING count(DISTINCT result) < 2;
