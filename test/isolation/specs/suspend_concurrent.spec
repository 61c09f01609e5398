# suspend and resume among writers, and readers with old snapshots.

setup
{
  SET client_min_messages = error;
  CREATE TABLE orders AS SELECT 1 AS shop, 1 AS total;
  CREATE TABLE shops AS SELECT 1 AS shop;
  CREATE MATERIALIZED VIEW joined WITH (livemv.maintenance = immediate) AS
    SELECT shop, total FROM orders JOIN shops USING (shop);
  CREATE MATERIALIZED VIEW summed WITH (livemv.maintenance = immediate) AS
    SELECT sum(total) FROM joined;
}

teardown { DROP TABLE orders, shops CASCADE; }

session owner
step begin    { BEGIN; }
step suspend  { SELECT FROM livemv.suspend('orders'); }
step retype   { ALTER TABLE orders ALTER total TYPE bigint; }
step resume   { SELECT FROM livemv.resume('orders'); }
step commit   { COMMIT; }
step rollback { ROLLBACK; }
step check
{
  SELECT sum, pg_typeof(sum), livemv.is_fresh('summed'),
         livemv.verify('joined') + livemv.verify('summed') AS wrong
  FROM summed;
}

session writer
step start         { BEGIN; }
step write         { INSERT INTO orders VALUES (1, 10); }
step write_shop    { INSERT INTO shops VALUES (1); }
step peek          { TABLE summed; }
step suspend_shops { SELECT FROM livemv.suspend('shops'); }
step resume_shops  { SELECT FROM livemv.resume('shops'); }
step finish        { COMMIT; }

session reader
setup         { SET livemv.rewrite = force; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS one; }
step read
{
  SELECT sum AS by_name, livemv.is_fresh('summed'),
         (SELECT sum(total) FROM orders JOIN shops USING (shop)) AS from_sources
  FROM summed;
}
step done     { COMMIT; }

# Writers that are under way are waited out, and may read the views meanwhile.
permutation start write suspend peek finish read resume check
permutation suspend start write resume peek finish check

# So are those of the view's other sources, which suspend leaves alone.
permutation start write_shop suspend finish read resume check
permutation start write_shop suspend retype resume finish check

# A writer that waited is captured, unless the suspension stands. It commits in a step of its own:
# woken by one lock's release, it could otherwise find the next still held, and leave the fold.
permutation suspend retype begin resume start write commit finish check
permutation begin suspend start write rollback finish check
permutation suspend begin resume start write rollback finish read resume check

# A snapshot from before or during the suspension keeps its own answer.
permutation snapshot suspend write read done resume
permutation snapshot suspend write resume read done
permutation suspend write snapshot write resume read done read

# Two sources of one view.
permutation begin suspend suspend_shops commit resume read resume_shops check
permutation suspend suspend_shops begin resume resume_shops commit check
