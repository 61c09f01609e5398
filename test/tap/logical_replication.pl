# A subscriber keeps views on replicated tables, and a publisher's views disturb no subscriber.
use strict;
use warnings;

use Nodes qw(start_node);
use Test::More;

sub start {
    my ($name) = @_;
    my $node = start_node($name, <<'CONF', allows_streaming => 'logical');
livemv.worker = off
logical_decoding_work_mem = 64kB
max_prepared_transactions = 2
wal_retrieve_retry_interval = 100ms
CONF
    $node->safe_psql('postgres', 'CREATE ROLE analyst; CREATE ROLE clerk');
    return $node;
}

my $publisher  = start('publisher');
my $subscriber = start('subscriber');

my $tables = <<'SQL';
CREATE TABLE shops (shop int PRIMARY KEY, region int);
CREATE TABLE orders (id int PRIMARY KEY, shop int, total int) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF orders FOR VALUES FROM (0) TO (100);
CREATE TABLE late PARTITION OF orders DEFAULT;
SQL
my $regions = 'SELECT region, count(*), avg(total) FROM orders JOIN shops USING (shop) GROUP BY 1';
my $views   = <<"SQL";
CREATE EXTENSION livemv;
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS $regions;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS $regions;
CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual, livemv.on_stale = compute)
  AS $regions;
CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int, INITCOND = 0);
SELECT livemv.declare_aggregate('total(int)', merge => 'int4pl', negate => 'int4um');
SELECT livemv.trust('analyst', 'orders');
SQL

$publisher->safe_psql('postgres', <<"SQL");
$tables
$views
INSERT INTO shops SELECT i, i % 3 FROM generate_series(0, 9) i;
INSERT INTO orders SELECT i, i % 10, i FROM generate_series(1, 500) i;
CREATE PUBLICATION everything FOR ALL TABLES;
SQL
my $connection = $publisher->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres', <<"SQL");
$tables
$views
CREATE SUBSCRIPTION viewer CONNECTION '$connection' PUBLICATION everything
  WITH (streaming = on, two_phase = on, disable_on_error = on);
SQL

# A subscription that meets an error disables itself, so that these waits end.
sub await {
    my ($database, $subscription, $condition) = @_;
    my $enabled = "(SELECT subenabled FROM pg_subscription WHERE subname = '$subscription')";
    $subscriber->poll_query_until($database, "SELECT ($condition) OR NOT $enabled")
      or BAIL_OUT("$subscription hangs");
    $subscriber->safe_psql($database, "SELECT $enabled") eq 't' or BAIL_OUT("$subscription failed");
    return;
}

sub follows {
    my ($change, $name) = @_;
    $publisher->safe_psql('postgres', $change);
    $publisher->wait_for_catchup('viewer');
    my $answer = $publisher->safe_psql('postgres', "SET livemv.rewrite = off; $regions ORDER BY 1");
    my $found  = $subscriber->safe_psql('postgres', <<'SQL');
TABLE logged ORDER BY 1;
TABLE marked ORDER BY 1;
SET livemv.on_stale = error;
TABLE at_once ORDER BY 1;
SQL
    is($found, "$answer\n$answer\n$answer", $name);
    return;
}

await('postgres', 'viewer', q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
await('postgres', 'viewer', q{SELECT subtwophasestate = 'e' FROM pg_subscription});
is($subscriber->safe_psql('postgres', 'SELECT sum(count) FROM at_once'), 500, 'the initial copy');
follows('INSERT INTO orders VALUES (501, 1, 7)', 'an insert');
follows('UPDATE shops SET region = 5 WHERE shop < 2; DELETE FROM orders WHERE shop = 4',
    'an update and a delete');
follows('UPDATE orders SET id = id + 1000, total = 0 WHERE id < 10', 'rows that change partition');
follows(<<'SQL', 'a streamed transaction, partly rolled back');
BEGIN;
INSERT INTO orders SELECT i, i % 10, i FROM generate_series(2001, 4000) i;
SAVEPOINT s;
DELETE FROM orders;
ROLLBACK TO s;
COMMIT;
SQL
follows(<<'SQL', 'two-phase commit');
BEGIN; INSERT INTO orders VALUES (502, 20, 7); PREPARE TRANSACTION 'p';
INSERT INTO shops VALUES (20, 20);
COMMIT PREPARED 'p';
INSERT INTO orders VALUES (503, 20, 9);
SQL
follows('TRUNCATE late', 'TRUNCATE');

# livemv's own tables are each server's own, even where the subscriber has none.
$subscriber->safe_psql('postgres', 'CREATE DATABASE bare');
$subscriber->safe_psql('bare', $tables);
$publisher->safe_psql('postgres', 'CREATE PUBLICATION growing FOR TABLE shops');
$subscriber->safe_psql('bare', <<"SQL");
CREATE SUBSCRIPTION bare CONNECTION '$connection' PUBLICATION growing WITH (disable_on_error = on);
ALTER SUBSCRIPTION bare SET PUBLICATION everything WITH (refresh = false);
SQL
$subscriber->safe_psql('postgres', q{SELECT livemv.trust('clerk', 'shops')});
$publisher->safe_psql('postgres', <<'SQL');
SELECT livemv.trust('clerk', 'shops'), livemv.untrust('analyst', 'orders');
SELECT livemv.invalidate_candidate('logged'), livemv.refresh_candidate('logged');
SELECT livemv.declare_aggregate('total(int)', merge => 'int4pl');
SELECT livemv.undeclare_aggregate('total(int)');
REFRESH MATERIALIZED VIEW at_once;
INSERT INTO shops VALUES (30, 30);
SQL
await($_->[0], $_->[1], 'SELECT count(*) = 1 FROM shops WHERE shop = 30')
  for ['postgres', 'viewer'], ['bare', 'bare'];
is($subscriber->safe_psql('postgres', <<'SQL'), "analyst\nclerk\nt", 'configuration stays local');
SELECT role_name FROM livemv.trusted_roles ORDER BY 1;
SELECT in_force FROM livemv.declared_aggregates;
SQL

done_testing();
