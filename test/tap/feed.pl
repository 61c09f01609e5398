# The manual's consumer follows a view beside writers, through crashes and a promotion.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql error_of await);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $primary = start_node('primary', q{}, allows_streaming => 1);
my $folder = PostgreSQL::Test::Utils::tempdir;
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE orders (shop int, total int, until timestamptz DEFAULT 'infinity');
INSERT INTO orders SELECT i % 20, i FROM generate_series(1, 200) i;
CREATE MATERIALIZED VIEW daily WITH (livemv.keep_changes = '1h') AS
  SELECT shop, count(*), max(total) FROM orders WHERE until > now() GROUP BY shop;
SQL
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my ($consumer) = slurp_file('docs/applications.md') =~ /^```python\n(.*?)^```/xms;
append_to_file("$folder/write.sql", <<'SQL');
\set shop random(0, 19)
BEGIN;
INSERT INTO orders VALUES (:shop, random() * 1000);
\sleep 2 ms
DELETE FROM orders WHERE ctid = (SELECT ctid FROM orders WHERE shop = 19 - :shop LIMIT 1 FOR UPDATE SKIP LOCKED);
COMMIT;
SQL

sub start_consumer {
    my ($node) = @_;
    local @ENV{qw(PGPORT PGDATABASE)} = ($node->port, 'postgres');
    return IPC::Run::start([ $ENV{PYTHON}, '-c', $consumer, "$folder/copy" ], '2>', "$folder/errors");
}

sub write_beside {
    my ($node) = @_;
    return command_ok([ qw(pgbench -n -c 4 -t 40 -f), "$folder/write.sql", $node->connstr('postgres') ], 'writers');
}

sub copy_follows {
    my ($node, $name) = @_;
    my $read = 'import sqlite3, sys; print(*sorted(data for data, copies in sqlite3.connect(sys.argv[1])'
      . '.execute("SELECT * FROM daily") if copies == 1 or sys.exit()))';
    my ($copy, $wanted);
    for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
        $wanted = $node->safe_psql('postgres', q{SELECT string_agg(to_json(d)::text, ' ' ORDER BY to_json(d)::text COLLATE "C") FROM daily d});
        ($copy) = run_command([ $ENV{PYTHON}, '-c', $read, "$folder/copy" ]);
        last if $copy eq $wanted;
        sleep 0.1;
    }
    return is($copy, $wanted, $name);
}

# The consumer would read all the rows again after a refusal. This shows that it had none.
my $first = sql(q{SELECT livemv.feed_position('daily')});
my $changes = "SELECT sum(weight * (data).count) FROM livemv.feed(NULL::daily, $first)";
my $growth = 'SELECT sum(count) - 200 FROM daily';

my $running = start_consumer($primary);
for my $mode (qw(immediate deferred auto)) {
    sql("SELECT livemv.enable('daily', '$mode')");
    write_beside($primary);
    copy_follows($primary, $mode);
}
sql(q{INSERT INTO orders VALUES (99, 1, now() + interval '0.5 s'); SELECT pg_sleep(0.5)});
copy_follows($primary, 'a tick');

write_beside($primary);
$primary->stop('immediate');
$running->kill_kill;
$primary->start;
$running = start_consumer($primary);
sql('INSERT INTO orders VALUES (7, 7)');
copy_follows($primary, 'a crash');
$running->kill_kill;

$primary->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $changes), sql($growth), 'a standby serves the feed');
$standby->promote;
sql(q{INSERT INTO orders VALUES (8, 8); SELECT livemv.refresh('daily')});
my $lost = sql(q{SELECT livemv.feed_position('daily')});
$running = start_consumer($standby);
write_beside($standby);
copy_follows($standby, 'a promotion');
$running->kill_kill;
is($standby->safe_psql('postgres', $changes), $standby->safe_psql('postgres', $growth), 'the first position still works');
like(($standby->psql('postgres', "SELECT livemv.feed(NULL::daily, $lost)"))[2], qr/are[ ]not[ ]kept/xms, 'one from another history does not');

sql('CREATE DATABASE restored');
$primary->safe_psql('restored', (run_command([ 'pg_dump', $primary->connstr('postgres') ]))[0]);
like(($primary->psql('restored', "SELECT livemv.feed(NULL::daily, $lost)"))[2], qr/are[ ]not[ ]kept/xms, 'nor does one from before a restore');
is($primary->safe_psql('restored', 'SELECT count(*) FROM livemv.feed(NULL::daily)'), sql('SELECT count(*) FROM daily'), 'after which the feed starts again');

sql(q{ALTER MATERIALIZED VIEW daily SET (livemv.keep_changes = '1ms')});
my $feed = sql(q{SELECT oid::regclass FROM pg_class WHERE relname LIKE 'livemv%feed'});
await("SELECT pg_stat_get_tuples_inserted(oid) - pg_stat_get_tuples_deleted(oid) <= 1 FROM pg_class WHERE oid = '$feed'::regclass", 'old changes are deleted');
like(error_of($changes), qr/are[ ]not[ ]kept/xms, 'and their positions expire');

done_testing();
