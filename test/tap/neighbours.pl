# Rewritten queries beside pg_stat_statements and auto_explain, loaded before livemv and after it.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('node');
$node->init;
$node->append_conf('postgresql.conf', <<'CONF');
livemv.rewrite = force
livemv.worker = off
pg_stat_statements.track_planning = on
auto_explain.log_min_duration = 0
auto_explain.log_analyze = on
auto_explain.log_verbose = on
CONF

my $neighbours = 'pg_stat_statements, auto_explain';
for my $order ([ 'before', "livemv, $neighbours" ], [ 'after', "$neighbours, livemv" ]) {
    my ($name, $libraries) = @{$order};
    $node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
    $node->start;
    $node->safe_psql('postgres', "CREATE DATABASE $name");
    $node->safe_psql($name, <<'SQL');
CREATE EXTENSION livemv;
CREATE EXTENSION pg_stat_statements;
CREATE TABLE orders AS SELECT i % 3 AS shop, 1 AS total FROM generate_series(1, 3000) i;
CREATE TABLE report (shop int, total bigint);
CREATE MATERIALIZED VIEW sums AS SELECT shop, sum(total) FROM orders GROUP BY shop;
ANALYZE orders;
SELECT livemv.enable('sums', maintenance => 'deferred', refresh_every => '1 day');
SELECT pg_stat_statements_reset();
SQL

    my $offset = -s $node->logfile;
    my $query = 'SELECT sum(total) FROM orders';
    is($node->safe_psql($name, $query), 3000, "$name: stored");
    $node->safe_psql($name, 'INSERT INTO orders VALUES (1, 500)');
    is($node->safe_psql($name, $query), 3500, "$name: compensated");
    is($node->safe_psql($name, "BEGIN ISOLATION LEVEL SERIALIZABLE; $query; COMMIT"),
        3500, "$name: sources");

    my $log = slurp_file($node->logfile, $offset);
    for my $route (qw(stored compensated sources)) {
        like($log, qr/Live[ ]View:[ ]sums,[ ]$route/xms, "$name: auto_explain shows $route");
    }
    is( $node->safe_psql(
            $name, "SELECT plans, calls, rows FROM pg_stat_statements WHERE query = '$query'"),
        '3|3|3',
        "$name: each is counted once, under the query as written");

    is($node->safe_psql($name, <<'SQL'), "1|1000\n1|1500\n0", "$name: writes and cursors");
BEGIN;
INSERT INTO report SELECT shop, sum(total) FROM orders GROUP BY shop;
DECLARE c CURSOR FOR SELECT shop, total - 500 FROM report WHERE shop = 1 AND EXISTS (TABLE sums);
FETCH c;
DELETE FROM report WHERE CURRENT OF c RETURNING *;
SELECT count(*) FROM report WHERE shop = 1;
COMMIT;
SQL

    is($node->safe_psql($name, "SET jit_above_cost = 0; $query"), 3500, "$name: under JIT");
    $node->stop;
}

done_testing();
