# Another extension writes to a source from a pre-commit callback that runs after livemv's.
use strict;
use warnings;

use Nodes qw(start_node sql);
use Test::More;

# Callbacks run in reverse order of loading.
start_node('main', <<'CONF');
shared_preload_libraries = 'livemv_test, livemv'
max_prepared_transactions = 1
livemv.worker = off
CONF
my $definition = 'SELECT count(*) AS n, sum(v) AS total FROM t';
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE t AS SELECT 1 AS v;
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS $definition;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS $definition;
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS TABLE at_once;
SQL

my $all = 'TABLE at_once; TABLE logged; TABLE above';
for my $late ('INSERT INTO t VALUES (10), (20)', 'UPDATE t SET v = v + 1', 'TRUNCATE t') {
    for my $early ('SELECT', 'INSERT INTO t VALUES (3)') {
        for my $end ('COMMIT', q{PREPARE TRANSACTION 'p'}) {
            sql("BEGIN; SET LOCAL livemv_test.at_commit = '$late'; $early; $end");
            sql(q{COMMIT PREPARED 'p'}) if $end ne 'COMMIT';
            my $expected = sql("SET livemv.rewrite = off; $definition; $definition; $definition");
            is(sql('SELECT count(*) FILTER (WHERE fresh) FROM livemv.status') . "\n" . sql($all),
                "0\n$expected", "$early; $end; $late: the views are stale, and reads are right");
            sql('SELECT livemv.refresh(view) FROM livemv.live_views() view');
            is(sql("SET livemv.on_stale = error; $all"), $expected, 'a refresh catches up');
        }
    }
}

done_testing();
