# A view of distributed tables is kept on their shards, wherever those go. It needs Citus.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql error_of await);
use PostgreSQL::Test::Utils;
use Test::More;

my $coordinator = start_node('coordinator');
plan skip_all => 'Citus is not installed in this server'
  if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'});
my ($east, $west) = map { start_node($_) } qw(east west);
my @nodes = ($coordinator, $east, $west);
my $host = $coordinator->host;
for my $node (@nodes) {
    $node->append_conf('postgresql.conf', <<"CONF");
shared_preload_libraries = 'citus, livemv'
citus.local_hostname = '$host'
citus.node_conninfo = 'sslmode=disable'
citus.enable_statistics_collection = off
citus.shard_count = 6
wal_level = logical
max_wal_senders = 10
max_connections = 100
max_prepared_transactions = 100
shared_buffers = 32MB
log_statement = none
client_min_messages = warning
CONF
    $node->restart;
    $node->safe_psql('postgres', 'CREATE EXTENSION citus');
}

sub address { my ($node) = @_; return "'$host', " . $node->port; }

my $definition = 'SELECT region, day, count(*) AS n, sum(total) AS total, avg(total) AS mean, max(total) AS top'
  . ' FROM orders JOIN shops USING (shop) JOIN tenants USING (tenant) WHERE active GROUP BY 1, 2';
my $query = 'SELECT region, avg(total), count(*) FROM orders JOIN shops USING (shop) JOIN tenants USING (tenant)'
  . ' WHERE active GROUP BY 1 ORDER BY 1';
sql(<<"SQL");
SELECT citus_set_coordinator_host(@{[ address($coordinator) ]}), citus_add_node(@{[ address($east) ]});
SELECT citus_set_node_property(@{[ address($coordinator) ]}, 'shouldhaveshards', true);
CREATE EXTENSION livemv;
CREATE ROLE keeper LOGIN;
CREATE ROLE reader LOGIN;
GRANT CREATE ON SCHEMA public TO keeper;
SET ROLE keeper;
CREATE TABLE shops (shop int PRIMARY KEY, region int);
CREATE TABLE tenants (tenant int PRIMARY KEY, active boolean);
CREATE TABLE orders (tenant int, id bigserial, shop int, day int, total int, PRIMARY KEY (tenant, id));
SELECT create_reference_table('shops'), create_distributed_table('tenants', 'tenant'), create_distributed_table('orders', 'tenant');
INSERT INTO shops SELECT i, i % 2 FROM generate_series(0, 4) i;
INSERT INTO tenants SELECT i, i % 7 <> 0 FROM generate_series(0, 49) i;
INSERT INTO orders (tenant, shop, day, total) SELECT i % 50, i % 5, i % 3, i FROM generate_series(1, 30000) i;
ANALYZE orders;
CREATE MATERIALIZED VIEW daily AS $definition;
SELECT livemv.enable('daily');
GRANT SELECT ON daily TO reader;
SQL

# How many shards answer a query from a view.
sub answered {
    my ($node, $statement, $settings) = @_;
    my $plan = $node->safe_psql('postgres', ($settings // q{}) . "SET citus.explain_all_tasks = on; EXPLAIN $statement");
    return scalar(() = $plan =~ /Live[ ]View:[ ]\w+,[ ](?:stored|compensated)/gxms);
}

sub is_right {
    my ($name, $node) = @_;
    my $plain = sql("SET livemv.rewrite = off; $query; $definition ORDER BY 1, 2");
    return is(($node // $coordinator)->safe_psql('postgres', "$query; TABLE daily ORDER BY 1, 2"), $plain, "$name: answers are right");
}

sub is_fast {
    my ($name) = @_;
    await(q{SELECT livemv.is_fresh('daily')}, "$name: the shards catch up");
    my $shards = sql(q{SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'orders'::regclass});
    is(answered($coordinator, $query, 'SET livemv.rewrite = force;'), $shards, "$name: each shard reads its view");
    is(sql(q{SELECT livemv.verify('daily')}), 0, "$name: they verify");
    return is_right($name);
}

sub leftovers {
    return join q{ }, map {
        $_->safe_psql('postgres', q{SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_|^daily') + count(*) FROM pg_trigger WHERE tgname ~ '^livemv_capture'})
    } @_;
}

is(answered($coordinator, $query), 6, 'the shards have their views when enable returns');
is(answered($east, $query), 6, 'a query through a worker reads them too');
is(answered($coordinator, $query, 'SET livemv.rewrite = off;'), 0, 'livemv.rewrite reaches the shards');
is_right('through a worker', $east);
is(sql(qq{SELECT used, reason FROM livemv.explain_rewrite('$query')}), 't|used on 6 of 6 shards: stored (fresh)', 'explain_rewrite');
my $rewrites = q{SELECT rewrites FROM livemv.status WHERE view = 'daily'::regclass};
my $before = sql($rewrites);
for my $node ($coordinator, $east) {
    is($node->safe_psql('postgres', 'SET ROLE reader; SELECT count(*) FROM daily'), 6, 'a reader needs only the view');
    like(($node->psql('postgres', "SET ROLE reader; $query"))[2], qr/permission[ ]denied/xms, 'and gains no right to its sources');
}
is(sql($rewrites) - $before, 12, 'reads by name are answered by the shards, local ones too');
sql('REVOKE SELECT ON daily FROM reader');
like(($east->psql('postgres', 'SET ROLE reader; TABLE daily'))[2], qr/permission[ ]denied/xms, 'a right is revoked on every node');

sub may_read { my ($columns) = @_; return ($east->psql('postgres', "SET ROLE reader; SELECT $columns FROM daily"))[0] == 0; }
my $open = $coordinator->background_psql('postgres');
$open->query_safe('BEGIN; GRANT SELECT ON daily TO reader');
ok(!may_read('n'), 'a right that is not committed reaches no node');
$open->query_safe('COMMIT');
ok($east->poll_query_until('postgres', q{SELECT has_table_privilege('reader', 'daily', 'SELECT')}), 'until it is');
$open->quit;
$open = $east->background_psql('postgres');
$open->query_safe('BEGIN; TABLE daily');
sql('DO $$ BEGIN REVOKE SELECT ON daily FROM reader; END $$');
ok(!may_read('n'), 'a right is revoked by a function, while the copy is being read');
$open->quit;
sql('GRANT SELECT (day) ON daily TO reader');
ok(may_read('day') && !may_read('n'), 'a right to one column');
sql('ALTER MATERIALIZED VIEW daily RENAME top TO peak');
is($east->safe_psql('postgres', 'SELECT max(peak) FROM daily'), sql('SELECT max(peak) FROM daily'), 'a column is renamed on every node');
sql('ALTER MATERIALIZED VIEW daily RENAME peak TO top');

for my $statement (
    'SELECT count(*) FROM tenants WHERE tenant IN (SELECT tenant FROM orders WHERE total < 20)',
    'SELECT count(*), count(o.id) FROM tenants t LEFT JOIN orders o ON o.tenant = t.tenant AND o.total < 20',
    'SELECT count(DISTINCT o) FROM orders o (a, b) JOIN orders p ON a = p.tenant AND b = p.id WHERE a = 3',
    'BEGIN; MERGE INTO tenants t USING (SELECT tenant FROM orders WHERE total < 20) o ON o.tenant = t.tenant'
    . ' WHEN MATCHED THEN UPDATE SET active = NULL; SELECT count(active) FROM tenants; ROLLBACK',
  )
{
    is(sql("SET livemv.rewrite = $_; $statement"), sql($statement), "the mode $_ changes no answer") for qw(off force);
}

# Each is a new connection's first write, with local and remote shards.
my $rows = join q{}, map { "$_\t1\t1\t$_\n" } (0 .. 49) x 400;
for my $node ($coordinator, $east) {
    $node->safe_psql('postgres', "BEGIN; SELECT FROM orders WHERE tenant = $_; SET LOCAL citus.local_copy_flush_threshold = 1; SET LOCAL citus.remote_copy_flush_threshold = 1;"
        . "COPY orders (tenant, shop, day, total) FROM STDIN;\n$rows\\.\nCOMMIT") for 1 .. 2;
    $node->safe_psql('postgres', 'INSERT INTO orders (tenant, shop, day, total) SELECT i % 50, 2, 2, i FROM generate_series(1, 5000) i');
    $node->safe_psql('postgres', 'INSERT INTO orders (tenant, shop, day, total) SELECT tenant, 3, 0, 1 FROM tenants; UPDATE shops SET region = 1 - region WHERE shop = 1');
}
is(sql("BEGIN; DELETE FROM orders WHERE day = 1; SELECT count(*) FROM daily; ROLLBACK"), 4, 'a transaction sees its own writes');
is_fast('writes');

# Each transaction leaves the sum of a tenant's orders as it was.
my $folder = PostgreSQL::Test::Utils::tempdir;
my $sum = sql('SELECT sum(total) FROM daily');
append_to_file("$folder/load.sql", <<"SQL");
\\set tenant random(0, 49)
\\set total random(1, 1000)
INSERT INTO orders (tenant, shop, day, total) VALUES (:tenant, 0, 0, :total), (:tenant, 1, 2, -:total), (49 - :tenant, 0, 1, 0);
SELECT 1 / (sum(total) = $sum)::int FROM daily;
SQL
my $load = IPC::Run::start([ qw(pgbench -n -c 2 -R 30 -T 6 -f), "$folder/load.sql", $coordinator->connstr('postgres') ], '>', "$folder/out", '2>', "$folder/errors");
sql("SELECT citus_add_node(@{[ address($west) ]})");
sql(q{SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')});
ok($load->finish, 'no write fails and no read is wrong during a rebalance') or diag(slurp_file("$folder/errors"));
is_fast('a rebalance');
is_right('through a new node', $west);

sql(q{SELECT isolate_tenant_to_new_shard('orders', 5, 'CASCADE', shard_transfer_mode => 'block_writes')});
is_fast('a split');
sql("SELECT citus_drain_node(@{[ address($coordinator) ]}, shard_transfer_mode => 'force_logical')");
is_fast('a drain');
sql(q{SELECT alter_distributed_table('orders', shard_count => 4, cascade_to_colocated => true)});
is_right('at once after alter_distributed_table');
is_fast('alter_distributed_table');

sql(q{BEGIN; SELECT count(*) FROM daily; SELECT livemv.suspend('orders'); ALTER TABLE orders ALTER total TYPE bigint; COMMIT; SELECT livemv.resume('orders')});
is_fast('a migration');
$definition =~ s/max[(]/min(/xms;
sql("SELECT livemv.redefine('daily', '$definition')");
is_fast('redefine');
is_right('redefine, through a worker', $west);
sql('BEGIN; DROP MATERIALIZED VIEW daily; ROLLBACK');
is_fast('a drop that is rolled back');

my $pulled = 'CREATE MATERIALIZED VIEW pulled WITH (livemv.rewrite) AS SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM orders';
like(error_of("$pulled; DROP MATERIALIZED VIEW pulled"), qr/cannot[ ]be[ ]kept[ ]on[ ]the[ ]shards:[ ]Citus[ ]fetches/xms, 'a view that cannot be kept says why');

$west->stop;
like(sql(q{SELECT stale_reason FROM livemv.status WHERE view = 'daily'::regclass}), qr/\Anode[ ]/xms, 'status names a node that is down');
like(error_of('DROP MATERIALIZED VIEW daily'), qr/\A[^\n]*WARNING:[ ]+livemv[ ]could[ ]not/xms, 'a drop goes on without it');
is(leftovers($coordinator, $east), '0 0', 'and leaves nothing on the others');
$west->start;
ok($west->poll_query_until('postgres', 'SELECT count(*) = 0 FROM livemv.status'), 'nor on that node, once it is back');

# A table changes its kind under a view.
sql(<<'SQL');
CREATE TABLE events AS SELECT i AS id, i % 3 AS kind FROM generate_series(1, 30000) i;
CREATE MATERIALIZED VIEW kinds WITH (livemv.maintenance = deferred) AS SELECT kind, count(*) FROM events GROUP BY 1;
CREATE SCHEMA acme;
SQL
my $count = 30_000;
for my $change (q{create_distributed_table('events', 'id')}, q{undistribute_table('events')}, q{create_reference_table('events')},
    q{undistribute_table('events')}, q{citus_add_local_table_to_metadata('events')}) {
    is(sql("SELECT FROM $change WHERE random() < 0; INSERT INTO events VALUES (0, 0); SELECT sum(count) FROM kinds"), ++$count, "$change: right at once");
    await(q{SELECT fresh AND maintenance = 'deferred' FROM livemv.status WHERE view = 'kinds'::regclass}, "$change: fresh again");
    is(sql(q{SELECT used FROM livemv.explain_rewrite('SELECT kind, count(*) FROM events GROUP BY 1')}), 't', "$change: used");
}
sql(<<'SQL');
SELECT citus_schema_distribute('acme');
CREATE TABLE acme.events AS TABLE events;
CREATE MATERIALIZED VIEW acme.kinds WITH (livemv.rewrite) AS SELECT kind, count(*) FROM acme.events GROUP BY 1;
SQL
is(answered($coordinator, 'SELECT count(*) FROM acme.events'), 1, 'a tenant schema');
is(sql(q{TRUNCATE acme.events; SELECT livemv.verify('acme.kinds')}), 0, 'a shard that waits to be computed is not wrong');
is(error_of(q{SELECT livemv.disable('kinds'), livemv.disable('acme.kinds')}), q{}, 'disable');
is($_->safe_psql('postgres', 'SELECT count(*) FROM livemv.status'), 0, 'leaves no view') for @nodes;

sql("CREATE MATERIALIZED VIEW daily WITH (livemv.rewrite) AS $definition; DROP TABLE orders CASCADE");
ok($_->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_trigger WHERE tgname ~ '^livemv_capture'}), 'a table that is dropped leaves no trigger') for @nodes;
is(leftovers(@nodes), '0 0 0', 'and nothing else');

done_testing();
