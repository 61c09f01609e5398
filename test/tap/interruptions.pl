# Cancels, ended parallel workers and a want of temporary space lose nothing and leak nothing.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', <<'CONF');
livemv.worker = off
livemv.rewrite = force
autovacuum = off
jit = off
log_statement = none
parallel_setup_cost = 0
min_parallel_table_scan_size = 0
max_parallel_workers_per_gather = 0
work_mem = 64kB
CONF

# The trap is in the definitions and in an index. It springs at the row that test.trap names.
my $pairs = 'SELECT id, trap(v, \'query\') AS v, name FROM t JOIN names USING (k)';
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE t AS SELECT i AS id, i % 50 AS k, i AS v FROM generate_series(1, 2000) i;
CREATE INDEX ON t (k);
CREATE TABLE names AS SELECT k, md5(k::text) AS name FROM generate_series(0, 49) k;
ANALYZE t, names;
CREATE FUNCTION spring() RETURNS void LANGUAGE plpgsql PARALLEL SAFE AS \$\$
DECLARE
  leader int := current_setting('test.leader');
BEGIN
  IF pg_backend_pid() = leader THEN
    RAISE NOTICE 'phase %', (SELECT coalesce(max(phase), 'none') FROM livemv.progress);
    PERFORM pg_cancel_backend(leader);
  ELSE
    PERFORM pg_terminate_backend(pg_backend_pid());
  END IF;
  PERFORM pg_sleep(600);
END \$\$;
CREATE FUNCTION trap(v int, place text) RETURNS int LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS \$\$
BEGIN
  IF v = -1 AND current_setting('test.trap', true) = place THEN PERFORM public.spring(); END IF;
  RETURN v;
END \$\$;
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS $pairs;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred, livemv.rewrite = off) AS $pairs;
CREATE MATERIALIZED VIEW plain AS $pairs;
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate) AS
  SELECT name, avg(v) FROM at_once GROUP BY name;
CREATE INDEX ON at_once (trap(v, 'index'));
CREATE INDEX ON logged (trap(v, 'index'));

CREATE FUNCTION digest(query text, rewrite text, OUT digest text) LANGUAGE plpgsql AS \$\$
BEGIN
  PERFORM set_config('livemv.rewrite', rewrite, true);
  EXECUTE format('SELECT (count(*), sum(hashtext(r::text))) FROM (%s) r', query) INTO digest;
END \$\$;
CREATE VIEW faults AS
  SELECT 'lock ' || mode FROM pg_locks WHERE mode <> 'AccessShareLock' AND locktype <> 'virtualxid'
  UNION ALL SELECT 'temporary file ' || name FROM pg_ls_tmpdir() name
  UNION ALL SELECT 'progress of ' || view FROM livemv.progress
  UNION ALL SELECT 'file ' || name
    FROM (SELECT 'base/' || oid FROM pg_database WHERE datname = current_database()) d (folder),
         pg_ls_dir(folder) name
    WHERE CASE WHEN name ~ '^[0-9]+\$' THEN pg_filenode_relation(0, name::oid) IS NULL END
      AND (pg_stat_file(folder || '/' || name, true)).size > 0
  UNION ALL SELECT 'wrong ' || query
    FROM unnest(ARRAY['TABLE at_once', 'TABLE logged', \$\$$pairs\$\$]) query
    WHERE digest(query, 'force') <> (SELECT digest(\$\$$pairs\$\$, 'off'));
SQL

# One connection runs the script past its errors, and then looks for what they left.
sub leaves_no_fault {
    my ($script, $name) = @_;
    my (undef, $output, $errors) = $node->psql('postgres', <<"SQL", on_error_stop => 0);
SELECT FROM set_config('test.leader', pg_backend_pid()::text, false);
$script;
RESET ALL;
SELECT 'faults:', string_agg(faults::text, ', ') FROM faults;
SQL
    like($output, qr/^faults:[|]\z/xms, "$name: no fault is left") or diag $errors;
    return wantarray ? ($errors, $output) : $errors;
}

sub is_cancelled {
    my ($command, $place, $phase) = @_;
    my $state = q{SELECT count(*), sum(v), (SELECT count(*) FROM pg_class) FROM t};
    my $before = sql($state);
    my $errors = leaves_no_fault("SET test.trap = $place; $command", "$command, $phase");
    like($errors, qr/phase[ ]$phase\n.*ERROR:[ ]+canceling[ ]statement/xms, 'it was cancelled there');
    is(sql($state), $before, 'and did nothing');
    return;
}

my $refresh = q{SELECT livemv.refresh('logged', '%s')};
my $add     = 'INSERT INTO t VALUES (0, 1, -1)';
is_cancelled($add, $_, 'none') for qw(query index);
sql($add);
is_cancelled('TABLE logged', 'query', 'none');
is_cancelled(sprintf($refresh, 'incremental'), $_, 'folding') for qw(query index);
is_cancelled(sprintf($refresh, $_), 'query', 'computing') for qw(merge swap);
is_cancelled(sprintf($refresh, 'merge'), 'index', 'applying');
is_cancelled(sprintf($refresh, 'swap'), 'index', 'indexing');
is_cancelled(q{SELECT livemv.enable('plain')}, 'query', 'computing');

my $parallel = 'SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off';
for my $method (qw(merge swap)) {
    like(leaves_no_fault("$parallel; SET test.trap = query; " . sprintf($refresh, $method), $method),
        qr/terminating[^\n]*administrator.*parallel[ ]worker/xms, "a worker of a $method is ended");
}

# No function runs in the other two phases. Another connection stops the command there with a lock,
# and cancels it. Comparing is the first to read the view's TOAST.
sql(<<'SQL');
CREATE TABLE essays AS SELECT string_agg(md5(i::text), '') AS essay FROM generate_series(1, 500) i;
CREATE MATERIALIZED VIEW long WITH (livemv.maintenance = manual) AS TABLE essays;
CREATE PROCEDURE until(condition text) LANGUAGE plpgsql AS $$
DECLARE
  holds bool;
BEGIN
  LOOP
    EXECUTE 'SELECT ' || condition INTO holds;
    EXIT WHEN holds;
    PERFORM pg_sleep(0.01);
  END LOOP;
END $$;
SQL
my $toast = sql(q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'long'});

sub is_cancelled_at_lock {
    my ($command, $lock, $phase) = @_;
    my @steps = (
        "BEGIN; $lock; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'",
        q{CALL until('EXISTS (SELECT FROM pg_locks WHERE NOT granted)')},
        'SELECT phase FROM livemv.progress WHERE pg_cancel_backend(pid)',
        q{CALL until('NOT EXISTS (SELECT FROM livemv.progress)'); COMMIT});
    my $canceller = IPC::Run::start(
        ['psql', '-XqAt', $node->connstr('postgres'), map { ('-c', $_) } @steps], '>', \my $found);
    my $advisory = q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')};
    my $others   = 'EXISTS (SELECT FROM pg_locks WHERE pid <> pg_backend_pid())';
    my $errors   = leaves_no_fault(
        "CALL until(\$\$$advisory\$\$); $command; CALL until('NOT $others')", "$command, $phase");
    $canceller->finish;
    like("$found$errors", qr/\b$phase\n.*ERROR:[ ]+canceling[ ]statement/xms, 'it was cancelled there');
    return;
}

my $merge = q{SELECT livemv.refresh('long', 'merge')};
is_cancelled_at_lock($_, "REINDEX TABLE $toast", 'comparing') for $merge, "$parallel; $merge";
is_cancelled_at_lock($_, 'LOCK essays', 'preparing')
    for 'REFRESH MATERIALIZED VIEW long', q{SELECT livemv.enable('long', maintenance => 'deferred')};

like(leaves_no_fault(q{SET test.trap = query; CALL livemv.enable_concurrently('plain')}, 'concurrently'),
    qr/canceling[ ]statement/xms, 'enable_concurrently is cancelled after its first commit');
is(sql(q{SELECT livemv.is_fresh('plain'), count(*) FROM plain}), 'f|2001', 'its view is live and stale');
sql(q{SELECT livemv.disable('plain')});

# Ever longer timeouts strike wherever they happen to.
my $change = 'UPDATE t SET v = v + 1 WHERE v > 0 AND id % 4 = 0';
for my $command (
    (map { sprintf $refresh, $_ } qw(incremental merge swap)),
    q{SELECT livemv.enable('plain')},
    qq{SELECT livemv.redefine('plain', \$\$$pairs WHERE id > 0\$\$)},
    q{SELECT livemv.disable('plain')})
{
    my $tries = join ";\n", map { "SET statement_timeout = $_; $command" } 1, 2, 4, 8, 16, 0;
    my $errors = leaves_no_fault("$change; $tries", "timeouts of $command");
    unlike($errors, qr/ERROR:[ ]++(?!canceling[ ]statement)/xms, 'the only errors are theirs');
}

my $no_space = 'SET temp_file_limit = 0';
is(leaves_no_fault("$no_space; UPDATE t SET v = v + 1", 'a write'), q{},
    'a write needs no temporary space');
like(sql(q{SELECT last_error FROM livemv.status WHERE view = 'at_once'::regclass AND NOT fresh}),
    qr/temp_file_limit/xms, 'its view falls behind, and says why');
sql(q{SELECT livemv.refresh(view) FROM livemv.live_views() view});

# The query needs no file, and the rows that compensation adds do. The last block fails the latest.
my $wide = 'SELECT repeat(md5(k::text), 8) AS line FROM u';
my $read = "SELECT count(line) FROM ($wide) w";
sql(<<"SQL");
CREATE TABLE u AS SELECT 1 AS k FROM generate_series(1, 1000);
CREATE MATERIALIZED VIEW wide WITH (livemv.maintenance = deferred) AS $wide;
INSERT INTO u SELECT 2 FROM generate_series(1, 300);
SQL
like(sql("EXPLAIN ANALYZE $read"), qr/wide,[ ]compensated/xms, 'a read compensates');
my $reads = join ";\n", map { "SET temp_file_limit = $_; $read" } map { $_ * 4 } 0 .. 25;
is(join(q{}, leaves_no_fault($reads, 'reads')) =~ s/\A\s+//xmsr,
    "1300\n" x 26 . 'faults:|', 'and succeeds in any space');

my $writes = join ";\n", map { "SET temp_file_limit = $_; $change" } 32, 64, 128, 256, 512;
is(leaves_no_fault($writes, 'writes'), q{}, 'so does a write');
for my $settings (q{}, $parallel) {
    like(leaves_no_fault("$settings; $no_space; " . sprintf($refresh, 'merge'), 'a merge'),
        qr/ERROR:[^\n]*temp_file_limit/xms, 'a merge that needs space fails');
}

is(sql(<<'SQL'), 't|0', 'every view catches up');
SELECT FROM livemv.live_views() view, livemv.refresh(view) \g /dev/null
SELECT bool_and(fresh), sum(livemv.verify(view)) FROM livemv.status;
SQL
unlike(slurp_file($node->logfile), qr/leak|not[ ]closed|still[ ]referenced/xms, 'the server saw no leak');

done_testing();
