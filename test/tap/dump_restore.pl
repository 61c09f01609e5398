# Live views come back from every kind of dump, and from a template.
use strict;
use warnings;
use Nodes qw(start_original sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = start_original(<<'SQL');
SET ROLE keeper;
SET timezone = 'Asia/Tokyo';
CREATE TABLE shop.orders (k int, total numeric, placed timestamptz, note text COLLATE "C");
INSERT INTO shop.orders SELECT i % 3, i, '2024-01-01 23:00 UTC', i FROM generate_series(1, 30) i;
CREATE MATERIALIZED VIEW shop.daily WITH (livemv.on_stale = error) AS
  SELECT k, placed::date AS day, avg(total), max(note) FROM shop.orders GROUP BY 1, 2;
CREATE MATERIALIZED VIEW shop.best WITH (livemv.rewrite = off) AS SELECT max(avg) FROM shop.daily;
CREATE MATERIALIZED VIEW shop.lazy WITH (livemv.maintenance = deferred, livemv.refresh_every = '1h')
  AS SELECT note FROM shop.orders;
INSERT INTO shop.orders VALUES (7, 7);
SQL

my $options = <<'SQL';
SELECT view, maintenance, rewrite, on_stale, refresh_every FROM livemv.status ORDER BY view::text
SQL
my $expected = $node->safe_psql('original', $options);
my $write = "INSERT INTO shop.orders VALUES (1, 1000, '2024-01-01 22:00 UTC', 'new')";
my $leftovers = <<'SQL';
SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_')
     + (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_')
SQL

sub follows_writes {
    my ($database, $name) = @_;
    is($node->safe_psql($database, $options), $expected, "$name: options");
    $node->safe_psql($database, $write);
    is( $node->safe_psql($database, <<'SQL'), "t|t|0\n2024-01-02", "$name: follows a write");
SELECT livemv.is_fresh('shop.daily'), livemv.is_fresh('shop.best'), sum(livemv.verify(view))
FROM livemv.status;
SELECT max(day) FROM shop.daily;
SQL
    return;
}

sub restore {
    my ($database, @arguments) = @_;
    sql("CREATE DATABASE $database");
    command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @arguments, "$folder/custom" ],
        "restore $database");
    return;
}

sub run_script {
    my ($database, $file) = @_;
    command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-d', $database, '-f', "$folder/$file" ],
        "run $file in $database");
    return;
}

command_ok([ 'pg_dump', '-f', "$folder/plain", 'original' ], 'plain dump');
command_ok([ 'pg_dump', '-Fc', '-f', "$folder/custom", 'original' ], 'custom dump');
command_ok([ 'pg_dump', '-n', 'shop', '-f', "$folder/schema", 'original' ], 'dump of one schema');

sql('CREATE DATABASE plain');
run_script('plain', 'plain');
follows_writes('plain', 'plain');

restore('custom', '--single-transaction');
follows_writes('custom', 'one transaction');
command_ok([ 'pg_restore', '--exit-on-error', '--clean', '-d', 'custom', "$folder/custom" ],
    'restore over live views');
follows_writes('custom', 'clean');

restore('jobs', '-j', '3');
follows_writes('jobs', 'parallel');
$node->safe_psql('jobs', 'DROP MATERIALIZED VIEW shop.daily, shop.lazy CASCADE');
is($node->safe_psql('jobs', $leftovers), 0, 'restored views leave nothing behind');

command_ok([ 'pg_dump', '--schema-only', '-f', "$folder/empty", 'original' ], 'dump without data');
sql('CREATE DATABASE bare');
run_script('bare', 'empty');
$node->safe_psql('bare', $write);
is($node->safe_psql('bare', 'SELECT DISTINCT fresh, stale_reason FROM livemv.status'),
    'f|it is not populated', 'schema only: writes succeed, and the views are stale');
$node->safe_psql('bare', "REFRESH MATERIALIZED VIEW shop.$_") for qw(daily best lazy);
follows_writes('bare', 'schema only');

# One table brings its triggers, and no view.
command_ok([ 'pg_dump', '-t', 'shop.orders', '-f', "$folder/table", 'original' ], 'dump a table');
sql('CREATE DATABASE single');
$node->safe_psql('single', 'CREATE EXTENSION livemv; CREATE SCHEMA shop');
run_script('single', 'table');
is($node->safe_psql('single', "$write; $leftovers"), 2, 'one table: writes succeed');
$node->safe_psql('single', 'DROP TRIGGER livemv_capture ON shop.orders');
is($node->safe_psql('single', $leftovers), 1, 'one table: its triggers can be dropped');

# Loading data with the triggers off leaves them ordinary, which must not last.
command_ok(
    [ 'pg_dump', '-a', '--disable-triggers', '-t', 'shop.orders', '-f', "$folder/data", 'original' ],
    'dump data');
run_script('bare', 'data');
$node->safe_psql('bare', "SELECT livemv.refresh('shop.lazy')");
follows_writes('bare', 'data only');

# One schema brings no side relations, and here the same ids as the views beside it.
$node->safe_psql('plain', 'ALTER SCHEMA shop RENAME TO old');
run_script('plain', 'schema');
$node->safe_psql('plain', "$write; INSERT INTO old.orders VALUES (9, 9)");
is($node->safe_psql('plain', 'SELECT count(*), sum(livemv.verify(view)) FROM livemv.status'),
    '6|0', 'beside the original: all are right');
$node->safe_psql('plain', 'DROP SCHEMA old CASCADE');
follows_writes('plain', 'beside the original');
$node->safe_psql('plain', 'DROP EXTENSION livemv CASCADE');
is($node->safe_psql('plain', $leftovers), 0, 'the extension takes restored objects along');

# A partition gets its triggers as it is attached, and its dump then creates them again.
$node->safe_psql('single', <<'SQL');
CREATE TABLE whole (k int) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF whole DEFAULT;
INSERT INTO whole VALUES (1);
CREATE MATERIALIZED VIEW counted WITH (livemv.on_stale = error) AS SELECT count(*) FROM whole;
SQL
command_ok([ 'pg_dump', '--clean', '-t', 'part', '-f', "$folder/part", 'single' ], 'dump a partition');
run_script('single', 'part');
is($node->safe_psql('single', 'INSERT INTO whole VALUES (2); TABLE counted'), 2, 'one partition');

sql('CREATE DATABASE cloned TEMPLATE original');
follows_writes('cloned', 'template');

done_testing();
