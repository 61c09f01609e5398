# Runs the examples of the README and the manual, from the Markdown itself.
#
# Each page gets a new database, in which the README's example has run. psql runs its sql blocks in
# order. A text block right after one is what it must print, errors included, where a line "..."
# stands for any lines. Without one, it must raise no error or warning. A first line such as
# "-- On the standby:" chooses another server.
use strict;
use warnings;

use Cwd qw(getcwd);
use File::Basename qw(basename dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my @pages = glob 'docs/*.md';
cmp_ok(scalar @pages, '<=', 13, 'the manual has at most thirteen pages');

local $ENV{PGSERVICEFILE} = getcwd() . '/services';
my $primary = PostgreSQL::Test::Cluster->new('primary');
$primary->init(allows_streaming => 'logical');
$primary->append_conf('postgresql.conf',
    "shared_preload_libraries = 'livemv, pg_stat_statements'\nautovacuum = off\n"
      . 'wal_retrieve_retry_interval = 100ms');
$primary->start;
$primary->backup('empty');

my ($standby, $other) = map { PostgreSQL::Test::Cluster->new($_) } qw(standby other);
$standby->init_from_backup($primary, 'empty', has_streaming => 1);
$other->init_from_backup($primary, 'empty');
$_->start for $standby, $other;
$other->safe_psql('postgres', 'CREATE DATABASE east; CREATE DATABASE west');

for ([primary => $primary, 'operations'], [east => $other, 'east'], [west => $other, 'west']) {
    my ($service, $node, $database) = @{$_};
    append_to_file($ENV{PGSERVICEFILE},
        sprintf "[%s]\nhost=%s\nport=%d\ndbname=%s\n", $service, $node->host, $node->port, $database);
}

# The servers and databases that a block is for, once they have caught up.
sub places {
    my ($sql, $database) = @_;
    my ($place) = $sql =~ /\A--[ ]On[ ](?:the|each)[ ](\w+)/xms;
    return [$primary, $database] if !defined $place;
    return ([$other, 'east'], [$other, 'west']) if $place eq 'shard';
    if ($place eq 'standby') {
        $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
        return [$standby, $database];
    }
    BAIL_OUT("no server is a $place") if $place ne 'subscriber';
    $other->wait_for_subscription_sync;
    return [$other, 'postgres'];
}

# Leaves out what a page need not show: row counts, blank lines, and results of type void.
sub tidy {
    my ($output) = @_;
    $output =~ s/^[ ]\w+[ ]\n-+\n[ ]\n//gxms;
    $output =~ s/^psql:<stdin>:\d+:[ ]//gxms;
    $output =~ s/[ ]+$//gxms;
    return join q{}, map { "$_\n" } grep { length } split /\n/xms, $output;
}

sub pattern {
    my ($shown) = @_;
    my $lines = join '.*', map { quotemeta } split /^[.]{3}\n/xms, tidy($shown), -1;
    return qr/\A$lines\z/xms;
}

sub run_examples {
    my ($page, $database) = @_;
    my $text = slurp_file($page);
    while ($text =~ /^([ ]*)```sql\n(.*?)^\1```\n(?:\n```text\n(.*?)^```\n)?/gxms) {
        my ($sql, $shown) = ($2, $3);
        my $name = "$page, line " . (1 + (substr $text, 0, $-[0]) =~ tr/\n//);
        for my $place (places($sql, $database)) {
            my ($output, $messages) = (q{}, q{});
            IPC::Run::run(
                ['psql', '-Xq', '-P', 'footer=off', '-f', q{-}, $place->[0]->connstr($place->[1])],
                '<', \$sql, '>', \$output, '2>', \$messages);
            like(tidy(defined $shown ? $output . $messages : $messages), pattern($shown // q{}), $name);
        }
    }
    return;
}

$primary->safe_psql('postgres', 'CREATE DATABASE readme');
run_examples('README.md', 'readme');

my %database = map { $_ => basename($_, '.md') =~ tr{-}{_}r } grep { slurp_file($_) =~ /```sql/xms } @pages;
$primary->safe_psql('postgres', "CREATE DATABASE $_ TEMPLATE readme") for values %database;

# Stands in for pg_ivm's catalog, which lists a table and its definition.
$primary->safe_psql('moving', <<'SQL');
CREATE TABLE immv AS SELECT shop, count(*), count(*) AS __ivm_count__ FROM orders GROUP BY shop;
CREATE SCHEMA pgivm;
CREATE TABLE pgivm.pg_ivm_immv AS SELECT 'immv'::regclass AS immvrelid;
CREATE FUNCTION pgivm.get_immv_def(regclass) RETURNS text
  RETURN 'SELECT shop, count(*) FROM orders GROUP BY shop';
SQL

for my $page (sort keys %database) {
    run_examples($page, $database{$page});
    is($primary->safe_psql($database{$page}, 'SELECT sum(livemv.verify(view)) FROM livemv.status'),
        0, "$page leaves every view equal to its definition");
}

is( $primary->safe_psql('moving', 'SELECT view, maintenance FROM livemv.status ORDER BY view::text'),
    "by_shop|deferred\ndaily|auto\nimmv|immediate",
    'both moves end in a live view');
is( $primary->safe_psql('maintenance',
        'SELECT aggregate FROM livemv.declared_aggregates WHERE in_force'),
    'public.squares(integer)',
    'the declaration is in force');

# The alerts are silent until a fold fails.
my ($alerts) = slurp_file('docs/operations.md') =~ /^\#\#[ ]Alerts$ .*? ```sql\n(.*?)```/xms;
$primary->safe_psql('reference', <<'SQL');
CREATE ROLE watcher IN ROLE pg_monitor, pg_read_all_data;
CREATE MATERIALIZED VIEW shares WITH (livemv.maintenance = immediate) AS SELECT 1 / total FROM orders;
SQL
is($primary->safe_psql('reference', "SET ROLE watcher; $alerts"), q{}, 'no alert');
$primary->safe_psql('reference', 'INSERT INTO orders (id, total) VALUES (-1, 0)');
like(
    $primary->safe_psql('reference', "SET ROLE watcher; $alerts"),
    qr/\Ashares[|].*division[ ]by[ ]zero/xms,
    'an alert for a fold that failed');

my $reference = slurp_file('docs/reference.md');
my @names = split /\n/xms, $primary->safe_psql('readme', <<'SQL');
SELECT name FROM pg_settings WHERE name LIKE 'livemv.%'
UNION SELECT attname FROM pg_attribute WHERE attrelid IN ('livemv.status'::regclass, 'livemv.progress'::regclass)
UNION SELECT 'livemv.' || viewname FROM pg_views WHERE schemaname = 'livemv'
SQL
is(join(q{ }, grep { index($reference, "`$_`") < 0 } @names),
    q{}, 'the reference has every setting, view and column');

sub is_there {
    my ($file, $anchor) = @_;
    return -e $file if !defined $anchor;
    return grep { $anchor eq lc($_) =~ s/[^\w -]//grxms =~ tr/ /-/r }
      slurp_file($file) =~ /^\#+[ ]([^\n]+)/gxms;
}

for my $page ('README.md', @pages) {
    my @broken = grep {
        my ($file, $anchor) = split /\#/xms;
        !is_there(length $file ? dirname($page) . "/$file" : $page, $anchor)
    } slurp_file($page) =~ /\]\(([^):]+)\)/gxms;
    is("@broken", q{}, "the links of $page lead somewhere");
}

done_testing();
