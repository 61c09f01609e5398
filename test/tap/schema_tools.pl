# A view comes up live by itself when a tool copies its indexes, or when its capture has gone.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql error_of await);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my $sums = 'SELECT shop, sum(total) FROM orders GROUP BY 1';
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE orders AS SELECT i % 5 AS shop, i AS total FROM generate_series(1, 100) i;
CREATE MATERIALIZED VIEW mv WITH (livemv.maintenance = deferred) AS $sums;
CREATE UNIQUE INDEX by_shop ON mv (shop);
SQL

sub follows {
    my ($definition, $name) = @_;
    my $difference = "SET livemv.rewrite = off; SELECT count(*) FROM ((TABLE mv EXCEPT $definition) UNION ALL ($definition EXCEPT TABLE mv)) d";
    is(sql("INSERT INTO orders VALUES (1, 1000); $difference"), 0, "$name: it is right at once");
    await(q{SELECT count(*) = 1 AND bool_and(fresh AND maintenance = 'deferred') FROM livemv.status}, "$name: it becomes fresh");
    is(sql("DELETE FROM orders WHERE total = 1000; SELECT method FROM livemv.refresh('mv'); SET livemv.on_stale = serve; $difference"),
        "incremental\n0", "$name: it is folded");
    return is(sql(q{SELECT count(DISTINCT left(relname, 23)) FROM pg_class WHERE relnamespace = 'livemv_store'::regnamespace}), 1, "$name: nothing is left over");
}

sub indexes { return sql(q{SELECT string_agg(indexdef || ';', '' ORDER BY indexname) FROM pg_indexes WHERE tablename = 'mv'}); }

my $swapped = 'SELECT max(total)::text, shop FROM orders GROUP BY 2';
sql("BEGIN; DROP MATERIALIZED VIEW mv; CREATE MATERIALIZED VIEW mv AS $swapped;" . indexes() . 'COMMIT');
follows($swapped, 'a replay on another definition');

my $copies = indexes() =~ s/ON[ ]public[.]mv[ ]/ON next /grxms;
sql(<<"SQL");
CREATE MATERIALIZED VIEW next AS $sums;
SELECT format('ALTER INDEX %s RENAME TO %1\$s_old', indexname) FROM pg_indexes WHERE tablename = 'mv' \\gexec
$copies
SQL
sql('INSERT INTO orders VALUES (2, 2)');
await('SELECT count(*) = 2 AND bool_and(fresh AND livemv.verify(view) = 0) FROM livemv.status', 'both are live side by side');
sql('DROP MATERIALIZED VIEW mv; ALTER MATERIALIZED VIEW next RENAME TO mv');
follows($sums, 'a copy beside renamed indexes');

$copies = indexes() =~ s/INDEX[ ](\w+)[ ]ON[ ]public[.]mv[ ]/INDEX CONCURRENTLY ON next /grxms;
sql("CREATE MATERIALIZED VIEW next AS $swapped; $copies DROP MATERIALIZED VIEW mv; ALTER MATERIALIZED VIEW next RENAME TO mv");
follows($swapped, 'a copy under other names');

sql(<<"SQL");
BEGIN;
CREATE MATERIALIZED VIEW mv__dbt_tmp AS $sums;
ALTER MATERIALIZED VIEW mv RENAME TO mv__dbt_backup;
ALTER MATERIALIZED VIEW mv__dbt_tmp RENAME TO mv;
SELECT livemv.enable('mv', 'deferred');
COMMIT;
DROP MATERIALIZED VIEW mv__dbt_backup CASCADE;
SQL
follows($sums, q{dbt's create, rename and drop});

like(error_of('CREATE MATERIALIZED VIEW next AS SELECT shop, now() FROM orders;' . indexes() =~ s/INDEX[ ]\w+[ ]ON[ ]public[.]mv[ ]/INDEX ON next /grxms),
    qr/cannot[ ]be[ ]live/xms, 'a copy that could never be fresh is refused');
sql('DROP MATERIALIZED VIEW next; CREATE DATABASE loaded');
is($node->safe_psql('loaded', 'CREATE SCHEMA livemv; CREATE SCHEMA livemv_store; CREATE EXTENSION livemv; SELECT count(*) FROM livemv.status'),
    0, 'a schema dump may create the schemas first');

# A dump may name an index of ours.
sql(q{SELECT 'CLUSTER mv USING ' || indexname FROM pg_indexes WHERE tablename = 'mv' AND indexname ~ '_rows' \gexec});
sql('CREATE DATABASE restored');
is(($node->psql('restored', (run_command([ 'pg_dump', $node->connstr('postgres') ]))[0]))[2], q{}, 'and restores');

# An interrupted REINDEX CONCURRENTLY leaves a copy of the options.
my $holder = IPC::Run::start([ 'psql', '-Xqc', 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_sleep(60)', $node->connstr('postgres') ], '2>', \my $ignored);
await(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 'an old snapshot');
like(error_of(q{SET lock_timeout = '100ms'; REINDEX TABLE CONCURRENTLY mv}), qr/lock[ ]timeout/xms, 'stops a REINDEX');
sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$holder->finish;
is(sql(q{SELECT FROM livemv.disable('mv') WHERE random() < 0; SELECT count(*) FROM livemv.status}), 0, 'whose leftovers do not keep the view live');
sql(q{SELECT livemv.enable('mv', 'deferred')});

sql('DROP TRIGGER livemv_capture ON orders');
follows($sums, 'a dropped trigger');
sql(q{SELECT 'DROP MATERIALIZED VIEW ' || oid::regclass FROM pg_class WHERE relname LIKE 'livemv%journal' \gexec});
follows($sums, 'a dropped journal');

# The worker is a superuser, and puts no trigger where the view's owner could not.
$copies = indexes() =~ s/ON[ ]public[.]mv[ ]/ON theirs /grxms =~ s/INDEX[ ]\w+/INDEX/grxms;
sql(<<"SQL");
CREATE ROLE reader;
GRANT CREATE ON SCHEMA public TO reader;
CREATE TABLE others AS TABLE orders;
GRANT SELECT ON others TO reader;
SET ROLE reader;
CREATE MATERIALIZED VIEW theirs AS SELECT shop, total AS sum FROM others;
$copies
SQL
$node->wait_for_log(qr/permission[ ]denied[ ]for[ ]table[ ]others/xms);
is(sql(q{SELECT count(*) FROM pg_trigger WHERE tgrelid = 'others'::regclass}), 0, 'no trigger without the right');
sql('GRANT TRIGGER ON others TO reader');
await(q{SELECT livemv.is_fresh('theirs')}, 'it comes up once the right is there');

my %tools = (
    rails => [ [qw(ruby -ractive_record -rpg -e1)], [qw(ruby t/tools/with_active_record.rb)], '1|' ],
    django => [ [ $ENV{PYTHON}, '-c', 'import django' ], [ $ENV{PYTHON}, '-B', 't/tools/with_django.py' ], '1|5' ],
);
for my $tool (sort keys %tools) {
    my ($probe, $command, $rows) = @{ $tools{$tool} };
  SKIP: {
        skip "$tool is not installed", 3 if system(@{$probe}) != 0;
        sql("CREATE DATABASE $tool");
        local @ENV{qw(PGPORT PGDATABASE)} = ($node->port, $tool);
        command_ok($command, "$tool migrates");
        ok($node->poll_query_until($tool, 'SELECT fresh FROM livemv.status'), "$tool leaves the view live");
        is($node->safe_psql($tool, 'TABLE daily'), $rows, "$tool leaves it right");
    }
}

done_testing();
