-- TPC-H's tables, with 200 orders for each unit of the caller's function scale(). The rows are drawn
-- from so few values that every query finds some.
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
CREATE FUNCTION supplier_of(part int, nth int) RETURNS int IMMUTABLE
  RETURN 10 * (part % (1 + scale() / 20)) + nth;
CREATE PROCEDURE add_orders(first int, last int) LANGUAGE sql AS $$
  INSERT INTO orders
  SELECT i, 1 + draw(i, 1, 20 * scale()), pick(i, 2, 'F', 'O'), 1000 + draw(i, 3, 900000) / 100.0,
         date '1993-06-01' + draw(i, 4, 1100), pick(i, 5, '1-URGENT', '2-HIGH', '5-LOW'), 0,
         pick(i, 6, 'plain', 'special old requests', 'quick')
  FROM generate_series(first, last) i;
  INSERT INTO lineitem
  SELECT o_orderkey, part, supplier_of(part, 1 + draw(i, 8, 10)), line,
         (pick(i, 9, '1', '8', '15', '22', '140', '190'))::int, 100 + draw(i, 10, 900000) / 100.0,
         draw(i, 11, 10) / 100.0, draw(i, 12, 8) / 100.0, pick(i, 13, 'R', 'A', 'N'),
         pick(i, 14, 'F', 'O'), o_orderdate + draw(i, 15, 120), o_orderdate + 30 + draw(i, 16, 60),
         o_orderdate + draw(i, 15, 120) + 1 + draw(i, 17, 30),
         pick(i, 18, 'DELIVER IN PERSON', 'NONE'), pick(i, 19, 'AIR', 'MAIL', 'SHIP')
  FROM orders, generate_series(1, 2 + draw(o_orderkey, 20, 3)) line, int4(o_orderkey * 8 + line) i,
       int4(1 + draw(i, 7, 12 * scale())) part
  WHERE o_orderkey BETWEEN first AND last $$;

INSERT INTO region VALUES (1, 'AMERICA'), (2, 'ASIA'), (3, 'EUROPE'), (4, 'MIDDLE EAST');
INSERT INTO nation VALUES (0, 'BRAZIL', 1), (1, 'CANADA', 1), (2, 'JAPAN', 2), (3, 'FRANCE', 3),
                          (4, 'GERMANY', 3), (5, 'SAUDI ARABIA', 4);
INSERT INTO supplier
SELECT i, 'Supplier#' || i, 'street ' || i, i % 6, '11-' || i, draw(i, 21, 900000) / 100.0,
       pick(i, 22, 'fine', 'good', 'Customer has Complaints')
FROM generate_series(1, 10 * (1 + scale() / 20)) i;
INSERT INTO customer
SELECT i, 'Customer#' || i, 'road ' || i, i % 6, pick(i, 23, '13-', '31-', '10-') || i,
       draw(i, 24, 900000) / 100.0, pick(i, 25, 'BUILDING', 'MACHINERY'), 'none'
FROM generate_series(1, 32 * scale()) i;
INSERT INTO part
SELECT i, (ARRAY['forest green', 'red', 'green tan'])[1 + i % 3], 'Manufacturer#' || i % 2,
       (ARRAY['Brand#12', 'Brand#23', 'Brand#34', 'Brand#45'])[1 + i % 4],
       (ARRAY['ECONOMY ANODIZED STEEL', 'PROMO PLATED BRASS', 'MEDIUM POLISHED TIN'])[1 + i % 3],
       (ARRAY[3, 15, 9])[1 + i % 3], (ARRAY['SM CASE', 'MED BOX', 'LG PACK', 'JAR'])[1 + i % 4]
FROM generate_series(1, 12 * scale()) i;
INSERT INTO partsupp
SELECT p, supplier_of(p, s), draw(p * 20 + s, 26, 900), 1 + draw(p * 20 + s, 27, 9000) / 100.0
FROM generate_series(1, 12 * scale()) p, generate_series(1, 10) s;
CALL add_orders(1, 200 * scale());
ANALYZE region, nation, supplier, customer, part, partsupp, orders, lineitem;
