# A foreign key says nothing of the rows that an older snapshot sees.

setup
{
  CREATE TABLE shops (id int PRIMARY KEY);
  CREATE TABLE orders (id int, shop int NOT NULL);
  INSERT INTO shops VALUES (1);
  INSERT INTO orders VALUES (1, 1), (2, 99);
  CREATE MATERIALIZED VIEW joined AS SELECT orders.id FROM orders JOIN shops ON shops.id = shop;
  CREATE FUNCTION route(statement text) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    plan jsonb;
  BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN coalesce(plan #>> ARRAY['0', 'Plan', 'Live Views', '0', 'Route'], 'no view');
  END $$;
}
setup { DO 'BEGIN PERFORM livemv.enable(''joined''); END'; }
teardown { SET client_min_messages = warning; DROP TABLE orders, shops CASCADE; DROP FUNCTION route; }

session reader
setup { SET livemv.rewrite = force; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step ids { SELECT count(id), route('SELECT count(id) FROM orders') FROM orders; }
step done { COMMIT; }

session writer
step clean { DELETE FROM orders WHERE shop = 99; }
step constrain { ALTER TABLE orders ADD FOREIGN KEY (shop) REFERENCES shops; }

permutation snapshot clean constrain ids done ids
