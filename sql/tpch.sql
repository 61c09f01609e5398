-- The 22 queries of TPC-H are live views, and stay right through changes to every table. The data
-- is tiny, and drawn from so few values that every query has rows.
SET client_min_messages = error;
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
SET jit = off;

CREATE TABLE region (r_regionkey int PRIMARY KEY, r_name char(25));
CREATE TABLE nation (n_nationkey int PRIMARY KEY, n_name char(25),
                     n_regionkey int REFERENCES region);
CREATE TABLE supplier (s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40),
                       s_nationkey int REFERENCES nation, s_phone char(15),
                       s_acctbal numeric(15, 2), s_comment varchar(101));
CREATE TABLE customer (c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40),
                       c_nationkey int REFERENCES nation, c_phone char(15),
                       c_acctbal numeric(15, 2), c_mktsegment char(10), c_comment varchar(117));
CREATE TABLE part (p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25), p_brand char(10),
                   p_type varchar(25), p_size int, p_container char(10));
CREATE TABLE partsupp (ps_partkey int REFERENCES part ON DELETE CASCADE,
                       ps_suppkey int REFERENCES supplier ON DELETE CASCADE, ps_availqty int,
                       ps_supplycost numeric(15, 2), PRIMARY KEY (ps_partkey, ps_suppkey));
CREATE TABLE orders (o_orderkey int PRIMARY KEY, o_custkey int REFERENCES customer ON DELETE CASCADE,
                     o_orderstatus char(1), o_totalprice numeric(15, 2), o_orderdate date,
                     o_orderpriority char(15), o_shippriority int, o_comment varchar(79));
CREATE TABLE lineitem (l_orderkey int REFERENCES orders ON DELETE CASCADE, l_partkey int,
                       l_suppkey int, l_linenumber int, l_quantity numeric(15, 2),
                       l_extendedprice numeric(15, 2), l_discount numeric(15, 2),
                       l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1),
                       l_shipdate date, l_commitdate date, l_receiptdate date,
                       l_shipinstruct char(25), l_shipmode char(10),
                       PRIMARY KEY (l_orderkey, l_linenumber),
                       FOREIGN KEY (l_partkey, l_suppkey) REFERENCES partsupp ON DELETE CASCADE);
CREATE INDEX ON lineitem (l_partkey, l_suppkey);

CREATE FUNCTION draw(id int, salt int, n int) RETURNS int IMMUTABLE
  RETURN abs(hashint4(id * 100 + salt) % n);
CREATE FUNCTION pick(id int, salt int, VARIADIC words text[]) RETURNS text IMMUTABLE
  RETURN words[1 + draw(id, salt, cardinality(words))];
CREATE PROCEDURE add_orders(first int, last int) LANGUAGE sql AS $$
  INSERT INTO orders
  SELECT i, 1 + draw(i, 1, 20), pick(i, 2, 'F', 'O'), 1000 + draw(i, 3, 900000) / 100.0,
         date '1993-06-01' + draw(i, 4, 1100), pick(i, 5, '1-URGENT', '2-HIGH', '5-LOW'), 0,
         pick(i, 6, 'plain', 'special old requests', 'quick')
  FROM generate_series(first, last) i;
  INSERT INTO lineitem
  SELECT o_orderkey, 1 + draw(i, 7, 12), 1 + draw(i, 8, 10), line,
         (pick(i, 9, '1', '8', '15', '22', '140', '190'))::int, 100 + draw(i, 10, 900000) / 100.0,
         draw(i, 11, 10) / 100.0, draw(i, 12, 8) / 100.0, pick(i, 13, 'R', 'A', 'N'),
         pick(i, 14, 'F', 'O'), o_orderdate + draw(i, 15, 120), o_orderdate + 30 + draw(i, 16, 60),
         o_orderdate + draw(i, 15, 120) + 1 + draw(i, 17, 30),
         pick(i, 18, 'DELIVER IN PERSON', 'NONE'), pick(i, 19, 'AIR', 'MAIL', 'SHIP')
  FROM orders, generate_series(1, 2 + draw(o_orderkey, 20, 3)) line, int4(o_orderkey * 8 + line) i
  WHERE o_orderkey BETWEEN first AND last $$;

INSERT INTO region VALUES (1, 'AMERICA'), (2, 'ASIA'), (3, 'EUROPE'), (4, 'MIDDLE EAST');
INSERT INTO nation VALUES (0, 'BRAZIL', 1), (1, 'CANADA', 1), (2, 'JAPAN', 2), (3, 'FRANCE', 3),
                          (4, 'GERMANY', 3), (5, 'SAUDI ARABIA', 4);
INSERT INTO supplier
SELECT i, 'Supplier#' || i, 'street ' || i, i % 6, '11-' || i, draw(i, 21, 900000) / 100.0,
       pick(i, 22, 'fine', 'good', 'Customer has Complaints')
FROM generate_series(1, 10) i;
INSERT INTO customer
SELECT i, 'Customer#' || i, 'road ' || i, i % 6, pick(i, 23, '13-', '31-', '10-') || i,
       draw(i, 24, 900000) / 100.0, pick(i, 25, 'BUILDING', 'MACHINERY'), 'none'
FROM generate_series(1, 32) i;
INSERT INTO part
SELECT i, (ARRAY['forest green', 'red', 'green tan'])[1 + i % 3], 'Manufacturer#' || i % 2,
       (ARRAY['Brand#12', 'Brand#23', 'Brand#34', 'Brand#45'])[1 + i % 4],
       (ARRAY['ECONOMY ANODIZED STEEL', 'PROMO PLATED BRASS', 'MEDIUM POLISHED TIN'])[1 + i % 3],
       (ARRAY[3, 15, 9])[1 + i % 3], (ARRAY['SM CASE', 'MED BOX', 'LG PACK', 'JAR'])[1 + i % 4]
FROM generate_series(1, 12) i;
INSERT INTO partsupp
SELECT p, s, draw(p * 20 + s, 26, 900), 1 + draw(p * 20 + s, 27, 9000) / 100.0
FROM generate_series(1, 12) p, generate_series(1, 10) s;
CALL add_orders(1, 200);
ANALYZE region, nation, supplier, customer, part, partsupp, orders, lineitem;

CREATE VIEW q1 AS
SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty,
       sum(l_extendedprice) AS sum_base_price,
       sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
       sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
       avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc,
       count(*) AS count_order
FROM lineitem WHERE l_shipdate <= date '1998-12-01' - interval '90' day
GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus;

CREATE VIEW q2 AS
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part, supplier, partsupp, nation, region
WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND p_size = 15 AND p_type LIKE '%BRASS'
  AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE'
  AND ps_supplycost = (
    SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
    WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
      AND n_regionkey = r_regionkey AND r_name = 'EUROPE')
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

CREATE VIEW q3 AS
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
  AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate LIMIT 10;

CREATE VIEW q4 AS
SELECT o_orderpriority, count(*) AS order_count FROM orders
WHERE o_orderdate >= date '1993-07-01' AND o_orderdate < date '1993-07-01' + interval '3' month
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY o_orderpriority ORDER BY o_orderpriority;

CREATE VIEW q5 AS
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
  AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
  AND r_name = 'ASIA' AND o_orderdate >= date '1994-01-01'
  AND o_orderdate < date '1994-01-01' + interval '1' year
GROUP BY n_name ORDER BY revenue DESC;

CREATE VIEW q6 AS
SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1994-01-01' + interval '1' year
  AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24;

CREATE VIEW q7 AS
SELECT supp_nation, cust_nation, l_year, sum(volume) AS revenue
FROM (SELECT n1.n_name AS supp_nation, n2.n_name AS cust_nation,
             extract(year FROM l_shipdate) AS l_year, l_extendedprice * (1 - l_discount) AS volume
      FROM supplier, lineitem, orders, customer, nation n1, nation n2
      WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
        AND s_nationkey = n1.n_nationkey AND c_nationkey = n2.n_nationkey
        AND (n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY'
             OR n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE')
        AND l_shipdate BETWEEN date '1995-01-01' AND date '1996-12-31') shipping
GROUP BY supp_nation, cust_nation, l_year ORDER BY supp_nation, cust_nation, l_year;

CREATE VIEW q8 AS
SELECT o_year, sum(CASE WHEN nation = 'BRAZIL' THEN volume ELSE 0 END) / sum(volume) AS mkt_share
FROM (SELECT extract(year FROM o_orderdate) AS o_year, l_extendedprice * (1 - l_discount) AS volume,
             n2.n_name AS nation
      FROM part, supplier, lineitem, orders, customer, nation n1, nation n2, region
      WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
        AND o_custkey = c_custkey AND c_nationkey = n1.n_nationkey
        AND n1.n_regionkey = r_regionkey AND r_name = 'AMERICA' AND s_nationkey = n2.n_nationkey
        AND o_orderdate BETWEEN date '1995-01-01' AND date '1996-12-31'
        AND p_type = 'ECONOMY ANODIZED STEEL') all_nations
GROUP BY o_year ORDER BY o_year;

CREATE VIEW q9 AS
SELECT nation, o_year, sum(amount) AS sum_profit
FROM (SELECT n_name AS nation, extract(year FROM o_orderdate) AS o_year,
             l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity AS amount
      FROM part, supplier, lineitem, partsupp, orders, nation
      WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
        AND p_partkey = l_partkey AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey
        AND p_name LIKE '%green%') profit
GROUP BY nation, o_year ORDER BY nation, o_year DESC;

CREATE VIEW q10 AS
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue, c_acctbal, n_name,
       c_address, c_phone, c_comment
FROM customer, orders, lineitem, nation
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND o_orderdate >= date '1993-10-01'
  AND o_orderdate < date '1993-10-01' + interval '3' month AND l_returnflag = 'R'
  AND c_nationkey = n_nationkey
GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment
ORDER BY revenue DESC LIMIT 20;

CREATE VIEW q11 AS
SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS value FROM partsupp, supplier, nation
WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'
GROUP BY ps_partkey
HAVING sum(ps_supplycost * ps_availqty) > (
  SELECT sum(ps_supplycost * ps_availqty) * 0.07 FROM partsupp, supplier, nation
  WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY')
ORDER BY value DESC;

CREATE VIEW q12 AS
SELECT l_shipmode,
       sum(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH' THEN 1 ELSE 0 END)
         AS high_line_count,
       sum(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH' THEN 1 ELSE 0 END)
         AS low_line_count
FROM orders, lineitem
WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
  AND l_shipdate < l_commitdate AND l_receiptdate >= date '1994-01-01'
  AND l_receiptdate < date '1994-01-01' + interval '1' year
GROUP BY l_shipmode ORDER BY l_shipmode;

CREATE VIEW q13 AS
SELECT c_count, count(*) AS custdist
FROM (SELECT c_custkey, count(o_orderkey) FROM customer
      LEFT OUTER JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
      GROUP BY c_custkey) c_orders (c_custkey, c_count)
GROUP BY c_count ORDER BY custdist DESC, c_count DESC;

CREATE VIEW q14 AS
SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount)
                         ELSE 0 END) / sum(l_extendedprice * (1 - l_discount)) AS promo_revenue
FROM lineitem, part
WHERE l_partkey = p_partkey AND l_shipdate >= date '1995-09-01'
  AND l_shipdate < date '1995-09-01' + interval '1' month;

CREATE VIEW revenue (supplier_no, total_revenue) AS
SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) FROM lineitem
WHERE l_shipdate >= date '1996-01-01' AND l_shipdate < date '1996-01-01' + interval '3' month
GROUP BY l_suppkey;
CREATE VIEW q15 AS
SELECT s_suppkey, s_name, s_address, s_phone, total_revenue FROM supplier, revenue
WHERE s_suppkey = supplier_no AND total_revenue = (SELECT max(total_revenue) FROM revenue)
ORDER BY s_suppkey;

CREATE VIEW q16 AS
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt FROM partsupp, part
WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
  AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
  AND ps_suppkey NOT IN (
    SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY p_brand, p_type, p_size ORDER BY supplier_cnt DESC, p_brand, p_type, p_size;

CREATE VIEW q17 AS
SELECT sum(l_extendedprice) / 7.0 AS avg_yearly FROM lineitem, part
WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
  AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey);

CREATE VIEW q18 AS
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
FROM customer, orders, lineitem
WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey
                     HAVING sum(l_quantity) > 300)
  AND c_custkey = o_custkey AND o_orderkey = l_orderkey
GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
ORDER BY o_totalprice DESC, o_orderdate LIMIT 100;

CREATE VIEW q19 AS
SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem, part
WHERE p_partkey = l_partkey AND p_brand = 'Brand#12'
      AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
      AND l_quantity >= 1 AND l_quantity <= 1 + 10 AND p_size BETWEEN 1 AND 5
      AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
   OR p_partkey = l_partkey AND p_brand = 'Brand#23'
      AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
      AND l_quantity >= 10 AND l_quantity <= 10 + 10 AND p_size BETWEEN 1 AND 10
      AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
   OR p_partkey = l_partkey AND p_brand = 'Brand#34'
      AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
      AND l_quantity >= 20 AND l_quantity <= 20 + 10 AND p_size BETWEEN 1 AND 15
      AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON';

CREATE VIEW q20 AS
SELECT s_name, s_address FROM supplier, nation
WHERE s_suppkey IN (
    SELECT ps_suppkey FROM partsupp
    WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
      AND ps_availqty > (
        SELECT 0.5 * sum(l_quantity) FROM lineitem
        WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND l_shipdate >= date '1994-01-01'
          AND l_shipdate < date '1994-01-01' + interval '1' year))
  AND s_nationkey = n_nationkey AND n_name = 'CANADA'
ORDER BY s_name;

CREATE VIEW q21 AS
SELECT s_name, count(*) AS numwait FROM supplier, lineitem l1, orders, nation
WHERE s_suppkey = l1.l_suppkey AND o_orderkey = l1.l_orderkey AND o_orderstatus = 'F'
  AND l1.l_receiptdate > l1.l_commitdate
  AND EXISTS (SELECT * FROM lineitem l2
              WHERE l2.l_orderkey = l1.l_orderkey AND l2.l_suppkey <> l1.l_suppkey)
  AND NOT EXISTS (SELECT * FROM lineitem l3
                  WHERE l3.l_orderkey = l1.l_orderkey AND l3.l_suppkey <> l1.l_suppkey
                    AND l3.l_receiptdate > l3.l_commitdate)
  AND s_nationkey = n_nationkey AND n_name = 'SAUDI ARABIA'
GROUP BY s_name ORDER BY numwait DESC, s_name LIMIT 100;

CREATE VIEW q22 AS
SELECT cntrycode, count(*) AS numcust, sum(c_acctbal) AS totacctbal
FROM (SELECT substring(c_phone FROM 1 FOR 2) AS cntrycode, c_acctbal FROM customer
      WHERE substring(c_phone FROM 1 FOR 2) IN ('13', '31', '23', '29', '30', '18', '17')
        AND c_acctbal > (
          SELECT avg(c_acctbal) FROM customer
          WHERE c_acctbal > 0.00
            AND substring(c_phone FROM 1 FOR 2) IN ('13', '31', '23', '29', '30', '18', '17'))
        AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)) custsale
GROUP BY cntrycode ORDER BY cntrycode;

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
