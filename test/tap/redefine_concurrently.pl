# redefine_concurrently keeps nobody waiting while it computes, loses no write, and leaves nothing.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql await);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my $folder = PostgreSQL::Test::Utils::tempdir;
local @ENV{qw(PGPORT PGDATABASE)} = ($node->port, 'postgres');
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE orders AS SELECT i AS id, i % 10 AS shop, i AS total, i AS items FROM generate_series(1, 1000) i;
CREATE TABLE shops AS SELECT i AS shop, i AS region FROM generate_series(0, 9) i;
CREATE MATERIALIZED VIEW mv WITH (livemv.maintenance = auto) AS SELECT shop, sum(total) AS total FROM orders GROUP BY 1;
CREATE UNIQUE INDEX ON mv (shop);
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = auto) AS SELECT max(total) FROM mv;
-- A computation waits at its first row for as long as the gate is shut.
CREATE SEQUENCE gate MINVALUE 0 START 0;
CREATE FUNCTION held(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
  PERFORM wait_at_gate() WHERE id = 1;
  RETURN id;
END $$;
CREATE FUNCTION wait_at_gate() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  WHILE pg_sequence_last_value('public.gate') = 0 LOOP PERFORM pg_sleep(0.01); END LOOP;
END $$;
SQL
my $new = 'SELECT max(held(id)) AS last, sum(items * region) AS total, shop FROM orders JOIN shops USING (shop) GROUP BY shop';
my $objects = 'SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_trigger), pg_get_viewdef(\'mv\')';
my $before = sql($objects);

sub start_call {
    sql(q{SELECT setval('gate', 0)});
    my $call = IPC::Run::start([ 'psql', '-Xqc', "CALL livemv.redefine_concurrently('mv', '$new')" ], '2>', "$folder/errors");
    await(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 'the call is computing');
    return $call;
}

sub is_right {
    my ($name) = @_;
    await('SELECT bool_and(fresh) FROM livemv.status', "$name: the views catch up");
    return is(sql('SELECT count(*), sum(livemv.verify(view)) FROM livemv.status'), '2|0', "$name: they are right");
}

my $signal = q{SELECT pg_%s_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
my %ends = (
    cancel => sub { sql(sprintf $signal, 'cancel') },
    termination => sub { sql(sprintf $signal, 'terminate') },
    crash => sub { $node->stop('immediate'); $node->start },
);
for my $end (sort keys %ends) {
    my $call = start_call();
    sql('INSERT INTO orders VALUES (0, 1, 1, 1)');
    $ends{$end}->();
    ok(!$call->finish, "a $end ends the call");
    await(q{SELECT count(*) = 2 FROM livemv.live_views()}, "a $end leaves no other view") if $end ne 'cancel';
    is(sql($objects), $before, "a $end leaves the old objects");
    is_right($end);
}

append_to_file("$folder/load.sql", <<'SQL');
\set id random(2, 1000)
SET lock_timeout = '10s';
UPDATE orders SET items = items + 1, total = total + 1 WHERE id = :id;
UPDATE shops SET region = region + 1 WHERE shop = :id;
SELECT 1 / ((SELECT max(total) FROM mv) = (TABLE above))::int;
SQL
my @load = (qw(pgbench -n -c 3 -M prepared -f), "$folder/load.sql");
my $call = start_call();
command_ok([ @load, '-t', '30' ], 'writers and readers go on meanwhile');
my $load = IPC::Run::start([ @load, qw(-T 2 -R 200) ], '>', "$folder/load", '2>', "$folder/load_errors");
sql(q{SELECT setval('gate', 1)});
ok($call->finish, 'the call ends under load') or diag(slurp_file("$folder/errors"));
ok($load->finish, 'and fails nobody') or diag(slurp_file("$folder/load_errors"));
is_right('the switch');
is(sql('SET livemv.on_stale = serve; TABLE mv ORDER BY shop'), sql("SET livemv.rewrite = off; $new ORDER BY shop"), 'it has the new rows');

$node->stop('immediate');
$node->start;
sql('DELETE FROM orders WHERE id > 990');
is_right('a crash after the switch');
is(sql('CREATE EXTENSION amcheck; SELECT count(bt_index_check(indexrelid, true)) FROM pg_index WHERE indrelid = \'mv\'::regclass'), 3, 'its indexes have its rows');

done_testing();
