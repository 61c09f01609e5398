# A maintained table comes back maintained from every kind of restore.
use strict;
use warnings;
use MaintainedTables qw(create_tables fails_with);
use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', 'livemv.worker = off');
my $folder = PostgreSQL::Test::Utils::tempdir;
local $ENV{PGPORT} = $node->port;

sql('CREATE DATABASE original');
create_tables($node, 'original', '(1, 16), (2, 14)');

sub is_maintained {
    my ($database, $top, $name) = @_;
    $node->safe_psql($database, 'INSERT INTO orders VALUES (1, 100)');
    is( $node->safe_psql($database, <<'SQL'), "t|$top\n4|0", "$name: follows a write");
SELECT livemv.is_fresh('top'), * FROM top;
SELECT count(*), sum(livemv.verify(view)) FROM livemv.status;
SQL
    fails_with($node, $database, 'INSERT INTO orders VALUES (1, -999)',
        qr/totals_revenue_check/xms, "$name: rejects a write");
    fails_with($node, $database, 'DELETE FROM totals', qr/cannot[ ]change/xms, "$name: is guarded");
    return;
}

sub restore {
    my ($database, @arguments) = @_;
    command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @arguments, "$folder/dump" ],
        "restore $database @arguments");
    return;
}

command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'original' ], 'dump');
sql("CREATE DATABASE $_") for qw(whole jobs apart unloaded);
restore('whole', '--single-transaction');
is($node->safe_psql('whole', 'SELECT bool_and(fresh) FROM livemv.status'), 't', 'all are fresh');
is_maintained('whole', 116, 'one transaction');
restore('whole', '--clean', '--if-exists');
is_maintained('whole', 116, 'clean');
restore('whole', '--clean');
is_maintained('whole', 116, 'clean, and every object must exist');
restore('whole', '--clean', '--single-transaction');
is_maintained('whole', 116, 'clean in one transaction');
restore('jobs', '-j', '3');
is_maintained('jobs', 116, 'parallel');

# A table that was dumped empty expects no rows once its sources have theirs.
sql('CREATE DATABASE sparse; CREATE DATABASE sparse_copy');
$node->safe_psql('sparse', <<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE source AS SELECT 1 AS k;
CREATE TABLE large (k int);
SELECT livemv.maintain_table('large', 'SELECT k FROM source WHERE k > 5');
SQL
$node->safe_psql('sparse_copy', (run_command([ 'pg_dump', 'sparse' ]))[0]);
fails_with($node, 'sparse_copy', q{COPY large FROM PROGRAM 'echo 9'},
    qr/cannot[ ]change/xms, 'no COPY is thrown away after a whole restore');

# A restore of the schema from a whole dump runs the REFRESH, and the rows may still come.
sql('CREATE DATABASE halves');
$node->safe_psql('sparse', 'INSERT INTO source VALUES (7)');
command_ok([ 'pg_dump', '-Fc', '-f', "$folder/sparse", 'sparse' ], 'dump with a row');
command_ok([ 'pg_restore', '--exit-on-error', '-d', 'halves', $_, "$folder/sparse" ], "restore $_")
  for qw(--schema-only --data-only);
is($node->safe_psql('halves', 'TABLE large'), 7, 'schema, then data');

# No REFRESH runs. The first writer brings a table back, and rows loaded later are not doubled.
restore('apart', '--schema-only', '-L', list_without_refresh());
$node->safe_psql('apart', 'INSERT INTO orders VALUES (9, 9)');
is($node->safe_psql('apart', "SELECT livemv.is_fresh('totals'), * FROM totals"),
    't|9|9', 'schema only');
restore('apart', '--data-only', '-t', 'orders', '-t', 'totals');
is($node->safe_psql('apart', 'TABLE totals ORDER BY 1'), "1|16\n2|14\n9|9", 'then data only');

# The table's rows come before its source's, or after, and it is running by then or not.
command_ok([ 'pg_dump', '-s', '-f', "$folder/schema", 'original' ], 'dump the schema');
for my $running (0, 1) {
    for my $triggers ([], ['--disable-triggers']) {
        my $database = "loaded_${running}_" . @{$triggers};
        sql("CREATE DATABASE $database");
        $node->safe_psql($database, slurp_file("$folder/schema"));
        $node->safe_psql($database, q{SELECT livemv.refresh('totals'), livemv.refresh('counts')})
          if $running;
        fails_with($node, $database, 'INSERT INTO totals VALUES (5, 5)',
            qr/cannot[ ]change/xms, "$database: takes no INSERT");
        restore($database, '--data-only', @{$triggers});
        is($node->safe_psql($database, 'TABLE totals ORDER BY 1'), "1|16\n2|14", "$database: rows");
        $node->safe_psql($database, q{REFRESH MATERIALIZED VIEW best; SELECT livemv.refresh('counts')});
        is_maintained($database, 116, $database);
        fails_with($node, $database, q{COPY totals FROM PROGRAM 'true'},
            qr/cannot[ ]change/xms, "$database: takes no second COPY");
    }
}

sub list_without_refresh {
    my ($list) = run_command([ 'pg_restore', '-l', "$folder/dump" ]);
    append_to_file("$folder/list", $list =~ s/^[^\n]*MATERIALIZED[ ]VIEW[ ]DATA[^\n]*//grxms);
    return "$folder/list";
}

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
restore('unloaded', '-j', '3');
is_maintained('unloaded', 116, 'not preloaded');
my $holder = $node->safe_psql('unloaded', <<'SQL');
SELECT objid::regclass FROM pg_depend JOIN pg_class ON objid = oid
WHERE refobjid = 'totals'::regclass AND relkind = 'm'
SQL
is($node->safe_psql('unloaded', "REFRESH MATERIALIZED VIEW $holder; SELECT count(*) FROM $holder"),
    0, 'the side relation that holds the query stays empty');

done_testing();
