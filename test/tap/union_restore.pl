# Unions and their live views come back from a dump, even with a thousand members.
use strict;
use warnings;
use Nodes qw(start_original sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = start_original(<<'SQL');
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE TABLE a (id positive, total numeric(8, 2), code varchar(3) COLLATE "C", tags char(2)[]);
CREATE TABLE "b'b" (tags char(2)[], code varchar(3) COLLATE "C", total numeric(8, 2), id positive);
CREATE TABLE spare (LIKE a);
CREATE VIEW best AS SELECT DISTINCT ON (id) * FROM a ORDER BY id, total DESC;
INSERT INTO a VALUES (1, 1), (1, 2);
INSERT INTO "b'b" (id, total) VALUES (2, 10);
INSERT INTO spare VALUES (3, 100);
SELECT livemv.create_union('inner_union', '{best}');
SELECT livemv.create_union('empty', shape => 'a', member_column => 'origin');
SELECT livemv.create_union('shapeless');
SELECT livemv.create_union('u', '{a, "\"b''b\"", inner_union, empty}', member_column => 'origin');
ALTER VIEW u RENAME origin TO came_from;
CREATE MATERIALIZED VIEW m WITH (livemv.on_stale = error) AS
  SELECT came_from, sum(total) FROM u GROUP BY 1;

SELECT format('CREATE TABLE t%s (v int)', i) FROM generate_series(1, 1000) i \gexec
SELECT livemv.create_union('many');
SELECT livemv.union_sync('many', 't%');
SQL

my $members = 'SELECT * FROM livemv.union_members ORDER BY union_view::text, member::text';
my $expected = $node->safe_psql('original', $members);
is(scalar(split /\n/x, $expected), 1005, 'members before the dump');

sql('CREATE DATABASE restored');
command_ok([ 'pg_dump', '--no-sync', '-f', "$folder/dump.sql", 'original' ], 'dump');
command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/dump.sql", 'restored' ],
    'restore');
is($node->safe_psql('restored', $members), $expected, 'members after the restore');

my $rebuilds = "SELECT recomputations FROM livemv.status_of('m')";
my $before = $node->safe_psql('restored', $rebuilds);
$node->safe_psql('restored', <<'SQL');
INSERT INTO a VALUES (1, 4);
SELECT livemv.union_add('empty', 'spare'), livemv.union_drop('u', 'a');
SELECT livemv.union_add('shapeless', 'spare'), livemv.union_drop('many', 't500');
SQL
is( $node->safe_psql('restored', 'SELECT * FROM m ORDER BY sum'),
    qq{inner_union|4.00\n"b'b"|10.00\nempty|100.00},
    'the live view follows writes and members');
is($node->safe_psql('restored', $rebuilds), $before, 'with no rebuild');
is($node->safe_psql('restored', "SELECT count(*) FROM livemv.members_of('many')"),
    999, 'the large union still changes');

$node->safe_psql('restored', 'DROP EXTENSION livemv CASCADE');
is($node->safe_psql('restored', 'SELECT sum(total) FROM u'), '114.00', 'a union outlives livemv');

done_testing();
