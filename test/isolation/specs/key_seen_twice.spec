# A writer that keeps its snapshot can insert a key that it still sees. No match may rely on that key.

setup
{
  CREATE TABLE orders (id int PRIMARY KEY, shop int) PARTITION BY RANGE (id);
  CREATE TABLE all_orders PARTITION OF orders DEFAULT;
  CREATE TABLE other (id int);
  INSERT INTO orders SELECT i, i % 3 FROM generate_series(1, 100) i;
  CREATE MATERIALIZED VIEW by_shop WITH (livemv.maintenance = immediate) AS
    SELECT shop, count(*) FROM orders GROUP BY shop;
}

teardown { DROP TABLE orders, other CASCADE; }

session old
setup { SET livemv.rewrite = force; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM other; }
step insert { INSERT INTO all_orders VALUES (3, 0); }
step elsewhere { INSERT INTO other VALUES (3); }
step count
{
  SELECT count(DISTINCT id) FROM orders;
  SELECT used, reason FROM livemv.explain_rewrite('SELECT count(DISTINCT id) FROM orders');
}
teardown { ROLLBACK; }

session new
step delete { DELETE FROM orders WHERE id = 3; }

permutation delete insert count
permutation delete elsewhere count
