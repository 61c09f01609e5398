# Views over foreign tables: substituted only under max_staleness, or while a tracked version holds.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $remote = PostgreSQL::Test::Cluster->new('remote');
$remote->init;
$remote->start;
$remote->safe_psql('postgres', <<'SQL');
CREATE TABLE sales AS SELECT i % 2 AS shop, 1 AS total FROM generate_series(1, 100) i;
CREATE TABLE version AS SELECT 1 AS number;
SQL

my $node = PostgreSQL::Test::Cluster->new('local');
$node->init;
$node->append_conf('postgresql.conf',
    "shared_preload_libraries = 'livemv'\nlivemv.rewrite = force\nlivemv.worker = off");
$node->start;

my $database = 'postgres';
sub sql { my ($sql) = @_; return $node->safe_psql($database, $sql); }

sub sell {
    $remote->safe_psql('postgres',
        'INSERT INTO sales VALUES (1, 10); UPDATE version SET number = number + 1');
    return;
}

sub reads {
    my ($query, $answer, $route, $name) = @_;
    my ($taken) = sql("EXPLAIN $query") =~ /Live[ ]View:[ ]\w+,[ ](\w+)/xms;
    is(sql($query) . q{ } . ($taken // 'sources'), "$answer $route", $name);
    return;
}

my ($host, $port) = ($remote->host, $remote->port);
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE EXTENSION postgres_fdw;
CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw
  OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER remote;
IMPORT FOREIGN SCHEMA public FROM SERVER remote INTO public;
CREATE FUNCTION sales_version() RETURNS int LANGUAGE sql AS 'SELECT number FROM version';
CREATE MATERIALIZED VIEW sums AS SELECT shop, sum(total) FROM sales GROUP BY shop;
SELECT livemv.enable('sums', maintenance => 'manual', on_stale => 'compute');
SQL

my $sum = 'SELECT sum(total) FROM sales';
reads($sum, 100, 'sources', 'untracked');

sql(q{SELECT livemv.track_source('sales', 'sales_version'); REFRESH MATERIALIZED VIEW sums});
reads($sum, 100, 'stored', 'tracked');
sell();
reads($sum, 110, 'sources', 'a new version');
reads('SELECT sum(sum) FROM sums', 110, 'sources', 'a new version, by name');
sql(q{SELECT livemv.refresh('sums')});
reads($sum, 110, 'stored', 'refreshed');

$remote->safe_psql('postgres', 'ALTER TABLE version RENAME TO hidden');
reads($sum, 110, 'sources', 'an error in the function means stale');
$remote->safe_psql('postgres', 'ALTER TABLE hidden RENAME TO version');

is(sql('BEGIN; INSERT INTO sales (total) VALUES (1); SELECT sum(sum) FROM sums; ROLLBACK'),
    111, 'a transaction sees its own write, which moved no version');
sql(q{ALTER FOREIGN TABLE sales OPTIONS (ADD fetch_size '7')});
reads($sum, 110, 'sources', 'other options may mean other rows');
sql(q{SELECT livemv.refresh('sums')});

sql('CREATE ROLE reader; GRANT SELECT ON sums TO reader');
reads('SELECT sum(sum) FROM sums', 110, 'stored', 'the function works again');
like(sql('SET ROLE reader; EXPLAIN TABLE sums'),
    qr/sums,[ ]stored/xms, 'a reader needs no user mapping for the version');
sell();
is(sql('SET ROLE reader; SELECT sum(sum) FROM sums'), 120, 'nor for the definition');
like(
    ($node->psql($database, q{SET ROLE reader; SELECT livemv.track_source('sales', 'now')}))[2],
    qr/must[ ]be[ ]owner/xms,
    'only the owner tracks a table');
like(
    ($node->psql($database, q{SELECT livemv.track_source('sales', 'lower(text)')}))[2],
    qr/cannot[ ]be[ ]a[ ]version[ ]function/xms,
    'the signature is checked');

sql(<<'SQL');
CREATE TABLE shops AS SELECT 1 AS id;
CREATE MATERIALIZED VIEW joined AS SELECT count(*) FROM sales JOIN shops ON shop = id;
SELECT livemv.enable('joined');
SQL
my $count = 'SELECT count(*) FROM sales JOIN shops ON shop = id';
is(sql($count), 52, 'a join with a local table');
is(sql(q{SELECT livemv.is_fresh('joined')}), 't', 'is fresh');
sql('INSERT INTO shops VALUES (0)');
is(sql($count), 102, 'a local change');
sell();
is(sql($count), 103, 'a remote change');
sql('DELETE FROM shops WHERE id = 0');
is(sql($count), 53, 'a local change after a remote one');
is(sql('TABLE joined'), 53, 'and by name');

sql(<<'SQL');
CREATE TABLE tills (id int);
CREATE FUNCTION sold() RETURNS bigint STABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN (SELECT count(*) FROM public.sales); END';
CREATE MATERIALIZED VIEW hidden AS SELECT id, sold() FROM tills;
SELECT livemv.enable('hidden', 'immediate', refresh_every => '1 hour');
SQL
is(sql('INSERT INTO tills VALUES (1); SELECT id FROM hidden'),
    1, 'a fold does not open a remote transaction during a commit');
sql('DROP TABLE tills CASCADE');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');
sql('CREATE DATABASE restored');
$database = 'restored';
sql("\\i $dump");
reads($sum, 130, 'stored', 'tracking survives a dump');

sql(q{SELECT livemv.track_source('sales', NULL)});
reads($sum, 130, 'sources', 'no longer tracked');
sql(q{SELECT livemv.enable('sums', max_staleness => '1 day')});
sell();
reads($sum, 130, 'stored', 'excused by max_staleness');

my $file = $node->basedir . '/prices.csv';
append_to_file($file, "1\n2\n");
sql(<<"SQL");
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE prices (price int) SERVER files OPTIONS (filename '$file', format 'csv');
CREATE FUNCTION file_version(regclass) RETURNS text LANGUAGE sql AS \$\$
  SELECT (size, modification)::text
  FROM pg_foreign_table, pg_options_to_table(ftoptions), pg_stat_file(option_value)
  WHERE ftrelid = \$1 AND option_name = 'filename' \$\$;
SELECT livemv.track_source('prices', 'file_version(regclass)');
CREATE MATERIALIZED VIEW dearest AS SELECT max(price) FROM prices;
SELECT livemv.enable('dearest', maintenance => 'manual');
SQL
reads('SELECT max(price) FROM prices', 2, 'stored', 'a file');
like(sql(q{SET TimeZone = 'Asia/Tokyo'; EXPLAIN SELECT max(price) FROM prices}),
    qr/dearest,[ ]stored/xms, q{the version is the same under a reader's settings});
append_to_file($file, "3\n");
reads('SELECT max(price) FROM prices', 3, 'sources', 'the file has changed');

done_testing();
