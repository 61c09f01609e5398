# Without shared_preload_libraries, stored rows stay right. Each statement has a new connection,
# which has not loaded the library.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;

sub run { return $node->safe_psql('postgres', shift) }

sub holds {
    my ($command, $total) = @_;
    run($command);
    is(run("SELECT total, livemv.is_fresh('above') FROM above"), "$total|t", $command);
    return;
}

run(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t (k int, v int) PARTITION BY LIST (k);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t2 AS SELECT 2 AS k, 20 AS v;
CREATE TABLE factors AS SELECT 1 AS factor;
CREATE MATERIALIZED VIEW plain AS TABLE factors;
CREATE MATERIALIZED VIEW m AS SELECT k, sum(v * factor) FROM t, plain GROUP BY k;
CREATE MATERIALIZED VIEW above AS SELECT sum(sum) AS total FROM m;
SQL
my (undef, undef, $warnings) =
  $node->psql('postgres', "SELECT livemv.enable('m'), livemv.enable('above')");
like($warnings, qr/not[ ]in[ ]shared_preload_libraries/x, 'enable warns');

holds('INSERT INTO t VALUES (1, 1)', 1);
holds('ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2)', 21);
holds('UPDATE t2 SET v = 30', 31);
holds('UPDATE factors SET factor = 2', 31);
holds('REFRESH MATERIALIZED VIEW plain', 62);
holds('ALTER TABLE t DETACH PARTITION t2 CONCURRENTLY', 2);

run("SELECT livemv.enable('m', maintenance => 'deferred', on_stale => 'serve')");
holds('INSERT INTO t VALUES (1, 4)', 2);
holds('REFRESH MATERIALIZED VIEW m', 10);
is(run("SELECT fresh, pending, folds IS NULL FROM livemv.status WHERE view = 'm'::regclass"),
    't|0|t', "the server's own REFRESH leaves nothing pending");

run('REFRESH MATERIALIZED VIEW m WITH NO DATA');
run('CREATE TABLE t3 PARTITION OF t DEFAULT');
holds('REFRESH MATERIALIZED VIEW m', 10);
run("SELECT livemv.enable('m', maintenance => 'immediate')");
holds('INSERT INTO t VALUES (3, 5)', 20);

run('DROP MATERIALIZED VIEW m CASCADE');
is( run(<<'SQL'), 0, 'nothing is left');
SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_')
     + (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_')
SQL

# A crash empties an unlogged source, which only shared memory can tell.
run(<<'SQL');
CREATE UNLOGGED TABLE scratch AS SELECT 1 AS v;
CREATE MATERIALIZED VIEW kept AS SELECT count(*) FROM scratch;
SELECT livemv.enable('kept', maintenance => 'manual');
SQL
my $state = "SELECT livemv.verify('kept'), livemv.is_fresh('kept')";
is(run($state), '0|f', 'a view of an unlogged table is never fresh');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'livemv'");
$node->restart;
for my $crash (1, 2) {
    run('TRUNCATE scratch; INSERT INTO scratch VALUES (1); REFRESH MATERIALIZED VIEW kept');
    is(run($state), '0|t', 'once preloaded it is');
    $node->stop('immediate');
    $node->start;
    is(run($state), '2|f', "until crash $crash");
}

done_testing();
