# When background workers come and go.
use strict;
use warnings;

use Nodes qw(start_node sql);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('primary', <<'CONF', allows_streaming => 1);
allow_in_place_tablespaces = on
max_logical_replication_workers = 0
livemv.rewrite = off
CONF

sub write_to { my ($database) = @_; return $node->safe_psql($database, 'INSERT INTO t VALUES (1)'); }
sub is_fresh { my ($database) = @_; return $node->safe_psql($database, q{SELECT livemv.is_fresh('v')}); }

sub catches_up {
    my ($database, $name, $server) = @_;
    return ok(($server // $node)->poll_query_until($database, q{SELECT livemv.is_fresh('v')}), $name);
}

sub wait_for {
    my ($count, $type, $condition) = @_;
    $node->poll_query_until('postgres',
        "SELECT count(*) = $count FROM pg_stat_activity WHERE backend_type = 'livemv $type' AND "
          . ($condition // 'true'))
      or BAIL_OUT("there are not $count of $type");
    return;
}

sub configure {
    my ($setting, $value) = @_;
    $node->append_conf('postgresql.conf', "$setting = $value");
    $node->reload;
    $node->poll_query_until('postgres', "SHOW $setting", $value);
    return;
}

sql(q{CREATE DATABASE one; CREATE TABLESPACE elsewhere LOCATION ''; CREATE ROLE stranger});
$node->safe_psql('one', <<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t (n int);
CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t;
SELECT livemv.enable('v', maintenance => 'deferred');
SQL

# Woken before a commit has sent its invalidations, a worker could act on the old catalogs and leave.
write_to('one');
catches_up('one', 'a new database gets a worker');
wait_for(0, 'worker');
my $slow = $node->background_psql('one');
$slow->query_safe(q{LOAD 'livemv_test'; BEGIN; SET livemv_test.slow_commit = on; DELETE FROM t});
$slow->query_until(qr/sent/xms, "\\echo sent\nCOMMIT;\n");
$node->poll_query_until('one', q{SELECT count(*) = 0 FROM t});
catches_up('one', 'a slow commit is folded');
is($node->safe_psql('one', q{SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND mode = 'RowExclusiveLock'}),
    0, 'but only once it has ended');
$slow->quit;

# The settings that turn it off.
sql('ALTER DATABASE one SET livemv.worker = off');
write_to('one');
sql('CREATE DATABASE two TEMPLATE one');
catches_up('two', 'a copy of a template has its work done');
is(is_fresh('one'), 'f', 'a database can turn the worker off');
sql('ALTER DATABASE one RESET livemv.worker');
catches_up('one', 'and on again');

configure('livemv.paused', 'on');
wait_for(0, 'worker');
write_to('one');
is($node->safe_psql('one', 'SET livemv.on_stale = serve; TABLE v'), 1, 'nothing folds in a pause');
configure('livemv.paused', 'off');
catches_up('one', 'the worker resumes after a pause');

configure('livemv.worker', 'off');
wait_for(0, 'worker');
write_to($_) for qw(one two);
sql('ALTER DATABASE two SET livemv.worker = on');
catches_up('two', 'a database can turn the worker on');
is(is_fresh('one'), 'f', 'while the server has it off');

# Work that is left over at a start or a promotion.
$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'livemv.worker = on');
$standby->start;
is($standby->safe_psql('one', q{SELECT count(*) FROM pg_stat_activity WHERE backend_type ~ 'livemv'}),
    0, 'a standby runs no worker');
$standby->promote;
catches_up('one', 'until it is promoted', $standby);
$standby->stop;

$node->stop('immediate');
$node->append_conf('postgresql.conf', 'livemv.worker = on');
$node->start;
catches_up('one', 'work is found after a crash');

# Commands that need an empty database, against a worker that would stay for ten minutes.
$node->safe_psql('two', <<'SQL');
CREATE TABLE slow (n int);
CREATE FUNCTION sleepy(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$BEGIN PERFORM pg_sleep(n); RETURN n; END$$;
CREATE MATERIALIZED VIEW sleeping AS SELECT sleepy(n) FROM slow;
SELECT livemv.enable('sleeping', maintenance => 'deferred');
INSERT INTO slow VALUES (600);
SQL
sub sleeper_in { my ($database) = @_; return "datname = '$database' AND wait_event = 'PgSleep'"; }

wait_for(1, 'worker', sleeper_in('two'));
my $find_sleeper = 'SELECT pid FROM pg_stat_activity WHERE ' . sleeper_in('two');
my $sleeper = sql($find_sleeper);
$node->psql('postgres', 'SET ROLE stranger; DROP DATABASE two; CREATE DATABASE mine TEMPLATE two',
    on_error_stop => 0);
is(sql($find_sleeper), $sleeper, 'a command without the rights ends no worker');

for my $case (
    ['two', 'CREATE DATABASE three TEMPLATE two'],
    ['three', 'ALTER DATABASE three RENAME TO four'],
    ['two', 'ALTER DATABASE two SET TABLESPACE elsewhere'],
    ['four', 'DROP DATABASE four'],
    ['two', 'DROP DATABASE two'])
{
    my ($database, $command) = @{$case};
    wait_for(1, 'worker', sleeper_in($database));
    is($node->psql('postgres', $command), 0, $command);
}

# Busy databases take turns at one seat.
sql('CREATE DATABASE busy TEMPLATE one');
configure('livemv.max_workers', 1);
$node->safe_psql('busy', <<'SQL');
CREATE MATERIALIZED VIEW clock AS SELECT now();
SELECT livemv.enable('clock', refresh_every => '100 ms');
SQL
wait_for(1, 'worker', q{datname = 'busy'});
wait_for(1, 'worker');
write_to('one');
catches_up('one', 'a database that always has work gives way');

# No slot: the launcher has the only one.
$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
my $offset = -s $node->logfile;
$node->restart;
$node->wait_for_log(qr/out[ ]of[ ]background[ ]worker[ ]slots/xms, $offset);
write_to('one');
is($node->safe_psql('one', 'SELECT count = (SELECT count(n) FROM t) FROM v'), 't',
    'reads are right with no worker');
$node->stop;
my @complaints = slurp_file($node->logfile, $offset) =~ /out[ ]of[ ]background[ ]worker[ ]slots/gxms;
is(scalar @complaints, 1, 'the want of a slot is logged once');

# As pg_upgrade starts it.
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
my @pg_ctl = ('pg_ctl', '--silent', '-D', $node->data_dir, '-l', $node->logfile);
system_or_bail(@pg_ctl, '-o', '-b', 'start');
is(sql(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type ~ 'livemv'}),
    0, 'binary-upgrade mode runs no worker');
is(is_fresh('one'), 'f', 'and leaves pending changes alone');
system_or_bail(@pg_ctl, 'stop');

done_testing();
