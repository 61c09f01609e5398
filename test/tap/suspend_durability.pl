# A suspension comes through a crash and a dump, even halfway through its migration, and the
# background worker leaves it alone.
use strict;
use warnings;
use Nodes qw(start_original sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = start_original(<<'SQL');
SET ROLE keeper;
SET search_path = shop;
CREATE TABLE orders (gone int, k int, total int);
ALTER TABLE orders DROP gone;
INSERT INTO orders VALUES (1, 1), (2, 2);
CREATE TABLE aside (n int);
CREATE VIEW paid AS SELECT * FROM orders WHERE total > 0;
CREATE MATERIALIZED VIEW daily WITH (livemv.maintenance = immediate) AS
  SELECT k, max(total) AS top FROM paid GROUP BY k;
CREATE UNIQUE INDEX daily_top ON daily (top);
CREATE MATERIALIZED VIEW best WITH (livemv.maintenance = deferred) AS SELECT max(top) FROM daily;
CREATE MATERIALIZED VIEW plain AS SELECT total FROM orders;
CREATE MATERIALIZED VIEW unfilled AS SELECT total FROM orders WITH NO DATA;
CREATE MATERIALIZED VIEW no_columns AS SELECT FROM orders;
CREATE TABLE totals (total bigint PRIMARY KEY);
SELECT livemv.maintain_table('totals', 'SELECT total FROM orders');
CREATE MATERIALIZED VIEW witness WITH (livemv.maintenance = deferred) AS TABLE aside;
SELECT livemv.redefine('daily', 'SELECT k, max(total) AS top, count(*) FROM paid GROUP BY k');
SELECT livemv.suspend('orders');
INSERT INTO orders VALUES (3, 3);
SQL

sub copy_to {
    my ($database, @arguments) = @_;
    sql("CREATE DATABASE $database");
    command_ok([ 'pg_dump', '-Fc', '-f', "$folder/$database", 'original' ], "$database: dump");
    command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @arguments, "$folder/$database" ],
        "$database: restore");
    return;
}

sub resumes {
    my ($database, $type) = @_;
    is($node->safe_psql($database, <<'SQL'), "f|f\n0", "$database: is suspended");
SELECT livemv.is_fresh('shop.daily'), livemv.is_fresh('shop.best');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'shop.orders'::regclass;
SQL
    $node->safe_psql($database, <<'SQL');
SET ROLE keeper;
SELECT livemv.resume('shop.orders');
INSERT INTO shop.orders VALUES (4, 4);
SQL
    ok($node->poll_query_until($database, 'SELECT bool_and(fresh) FROM livemv.status'),
        "$database: is maintained again");
    is($node->safe_psql($database, <<'SQL'), "4|$type\n10\n0\n3|3\nf\nt|0", "$database: is right");
SELECT max, pg_typeof(max) FROM shop.best;
SELECT sum(total) FROM shop.totals;
SELECT sum(livemv.verify(view)) FROM livemv.status;
SELECT max(total), (SELECT count(*) FROM shop.no_columns) FROM shop.plain;
SELECT relispopulated FROM pg_class WHERE relname = 'unfilled';
SELECT to_regclass('shop.daily_top') IS NOT NULL, count(*) FROM livemv.suspensions;
SQL
    return;
}

$node->safe_psql('original', 'INSERT INTO shop.aside VALUES (1)');
ok($node->poll_query_until('original', "SELECT livemv.is_fresh('shop.witness')"),
    'the worker goes on folding other views');
is($node->safe_psql('original', <<'SQL'), "2\n0", 'and leaves the suspended ones alone');
SET livemv.on_stale = serve;
TABLE shop.best;
SELECT count(last_error) FROM livemv.status;
SQL

copy_to('loaded');
is($node->safe_psql('loaded', 'TABLE shop.best'), '3', 'a restored view answers while suspended');
resumes('loaded', 'integer');

$node->safe_psql('original', 'ALTER TABLE shop.orders ALTER total TYPE bigint');
copy_to('halfway', '--jobs=2');
resumes('halfway', 'bigint');

# The server goes down with a resume that has done all its work, and has not committed.
$node->append_conf('postgresql.conf', 'max_prepared_transactions = 1');
$node->restart;
$node->safe_psql('original',
    "BEGIN; SELECT livemv.resume('shop.orders'); PREPARE TRANSACTION 'resume'");
$node->stop('immediate');
$node->start;
$node->safe_psql('original', "ROLLBACK PREPARED 'resume'");
resumes('original', 'bigint');

$node->stop('immediate');
$node->start;
my $final = 'SELECT count(*), max(top), livemv.verify($$shop.daily$$) FROM shop.daily';
is($node->safe_psql('original', $final), '4|4|0', 'a resumed view comes through a crash');
copy_to('resumed');
is($node->safe_psql('resumed', $final), '4|4|0', 'and through a dump');

done_testing();
