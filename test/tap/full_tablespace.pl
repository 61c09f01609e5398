# A write succeeds, and reads stay right, when the tablespace of its views has no room at all.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql error_of);
use PostgreSQL::Test::Utils;
use Test::More;

# The file system is in a namespace of its own, and is reached through the process that keeps it.
my $mount_point = PostgreSQL::Test::Utils::tempdir_short();
my @mount = (qw(unshare --user --map-root-user --mount sh -c), 'mount -t tmpfs -o size=16m none "$0" && echo $$ && cat');
system(@mount[0 .. $#mount - 1], 'mount -t tmpfs none "$0"', $mount_point) == 0
  or plan skip_all => 'this needs the right to mount a tmpfs in a user namespace';
my ($input, $pid) = (q{}, q{});
my $keeper = IPC::Run::start([@mount, $mount_point], \$input, \$pid);
$keeper->pump until $pid =~ s/\n//xms;
my $disk = "/proc/$pid/root$mount_point";

my $node = start_node('main', "livemv.worker = off\nmax_prepared_transactions = 1");
my $definition = 'SELECT k, count(*) AS n FROM t GROUP BY k';
my @modes = qw(immediate deferred manual);
sql("CREATE EXTENSION livemv; CREATE TABLESPACE small LOCATION '$disk'; CREATE TABLE t (k int)");
sql(<<"SQL") for @modes;
CREATE MATERIALIZED VIEW ${_}_view WITH (livemv.maintenance = $_, livemv.on_stale = compute)
  TABLESPACE small AS $definition
SQL

sql('ALTER MATERIALIZED VIEW livemv.log SET TABLESPACE small');

sub fill_disk { return system("cat /dev/zero >$disk/filler 2>/dev/null"); }

sub reads_are_right {
    my ($name) = @_;
    my $expected = sql("SET livemv.rewrite = off; $definition ORDER BY k");
    is(sql("TABLE ${_}_view ORDER BY k"), $expected, "$name: the $_ view is right") for @modes;
    return is(sql("SET livemv.rewrite = force; $definition ORDER BY k"), $expected, 'so is a rewritten query');
}

sub recovers {
    unlink "$disk/filler";
    sql('SELECT livemv.refresh(view) FROM livemv.live_views() view');
    return is(sql('SELECT bool_and(fresh), sum(livemv.verify(view)) FROM livemv.status'),
        't|0', 'with room, a refresh catches up');
}

my $reason = q{SELECT stale_reason FROM livemv.status WHERE view = 'deferred_view'::regclass};
fill_disk();
is(error_of('INSERT INTO t SELECT generate_series(1, 5000)'), q{}, 'a large write succeeds');
is(sql($reason), 'its log could not be written', 'and leaves a marker');
reads_are_right('marked');
recovers();

# While a snapshot keeps its dead rows, the journal fills up with the smallest entries.
for my $write (
    'INSERT INTO t VALUES (1)',
    q{BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'},
    'TRUNCATE t')
{
    fill_disk();
    my $filling = "TRUNCATE t;\n" x 400;
    my ($commands, $output) = ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 'ready';\n", q{});
    my $reader = IPC::Run::start(['psql', '-XAtq', $node->connstr('postgres')], \$commands, \$output);
    $reader->pump until $output =~ /ready/xms;
    is(error_of("$filling $write; INSERT INTO t VALUES (3)"), q{}, "$write succeeds");
    reads_are_right('revoked');
    $commands = "SELECT count(*) FROM immediate_view;\n";
    $reader->finish;
    is($output, "ready\n0\n", 'an old snapshot sees the truncation');
    recovers();
}
like(slurp_file($node->logfile), qr/could[ ]not[ ]write[ ]the[ ]journal/xms, 'even markers had no room');

$node->stop;
$keeper->finish;
done_testing();
