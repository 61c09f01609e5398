# Changes to the candidate set are transactional, serialized, and seen by other connections'
# cached plans. Planning never waits for one.

setup
{
  CREATE TABLE orders (shop int, total int);
  INSERT INTO orders VALUES (1, 10), (2, 20);
  CREATE MATERIALIZED VIEW by_shop AS SELECT shop, sum(total) FROM orders GROUP BY shop;
  CREATE MATERIALIZED VIEW later AS SELECT shop, max(total) FROM orders GROUP BY shop;
  CREATE FUNCTION route(statement text) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    plan jsonb;
  BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN coalesce(plan #>> ARRAY['0', 'Plan', 'Live Views', '0', 'Route'], 'no view');
  END $$;
  CREATE FUNCTION planned() RETURNS int LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RAISE NOTICE 'planned'; RETURN 1; END $$;
}
setup { DO 'BEGIN PERFORM livemv.enable(''by_shop'', maintenance => ''manual''); END'; }
teardown { SET client_min_messages = warning; DROP TABLE orders CASCADE; DROP FUNCTION route, planned; }

session reader
setup
{
  SET livemv.rewrite = force;
  PREPARE sums AS SELECT shop, sum(total) FROM orders GROUP BY shop;
  PREPARE maxima AS SELECT shop, max(total) FROM orders GROUP BY shop;
  PREPARE watched AS SELECT FROM orders, by_shop LIMIT planned() - 1;
}
step begin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step sums { SELECT route('EXECUTE sums'); }
step maxima { SELECT route('EXECUTE maxima'); }
step watched { EXECUTE watched; }
step list { SELECT view, readiness FROM livemv.candidates(); }
step done { COMMIT; }
teardown { DEALLOCATE ALL; }

session first
step begin { BEGIN; }
step invalidate { SELECT livemv.invalidate_candidate('by_shop'); }
step enable { SELECT livemv.enable('later', maintenance => 'manual'); }
step swap { REFRESH MATERIALIZED VIEW by_shop; }
step lock_set { LOCK livemv.withdrawn_views; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step invalidate_too { SELECT livemv.invalidate_candidate('by_shop'); }
step readmit { SELECT livemv.refresh_candidate('by_shop'); }
step update { SELECT livemv.update_candidates(); }

permutation sums begin invalidate sums list commit sums list readmit sums
permutation begin invalidate invalidate_too commit sums update sums
permutation begin invalidate invalidate_too rollback sums
permutation begin invalidate update commit sums
permutation maxima begin enable maxima commit maxima list
permutation begin_rr sums invalidate sums done
permutation watched update readmit watched
permutation begin swap list commit list
permutation invalidate readmit begin lock_set sums rollback list
