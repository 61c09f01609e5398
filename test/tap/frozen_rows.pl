# The worker follows the clock, and frozen rows come through a crash and every kind of restore.
use strict;
use warnings;

use Nodes qw(start_node sql await);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', "timezone = 'UTC'");
my $folder = PostgreSQL::Test::Utils::tempdir;
local $ENV{PGPORT} = $node->port;

sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE hits (at timestamptz, bytes int);
INSERT INTO hits VALUES ('2001-01-01', 1), ('2002-02-02', 2), ('2999-01-01', 4);
CREATE TABLE yearly (gone int, year timestamptz, bytes bigint);
ALTER TABLE yearly DROP gone;
SELECT livemv.maintain_table('yearly', $$SELECT date_trunc('year', at), sum(bytes) FROM hits GROUP BY 1$$, 'deferred');
SELECT livemv.freeze('yearly', 'year', '1 year');
DELETE FROM hits WHERE bytes = 1;
INSERT INTO hits VALUES ('2002-02-02', 100), ('2003-03-03', 100);

CREATE TABLE pings (at timestamptz);
CREATE MATERIALIZED VIEW recent WITH (livemv.maintenance = deferred) AS
  SELECT count(*) FROM pings WHERE at > now() - interval '1 second';
CREATE FUNCTION stored_count() RETURNS bigint LANGUAGE sql SET livemv.on_stale = serve AS 'TABLE recent';
CREATE TABLE beats (at timestamptz);
SELECT livemv.maintain_table('beats', 'TABLE pings', 'immediate'), livemv.freeze('beats', 'at', '1 second');
SQL

sql(q{INSERT INTO pings VALUES (now() + interval '1 second'), ('infinity'); SELECT livemv.refresh('recent')});
await('SELECT count = 1 FROM stored_count() count', 'a row leaves a window with no write');
is(sql('DELETE FROM pings; SELECT count(*) FROM beats'), 1, 'and is frozen with no fold');

sub has_history {
    my ($database, $name) = @_;
    is($node->safe_psql($database, <<'SQL'), "1\n2\n12\n0", $name);
BEGIN;
INSERT INTO hits VALUES ('2999-01-01', 8), ('2001-01-01', 8);
SELECT FROM livemv.refresh('yearly', 'merge') WHERE inserted < 0;
SELECT bytes FROM yearly ORDER BY year;
SELECT livemv.verify('yearly');
ROLLBACK;
SQL
    return;
}

await(q{SELECT late_changes = 2 FROM livemv.status WHERE view = 'yearly'::regclass}, 'late changes are counted');
$node->stop('immediate');
$node->start;
has_history('postgres', 'a crash');

sub restore {
    my ($database, @arguments) = @_;
    return command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @arguments, "$folder/dump" ],
        "restore $database @arguments");
}

sql(q{SELECT livemv.enable('yearly', 'manual', on_stale => 'error'); DELETE FROM hits WHERE bytes = 2});
command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'a dump while the table is stale');
sql("CREATE DATABASE $_") for qw(whole halves alone);
for my $arguments ([ '-j', '3' ], ['--clean']) {
    restore('whole', @{$arguments});
    has_history('whole', "a restore with @{$arguments}");
}
restore('halves', $_) for qw(--schema-only --data-only);
has_history('halves', 'the schema, and then the data');

$node->safe_psql('alone', q{CREATE EXTENSION livemv; CREATE TABLE hits AS SELECT timestamptz '2999-01-01' AS at, 4 AS bytes});
$node->safe_psql('alone', (run_command([ 'pg_dump', '-t', 'yearly', 'postgres' ]))[0]);
$node->safe_psql('alone',
    q{SELECT livemv.maintain_table('yearly', $$SELECT date_trunc('year', at), sum(bytes) FROM hits GROUP BY 1$$)});
has_history('alone', 'the table alone, given its query again');

done_testing();
