# Every way in which livemv plans a query, beside an extension whose path hooks need its planner
# hook. That one crashes the server if a plan goes round it.
use strict;
use warnings;

use Nodes qw(start_node sql await);
use Test::More;

my $node = start_node('main', "livemv.rewrite = force\n");
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE FUNCTION plans_seen() RETURNS bigint LANGUAGE c AS 'livemv_test';
SQL

my $query = 'SELECT region, sum(total) FROM orders JOIN shops ON shops.id = shop GROUP BY region';
for my $libraries ('livemv, livemv_test', 'livemv_test, livemv') {
    $node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
    $node->restart;
    sql(<<"SQL");
CREATE TABLE shops (id int PRIMARY KEY, region int);
CREATE TABLE orders (shop int REFERENCES shops, total int);
INSERT INTO shops VALUES (0, 1), (1, 1), (2, 1);
INSERT INTO orders SELECT i % 3, 1 FROM generate_series(1, 3000) i;
ANALYZE orders, shops;
CREATE MATERIALIZED VIEW eager AS $query;
CREATE MATERIALIZED VIEW worked AS $query;
CREATE MATERIALIZED VIEW waiting AS $query;
CREATE MATERIALIZED VIEW ranked AS SELECT shop, rank() OVER (PARTITION BY shop ORDER BY total) FROM orders;
CREATE TABLE kept (region int PRIMARY KEY, sum bigint);
SELECT livemv.enable('eager', maintenance => 'immediate'), livemv.enable('ranked', maintenance => 'immediate'),
  livemv.enable('worked', maintenance => 'deferred'),
  livemv.enable('waiting', maintenance => 'deferred', refresh_every => '1 day'),
  livemv.maintain_table('kept', '$query');
INSERT INTO orders VALUES (1, 500);
SQL
    cmp_ok(sql('SELECT plans_seen()'), '>', 0, "$libraries: the hooks are in place");
    is(sql('SET livemv.on_stale = error; TABLE eager; TABLE kept'), "1|3500\n1|3500", 'folds');
    is(sql(q{TABLE waiting; SELECT livemv.is_fresh('waiting')}), "1|3500\nf", 'a compensated read');
    is(sql("BEGIN; INSERT INTO orders VALUES (2, 1); $query; ROLLBACK"), '1|3501', 'a rewritten query');
    await(q{SELECT livemv.is_fresh('worked')}, 'the worker folds');

    is(sql(q{SELECT 1 FROM livemv.refresh('waiting', '} . $_ . q{'); TABLE waiting}), "1\n1|3500", "a refresh: $_")
      for qw(incremental merge swap);
    is(sql('SELECT sum(livemv.verify(view)) FROM livemv.live_views() AS view'), 0, 'verify');
    is(sql(q{SELECT count(*) > 0 FROM livemv.explain_rewrite('} . $query . q{')}), 't', 'explain_rewrite');
    is(sql(q{SELECT count(*) FROM livemv.advise(ARRAY['SELECT shop, max(total) FROM orders GROUP BY shop']) LIMIT 1}) > 0,
        1, 'the advisor');

    sql('TRUNCATE orders; INSERT INTO orders VALUES (1, 7)');
    await(q{SELECT livemv.is_fresh('worked')}, 'the worker recomputes');
    is(sql('TABLE worked'), '1|7', 'to the right rows');
    sql('DROP TABLE kept; DROP TABLE orders, shops CASCADE');
}

done_testing();
