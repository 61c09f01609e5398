# What release 0.1 stored is whole after ALTER EXTENSION livemv UPDATE, and after a restore of its
# dump. Between the new library and the update no write fails. scripts/install-previous builds 0.1.
use strict;
use warnings;

use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my ($libraries) = run_command([ 'pg_config', '--pkglibdir' ]);
-d "$libraries/livemv-0.1" or BAIL_OUT('scripts/install-previous has not run');
-f "$libraries/livemv-0.1/livemv.so"
  or plan skip_all => 'release 0.1 cannot be built without the history of the project';

my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = start_node('main', <<"CONF");
dynamic_library_path = '$libraries/livemv-0.1:\$libdir'
livemv.rewrite = force
livemv.worker = off
timezone = UTC
CONF
local $ENV{PGPORT} = $node->port;

sub ask { my ($database, $sql) = @_; return $node->safe_psql($database, $sql); }

append_to_file("$folder/imported", "1\n");
sql('CREATE ROLE analyst; CREATE DATABASE updated');
ask('updated', "\\set file '$folder/imported'\n" . slurp_file('t/one_of_everything.sql'));

my $configuration = <<'SQL';
SELECT view, maintenance, rewrite, on_stale, max_staleness, refresh_every, fold_timeout
FROM livemv.status ORDER BY view::text;
SELECT union_view, member, label FROM livemv.union_members ORDER BY label;
SELECT source, view, definition FROM livemv.suspensions;
SELECT aggregate, in_force, merge, negate FROM livemv.declared_aggregates;
SQL
my $configured = ask('updated', $configuration);
is(ask('updated', 'SELECT count(*), count(*) FILTER (WHERE pending > 0) FROM livemv.status'),
    '29|10', '0.1 has stored the views, and changes for the deferred ones');

command_ok([ 'pg_dump', '-f', "$folder/plain", 'updated' ], 'a plain dump');
command_ok([ 'pg_dump', '-Fc', '-f', "$folder/custom", 'updated' ], 'a custom dump');

# A real 0.1 has the library at the path where the new one replaces it.
ask('updated', q{UPDATE pg_proc SET probin = '$libdir/livemv' WHERE probin = 'livemv'});
sql("CREATE DATABASE $_ TEMPLATE updated") for qw(written cleaned);
$node->append_conf('postgresql.conf', q{dynamic_library_path = '$libdir'});
$node->restart;

# The names of the views whose rows, read under `$on_stale`, are not those of their definitions.
sub wrong_views {
    my ($database, $on_stale) = @_;
    return ask($database, <<"SQL");
SET livemv.rewrite = off;
SET livemv.on_stale = $on_stale;
SET timezone = 'Asia/Tokyo';
SELECT format('SELECT %L WHERE (SELECT array_agg(v::text ORDER BY v::text) FROM %1\$s v)
                 IS DISTINCT FROM (SELECT array_agg(d::text ORDER BY d::text) FROM (%s) d)', view,
              CASE view::text WHEN 'balances' THEN 'SELECT shop, sum(total) FROM orders GROUP BY 1'
                              WHEN 'counts' THEN 'SELECT shop, count(*) FROM orders GROUP BY 1'
                              ELSE rtrim(pg_get_viewdef(view), ';') END)
FROM livemv.status WHERE view::text NOT IN ('by_hand', 'tuned') \\gexec
SQL
}

sub views_that_answer {
    my ($database, $query) = @_;
    return ask($database, "SELECT view FROM livemv.explain_rewrite('$query') WHERE used");
}

sub worker {
    my ($state) = @_;
    sql("ALTER SYSTEM SET livemv.worker = $state");
    $node->reload;
    return;
}

sub is_whole {
    my ($database, $by_hand) = @_;
    my $behind = q{SELECT view FROM livemv.status WHERE NOT fresh AND maintenance = 'immediate'};
    is(ask($database, $configuration), $configured, "$database: options and the rest are kept");
    is(ask($database, $behind), 'waiting', "$database: immediate views are fresh, unless suspended");
    is(wrong_views($database, 'compute'), q{}, "$database: every read is right");
    is(ask($database, 'TABLE by_hand; TABLE import_total'),
        "$by_hand\n1", "$database: manual views have their rows");

    ask($database, <<'SQL');
SELECT livemv.resume('migrating'), livemv.union_add('regions', 'north');
CREATE TABLE events_3 PARTITION OF events FOR VALUES IN (3);
SQL
    worker('on');
    my $caught_up = q{SELECT bool_and(fresh) FROM livemv.status WHERE maintenance <> 'manual'};
    ok($node->poll_query_until($database, $caught_up), "$database: the worker does the others");
    ask($database, <<'SQL');
INSERT INTO orders VALUES (40, 2, 0.125, '2024-03-01 22:00 UTC');
DELETE FROM orders WHERE id IN (39, 41);
UPDATE shops SET name = 'renamed' WHERE id = 1;
INSERT INTO events VALUES (1, 10), (3, 30);
INSERT INTO east VALUES (10);
INSERT INTO migrating VALUES (10);
INSERT INTO visits VALUES (10);
SQL
    is(ask($database, $behind), q{}, "$database: writers fold");
    ok($node->poll_query_until($database, $caught_up), "$database: and so does the worker");
    worker('off');
    is(wrong_views($database, 'serve'), q{}, "$database: the stored rows are right");
    my $recomputed = q{SELECT recomputations FROM livemv.status WHERE view = 'chain_immediate'::regclass};
    my $before = ask($database, $recomputed);
    ask($database, 'INSERT INTO orders VALUES (39, 2, 1)');
    is(ask($database, $recomputed), $before, "$database: a recursion has its new stage");
    is(ask($database, 'TABLE tuned; SELECT max(placed) FROM pinned'),
        "0.125\n2024-03-02", "$database: on a schedule, and under a pinned time zone too");

    like(($node->psql($database, 'INSERT INTO orders VALUES (99, 1, -9999)'))[2],
        qr/solvent/xms, "$database: a maintained table's constraint rejects a write");
    like(($node->psql($database, 'DELETE FROM counts'))[2],
        qr/cannot[ ]change/xms, "$database: a maintained table is guarded");

    is(views_that_answer($database, 'SELECT sum(v) FROM events'), 'by_kind', "$database: rewrites");
    is(views_that_answer($database, 'SELECT count(*) FROM visits'), 'trusted', "$database: trust");
    is(views_that_answer($database, 'SELECT squares(id) FROM orders'),
        'squared', "$database: a declared aggregate rolls up");
    is(ask($database, q{SELECT view FROM livemv.candidates('visits')}),
        'trusted', "$database: a withdrawn view stays so");
    is(ask($database, q{REFRESH MATERIALIZED VIEW import_total; SELECT livemv.is_fresh('import_total')}),
        't', "$database: a foreign table is tracked");
    return;
}

# The library is new, and the extension is not.
like(($node->psql('written', 'DELETE FROM orders WHERE id = 38'))[2],
    qr/\A[^\n]*WARNING:[^\n]*version[ ]0[.]1/xms, 'a writer is warned');
is(ask('written', 'SELECT count(*) FROM orders'), 38, 'its write is there');
is(wrong_views('written', 'compute'), q{}, 'and reads are right');
is(ask('written', q{SELECT bool_and(NOT fresh AND stale_reason ~ 'version 0.1') FROM livemv.status
                    WHERE view <> 'waiting'::regclass}), 't', 'the views say why they are stale');
my $query = 'EXPLAIN SELECT sum(v) FROM events';
unlike(ask('written', $query), qr/stored|compensated/xms, 'nothing is rewritten');
like(($node->psql('written', q{SELECT livemv.enable('best')}))[2],
    qr/ERROR:.*ALTER[ ]EXTENSION[ ]livemv[ ]UPDATE/xms, 'no view is enabled');

ask('written', q{CREATE VIEW costs AS SELECT * FROM livemv.explain_maintenance('by_kind')});
like(($node->psql('written', 'ALTER EXTENSION livemv UPDATE'))[2],
    qr/cannot[ ]update[ ]livemv.*view[ ]\S*costs[ ]depends.*HINT:[^\n]*Drop[ ]those/xms,
    'the update names a view that depends on a function which it replaces');
ask('written', 'DROP VIEW costs');

my $open = $node->background_psql('written');
$open->query('SET client_min_messages = error; INSERT INTO events VALUES (1, 100)');
ask($_, 'ALTER EXTENSION livemv UPDATE') for qw(written updated cleaned);
is($open->query(q{DELETE FROM events WHERE v = 100; SELECT livemv.is_fresh('by_kind')}),
    't', 'a connection from before the update folds again');
like($open->query($query), qr/by_kind,[ ]stored/xms, 'and rewrites');
$open->quit;

# Everything about the extension's members that a script can get wrong.
my $members = <<'SQL';
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text),
  (SELECT (proacl, CASE prokind WHEN 'a' THEN (SELECT a::text FROM pg_aggregate a WHERE aggfnoid = p.oid)
                   ELSE pg_get_functiondef(p.oid) END)::text
   FROM pg_proc p WHERE (tableoid, oid) = (classid, objid)),
  (SELECT (reloptions, relreplident, pg_get_viewdef(c.oid), c.oid = ANY (x.extconfig),
           ARRAY(SELECT g::text FROM unnest(relacl) g WHERE g::text !~ '^analyst=' ORDER BY 1),
           ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attacl)::text
                 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                 ORDER BY attnum),
           ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
           ARRAY(SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger
                 WHERE tgrelid = c.oid ORDER BY 1))::text
   FROM pg_class c WHERE (tableoid, oid) = (classid, objid)),
  (SELECT (evtevent, evtfoid::regproc, evtenabled, evttags)::text
   FROM pg_event_trigger WHERE (tableoid, oid) = (classid, objid)),
  (SELECT nspacl FROM pg_namespace WHERE (tableoid, oid) = (classid, objid))
FROM pg_depend, pg_extension x
WHERE (refclassid, refobjid, deptype) = (x.tableoid, x.oid, 'e') AND extname = 'livemv'
  AND pg_describe_object(classid, objid, 0) !~ '^type .*\[\]$'
ORDER BY 1
SQL
sql('CREATE EXTENSION livemv');
is_deeply([ split /\n/xms, ask('updated', $members) ], [ split /\n/xms, sql($members) ],
    'the updated objects are those of a new installation');

is_whole('updated', 40);
is_whole('written', 40);

sql('CREATE DATABASE restored');
command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/plain", 'restored' ], 'restore');
is_whole('restored', 39);

command_ok([ 'pg_restore', '--exit-on-error', '--clean', '-j', '2', '-d', 'cleaned', "$folder/custom" ],
    'restore over an updated database');
is_whole('cleaned', 39);

done_testing();
