# Views with a schedule on Citus's tables and on columnar ones, whose writes no trigger sees. It needs Citus.
use strict;
use warnings;

use Nodes qw(start_node sql error_of await);
use Test::More;

my $node = start_node('main');
plan skip_all => 'Citus is not installed in this server'
  if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'});
$node->append_conf('postgresql.conf', <<"CONF");
shared_preload_libraries = 'citus, livemv'
citus.local_hostname = '@{[ $node->host ]}'
citus.enable_statistics_collection = off
citus.shard_count = 2
livemv.rewrite = force
client_min_messages = error
CONF
$node->restart;

sub make_table {
    my ($table) = @_;
    return sql("CREATE TABLE $table (id int PRIMARY KEY, v int); INSERT INTO $table VALUES (1, 1), (2, 2)");
}

sub make_views {
    my ($table) = @_;
    my $schedule = $table eq 'plain' ? 0 : q{'1 day'};
    return sql(join q{}, map { "CREATE MATERIALIZED VIEW ${table}_$_ WITH (livemv.maintenance = $_, livemv.refresh_every = $schedule) AS SELECT sum(v) FROM $table;" }
          qw(immediate deferred));
}

sub check_unseen {
    my ($table) = @_;
    my $reads = "SELECT sum(v) FROM $table; TABLE ${table}_immediate; TABLE ${table}_deferred;";
    is(sql("BEGIN; INSERT INTO $table VALUES (3, 4); $reads COMMIT; $reads"), join("\n", (7) x 6), "$table: reads");
    sql("SELECT livemv.refresh('${table}_immediate'); REFRESH MATERIALIZED VIEW ${table}_deferred");
    is(sql("SET livemv.on_stale = serve; $reads"), "7\n7\n7", "$table: refreshes");
    is(sql("INSERT INTO $table VALUES (4, 8); $reads"), "15\n15\n15", "$table: reads after them");
    is(sql("SELECT livemv.is_fresh('${table}_immediate') OR livemv.is_fresh('${table}_deferred')"), 'f', "$table: not fresh");
    is(sql("SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv' AND tgrelid::regclass::text ~ '^$table'"),
        0, "$table: no triggers");
    return;
}

sql('CREATE EXTENSION livemv');
make_table('older');
make_views('older');
sql("CREATE EXTENSION citus; CREATE EXTENSION IF NOT EXISTS citus_columnar");
sql("SELECT citus_set_coordinator_host('@{[ $node->host ]}'), citus_set_node_property('@{[ $node->host ]}', @{[ $node->port ]}, 'shouldhaveshards', true)");
sql(q{SELECT create_distributed_table('older', 'id')});
check_unseen('older');

my %conversions = (
    distributed => q{SELECT create_distributed_table('%s', 'id')},
    reference   => q{SELECT create_reference_table('%s')},
    columnar    => q{ALTER TABLE %s SET ACCESS METHOD columnar},
    local       => q{SELECT citus_add_local_table_to_metadata('%s')});
for my $kind (sort keys %conversions) {
    make_table("${kind}_first");
    sql(sprintf $conversions{$kind}, "${kind}_first");
    make_views("${kind}_first");
    check_unseen("${kind}_first");

    make_table("${kind}_later");
    make_views("${kind}_later");
    sql(sprintf $conversions{$kind}, "${kind}_later");
    check_unseen("${kind}_later");
}

make_table('plain');
make_views('plain');
is(sql(q{INSERT INTO plain VALUES (3, 4); SELECT sum, livemv.is_fresh('plain_immediate') FROM plain_immediate}),
    '7|t', 'a plain table is still followed');
await(q{SELECT livemv.is_fresh('plain_deferred')}, 'by the worker too');
for my $view (qw(plain_immediate plain_deferred distributed_first_immediate)) {
    is( sql(<<"SQL"), "4\n4\n7", "$view in a distributed query");
BEGIN;
INSERT INTO plain VALUES (4, 8);
SELECT count(*) FROM distributed_first JOIN $view ON sum = 15;
SELECT count(*) FROM distributed_first WHERE (SELECT sum(v) FROM plain) = 15;
INSERT INTO distributed_first SELECT 7, sum FROM $view RETURNING v - 8;
ROLLBACK;
SQL
}

# Citus prints the queries that it plans, joins and all.
make_table($_) for qw(near far lookup);
sql(<<'SQL');
CREATE TABLE kept (id int PRIMARY KEY, total bigint);
CREATE TABLE loose (id int, total bigint);
CREATE MATERIALIZED VIEW counts WITH (livemv.maintenance = immediate) AS SELECT v, count(*) n FROM near GROUP BY v;
CREATE MATERIALIZED VIEW joined WITH (livemv.maintenance = deferred, livemv.refresh_every = '1s')
  AS SELECT id, sum(near.v + far.v) FROM near JOIN far USING (id) GROUP BY id;
SELECT create_distributed_table('far', 'id'), create_reference_table('lookup');
SQL
await(q{SELECT stale_reason ~ 'an extension''s table' FROM livemv.status WHERE view = 'joined'::regclass},
    'the worker recomputes a join whose table was distributed');
is(sql('SET livemv.on_stale = serve; TABLE joined ORDER BY 1'), "1|2\n2|4", 'its stored rows');
is(sql('INSERT INTO near VALUES (3, 2); INSERT INTO far VALUES (3, 5); SELECT sum FROM joined WHERE id = 3'), 7, 'its definition');
for my $table (qw(kept loose)) {
    is( sql(<<"SQL"), "\n1|1\n2|4\n0", "$table: a maintained table that joins one");
SELECT livemv.maintain_table('$table', 'SELECT id, n * far.v AS total FROM counts JOIN far ON far.id = counts.v');
SET livemv.on_stale = serve;
TABLE $table ORDER BY 1;
SELECT livemv.verify('$table');
SQL
}
is(sql(q{BEGIN; INSERT INTO near VALUES (4, 1); SELECT livemv.verify('kept'); ROLLBACK}), 2, 'verify reads a view that lags');
like(sql(q{SELECT livemv.explain_maintenance('joined')}), qr/floor.*an[ ]extension's[ ]table/xms, 'explain_maintenance');
is(sql(q{SELECT count(*) FROM livemv.advise(ARRAY['SELECT near.v, sum(far.v) FROM near JOIN far USING (id) GROUP BY 1']) a
         WHERE a::text ~ 'CREATE MATERIALIZED'}), 0, 'the advisor proposes nothing');

# Each finds that three rows of near have v = 2, of which counts has stored two.
my @shapes = (
    'SELECT n FROM counts JOIN far ON far.id = counts.v WHERE counts.v = 2',
    'SELECT n FROM counts JOIN far ON far.id = counts.v WHERE far.id = 2',
    'SELECT max(n) FROM counts JOIN lookup ON lookup.id = counts.v',
    'SELECT max(n) FROM counts LEFT JOIN lookup ON false',
    'SELECT max(n) FROM counts WHERE true OR EXISTS (SELECT FROM far JOIN lookup USING (id))',
    'SELECT max(n) FROM (SELECT v, count(*) n FROM near GROUP BY v) c JOIN far ON far.id = c.v',
    'SELECT max(id) FROM far WHERE id IN (SELECT n FROM counts)',
    'WITH c AS MATERIALIZED (SELECT id FROM far) SELECT max(n) FROM c JOIN counts ON v = id',
    'SELECT n FROM counts WHERE v = 2 UNION ALL SELECT v FROM far WHERE id = 0',
    'INSERT INTO far SELECT 9, n FROM counts WHERE v = 2 RETURNING v',
    'UPDATE far SET v = n FROM counts WHERE counts.v = id AND id = 2 RETURNING far.v',
    'INSERT INTO plain SELECT 9, n FROM counts JOIN far ON id = counts.v WHERE id = 2 RETURNING v');
for my $shape (@shapes) {
    for my $policy (qw(auto prefer-local prefer-distributed)) {
        is(sql("SET citus.local_table_join_policy = '$policy'; BEGIN; INSERT INTO near VALUES (4, 2); $shape; ROLLBACK"),
            3, "$policy: $shape");
    }
}

sql('CREATE TABLE target (id int, v int)');
my $maintain = q{SELECT livemv.maintain_table('%s', 'SELECT id, v FROM near')};
like(error_of(sprintf $maintain, 'far'), qr/cannot[ ]be[ ]maintained/xms, 'a Citus table cannot be maintained');
sql(sprintf $maintain, 'target');
for my $kind (sort keys %conversions) {
    like(error_of(sprintf $conversions{$kind}, 'target'), qr/ERROR/xms, "a maintained table cannot become $kind");
}
is(sql(q{INSERT INTO near VALUES (4, 8); SELECT sum(v), livemv.is_fresh('target') FROM target}), '13|t', 'and is still kept');

sql(q{CREATE MATERIALIZED VIEW scheduled WITH (livemv.maintenance = manual, livemv.refresh_every = '1s')
        AS SELECT sum(v) FROM distributed_first;
      INSERT INTO distributed_first VALUES (5, 16)});
await('SELECT sum = 31 FROM scheduled', 'the worker refreshes a view on a distributed table');

sql(<<'SQL');
CREATE TABLE parts (id int, v int) PARTITION BY RANGE (id);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
INSERT INTO parts VALUES (1, 1), (2, 2);
SQL
make_views('parts');
sql(q{SELECT alter_table_set_access_method('parts_rest', 'columnar')});
is(sql('INSERT INTO parts VALUES (0, 4); SELECT sum(v) FROM parts; TABLE parts_immediate'), "7\n7", 'a partition that becomes columnar');

sql('CREATE MATERIALIZED VIEW stored USING columnar WITH (livemv.maintenance = immediate) AS SELECT max(v) FROM plain');
is(sql('INSERT INTO plain VALUES (4, 8); SELECT max(v) FROM plain; TABLE stored'), "8\n8", 'a columnar view');
is(sql(q{SELECT method FROM livemv.refresh('stored'); SET livemv.on_stale = serve; TABLE stored}), "swap\n8", 'and its refresh');

done_testing();
