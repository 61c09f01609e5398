# pg_partman makes and drops partitions, and no view is recomputed for that. It needs pg_partman.
use strict;
use warnings;

use Nodes qw(start_node sql);
use Test::More;

start_node('main', "livemv.worker = off\ntimezone = 'UTC'\nclient_min_messages = error");
my $version = sql(q{SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'});
plan skip_all => 'pg_partman is not installed in this server' if !$version;

my $daily = $version =~ /^4/xms ? q{'native', 'daily'} : q{'1 day'};
my $query = 'SELECT at::date AS day, count(*) AS n, max(v) FROM hits GROUP BY 1';
sql(<<"SQL");
CREATE EXTENSION livemv; CREATE EXTENSION pg_partman;
CREATE TABLE hits (at timestamptz NOT NULL, v int) PARTITION BY RANGE (at);
SELECT create_parent('public.hits', 'at', $daily, p_premake => 1, p_start_partition => (current_date - 8)::text);
INSERT INTO hits SELECT current_date - i % 9, i FROM generate_series(1, 90) i;
CREATE MATERIALIZED VIEW eager WITH (livemv.maintenance = immediate) AS $query;
CREATE MATERIALIZED VIEW lazy WITH (livemv.maintenance = deferred) AS $query;
CREATE TABLE kept (day date, n bigint, max int);
SELECT livemv.maintain_table('kept', '$query'), livemv.freeze('kept', 'day', '2 days');
SQL
my $recomputations = 'SELECT sum(recomputations) FROM livemv.status';
my $before = sql($recomputations);

sub check {
    my ($name, $rows) = @_;
    sql(q{SELECT livemv.refresh(view) FROM livemv.status});
    is(sql(<<"SQL"), "0\n$rows|91\n$before", $name);
SELECT sum(livemv.verify(view)) FROM livemv.status;
SELECT (SELECT sum(n) FROM lazy), (SELECT sum(n) FROM kept);
$recomputations;
SQL
    return;
}

sql(q{INSERT INTO hits VALUES (current_date + 9, 1); SELECT partition_data_time('public.hits')});
check('a row moves from the default partition to a new one', 91);
sql(q{UPDATE part_config SET premake = 3; SELECT run_maintenance()});
check('partitions are made ahead', 91);
sql(q{SELECT drop_partition_time('public.hits', '6 days', p_keep_table => true, p_reference_timestamp => current_date + interval '1 hour')});
check('old ones are detached', 71);
sql(q{SELECT drop_partition_time('public.hits', '3 days', p_keep_table => false, p_reference_timestamp => current_date + interval '1 hour')});
check('or dropped', 41);

done_testing();
