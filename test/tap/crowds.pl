# Many views on one table: a commit logs for them together, and a new connection does so from the
# table's listing, without loading them.
use strict;
use warnings;

use Nodes qw(start_node sql error_of);
use Test::More;

# No worker runs, but the writers take it that one does.
my $node = start_node('main', <<'CONF');
max_worker_processes = 0
max_prepared_transactions = 1
autovacuum = off
CONF
my $count = 40;
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE t (k int, v int, w int) PARTITION BY RANGE (k);
CREATE TABLE low (w int, gone int, v int, k int);
ALTER TABLE low DROP gone;
ALTER TABLE t ATTACH PARTITION low DEFAULT;
CREATE TABLE names AS SELECT k, 'n' || k AS name FROM generate_series(0, 4) k;
INSERT INTO t SELECT i % 5, i, i FROM generate_series(1, 20) i;
SELECT format('CREATE MATERIALIZED VIEW v%s WITH (livemv.maintenance = auto) AS ' || (ARRAY[
         'SELECT k, sum(v + %1\$s) FROM t GROUP BY k', 'SELECT k, w FROM t WHERE w > %1\$s',
         'SELECT name, max(v), count(*) + %1\$s AS n FROM t JOIN names USING (k) GROUP BY name',
         'SELECT a.v, b.w FROM t a JOIN t b ON a.v = b.w + %1\$s'])[1 + n % 4], n)
FROM generate_series(1, $count) n \\gexec
SQL

my $loaded   = q{SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'livemv view'};
my $write    = 'INSERT INTO t VALUES (1, 7, 50)';
my $catch_up = 'SELECT count(livemv.refresh(view)) FROM livemv.live_views() view';

# A connection that loads the views leaves the listing.
sub list_views { return sql("$catch_up; $write; $catch_up"); }

sub all_are_right {
    my ($name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $wrong = sql(<<'SQL');
SET livemv.rewrite = off;
SELECT format('SELECT %1$L FROM ((TABLE %1$s EXCEPT ALL (%2$s)) UNION ALL ((%2$s) EXCEPT ALL TABLE %1$s)) d',
              view, rtrim(pg_get_viewdef(view), ';'))
FROM livemv.live_views() view \gexec
SELECT count(livemv.refresh(view)) FROM livemv.live_views() view \gset
SELECT view FROM livemv.live_views() view WHERE livemv.verify(view) > 0;
SQL
    return is($wrong, q{}, "$name: reads and stored rows are right");
}

is(sql("$write; $loaded"), $count, 'the first writer loads every view');
sql($catch_up);
is(sql("$write; $loaded"), 0, 'the next loads none');
is( sql('SELECT count(*), stale_reason FROM livemv.status WHERE NOT fresh GROUP BY 2'),
    "$count|a new connection had yet to load its table's many views",
    'and logs for all'
);
is(sql('SELECT count(DISTINCT xid) FROM livemv.log'), 1, 'in one transaction');
all_are_right('an insert');
is(sql("$write; $write; $loaded"),       8,      'its next transaction loads a few');
is(sql("$write; " x $count . "$loaded"), $count, 'and it ends with all');
all_are_right('a connection that grows warm');

my $recomputations = 'SELECT sum(recomputations) FROM livemv.status';
my $before         = sql($recomputations);
for my $work (
    'UPDATE t SET w = w + 1 WHERE v < 5',
    'DELETE FROM t WHERE v = 3',
    "COPY t FROM STDIN;\n2\t8\t\\N\n3\t9\t70\n\\.\n",
    "BEGIN; $write; UPDATE names SET name = name || 'x'; COMMIT",
    "BEGIN; $write; SAVEPOINT s; DELETE FROM t; TABLE v4; ROLLBACK TO s; $write; COMMIT",
    "BEGIN; SAVEPOINT s; $write; RELEASE s; $write; COMMIT",
    "BEGIN; $write; SELECT livemv.refresh('v4'); $write; COMMIT",
    "BEGIN; $write; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'",
    "BEGIN ISOLATION LEVEL SERIALIZABLE; $write; COMMIT",
    "BEGIN; $write; ROLLBACK; UPDATE t SET w = 0 WHERE v = 9",
  )
{
    list_views();
    sql($work);
    all_are_right($work =~ s/\n.*//srx);
}
is(sql($recomputations), $before, 'none of that recomputed a view');

list_views();
is( sql("BEGIN; $write; SET LOCAL livemv.rewrite = off;"
          . ' SELECT (SELECT sum(sum) FROM v4) = (SELECT sum(v + 4) FROM t); COMMIT'),
    't',
    'a writer reads its own change'
);

# A listing does not outlive the catalogs that it was made from.
my $create = 'CREATE MATERIALIZED VIEW %s WITH (livemv.maintenance = auto) AS SELECT sum(w) FROM t';
for my $change (
    sprintf($create, 'later'),
    'BEGIN; ' . sprintf($create, 'together') . "; $write; COMMIT",
    "BEGIN; $write; " . sprintf($create, 'after') . '; COMMIT',
    q{SELECT livemv.redefine('v4', 'SELECT k, sum(w + 4) FROM t GROUP BY k')},
    q{SELECT livemv.enable('v8', maintenance => 'manual', on_stale => 'compute')},
    "SET session_replication_role = replica; $write",
    'TRUNCATE t',
  )
{
    list_views();
    sql($change);
    sql($write);
    all_are_right($change);
}

sql(q{BEGIN; SELECT livemv.enable('v12', maintenance => 'immediate'); PREPARE TRANSACTION 'p'});
sql(q{COMMIT PREPARED 'p'});
list_views();
is(sql("$write; SELECT ($loaded), livemv.is_fresh('v12')"), '2|t', 'the immediate view is folded');
all_are_right('an immediate view among them');

sql(<<'SQL');
CREATE TABLE checked AS TABLE v16 WITH NO DATA;
ALTER TABLE checked ADD CHECK (sum < 1000000);
SELECT livemv.maintain_table('checked', 'TABLE v16');
SQL
list_views();
like(error_of('INSERT INTO t VALUES (1, 1000000, 0)'),
    qr/violates[ ]check[ ]constraint/x, 'a constraint downstream still rejects a write');
sql('DROP TABLE checked');

# A view follows a function's body only while its owner may put triggers on the tables in it.
sql(<<'SQL');
CREATE ROLE granted;
CREATE ROLE keeper IN ROLE granted;
GRANT SELECT ON t, low, names TO keeper;
GRANT TRIGGER ON names TO keeper;
GRANT TRIGGER ON t, low TO granted;
GRANT CREATE ON SCHEMA public TO keeper;
SET ROLE keeper;
CREATE FUNCTION total(x int) RETURNS bigint STABLE RETURN (SELECT sum(v) FROM t WHERE k = x);
CREATE MATERIALIZED VIEW totals WITH (livemv.maintenance = deferred) AS SELECT k, total(k) FROM names;
SQL
for my $end ('ROLLBACK', 'COMMIT') {
    list_views();
    $node->safe_psql('template1', 'REVOKE granted FROM keeper');
    sql("BEGIN; $write; $end");
    $node->safe_psql('template1', 'GRANT granted TO keeper');
    sql($write);
    all_are_right("a write and $end while a right was away");
}

# Of so many batches in a row, some follow the last closely on any machine.
is( sql(<<'SQL'), "t\nf\n0", 'a lone batch is folded, and a stream of them is left to the worker');
CREATE TABLE stream (k int);
CREATE MATERIALIZED VIEW streamed WITH (livemv.maintenance = auto) AS SELECT count(*) FROM stream;
SET livemv.allowance = '1 min';
INSERT INTO stream SELECT generate_series(1, 300);
SELECT livemv.is_fresh('streamed');
CREATE TEMPORARY TABLE seen (fresh boolean);
DO $$ BEGIN FOR i IN 1..50 LOOP
  INSERT INTO stream SELECT generate_series(1, 300);
  COMMIT;
  INSERT INTO seen VALUES (livemv.is_fresh('streamed'));
END LOOP; END $$;
SELECT bool_and(fresh) FROM seen;
SELECT count(*) FROM livemv.refresh('streamed') \gset
SELECT livemv.verify('streamed');
SQL

done_testing();
