# A rewritten query gives what the sources give in the reader's snapshot, also across changes that
# ignore MVCC, and never waits for a view.

setup
{
  CREATE TABLE orders (shop int, total int) PARTITION BY LIST (shop);
  CREATE TABLE orders_1 PARTITION OF orders FOR VALUES IN (1);
  CREATE TABLE orders_2 PARTITION OF orders FOR VALUES IN (2);
  INSERT INTO orders VALUES (1, 10), (2, 20);
  CREATE MATERIALIZED VIEW by_shop AS SELECT shop, sum(total) FROM orders GROUP BY shop;
  CREATE INDEX by_shop_shop ON by_shop (shop);
  CREATE FUNCTION route(statement text) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    plan jsonb;
  BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN coalesce(plan #>> ARRAY['0', 'Plan', 'Live Views', '0', 'Route'], 'no view');
  END $$;
}
setup { DO 'BEGIN PERFORM livemv.enable(''by_shop''); END'; }
teardown
{
  SET client_min_messages = warning;
  DROP TABLE orders, orders_2 CASCADE;
  DROP FUNCTION route;
}

session reader
setup
{
  SET livemv.rewrite = force;
  PREPARE sums AS SELECT sum(total) FROM orders;
}
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step open { BEGIN; DECLARE sums CURSOR FOR SELECT sum(total) FROM orders; }
step fetch { FETCH sums; }
step route { SELECT route('EXECUTE sums'); }
step sums { EXECUTE sums; }
step by_name { SELECT sum(sum) FROM by_shop; }
step truth { SELECT sum(total) FROM orders TABLESAMPLE system (100); }
step add { INSERT INTO orders VALUES (1, 1); }
step done { COMMIT; }
teardown { DEALLOCATE ALL; }

session writer
setup { SET livemv.rewrite = force; }
step begin { BEGIN; }
step other_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT sum(total) FROM orders; }
step insert { INSERT INTO orders VALUES (2, 100); }
step swap { REFRESH MATERIALIZED VIEW by_shop; }
step truncate { TRUNCATE orders_2; }
step detach { ALTER TABLE orders DETACH PARTITION orders_2; }
step reindex { REINDEX INDEX by_shop_shop; }
step drop_index { DROP INDEX by_shop_shop; }
step disable { SELECT livemv.disable('by_shop'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# Old snapshots
permutation route snapshot insert route sums by_name done sums
permutation route snapshot insert swap route sums by_name done route sums
permutation route snapshot truncate route sums by_name truth done sums
permutation route snapshot detach route sums by_name truth done sums

# A cursor on the view holds its lock. One that passed it over does not.
permutation open insert swap fetch done
permutation begin swap open commit insert swap fetch done

# Busy locks, with a plan made before and one made meanwhile
permutation route begin swap route sums by_name commit route
permutation begin reindex route rollback route

# DDL under a cached plan
permutation route begin drop_index route commit route sums
permutation route disable insert route sums

# Write skew is still found.
permutation serializable sums other_serializable insert add commit done
