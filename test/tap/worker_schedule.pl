# What the background worker does with each kind of view.
use strict;
use warnings;

use Nodes qw(start_node sql await);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', <<'CONF');
max_prepared_transactions = 2
autovacuum = off
log_line_prefix = '%n '
livemv.rewrite = off
CONF

sub eventually { my ($condition, $name) = @_; return await("SELECT $condition", $name); }

sub current { my ($view) = @_; return "livemv.is_fresh('$view') AND livemv.verify('$view') = 0"; }

sub live {
    my ($view, $definition, $options) = @_;
    return sql("CREATE MATERIALIZED VIEW $view AS $definition; SELECT livemv.enable('$view', $options)");
}

my $deferred = q{maintenance => 'deferred'};
my $totals = 'SELECT shop, sum(total) FROM sale GROUP BY shop';
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE sale (shop int, total int);
CREATE TABLE risk (n int);
CREATE TABLE slow (n int);
CREATE SEQUENCE naps;
CREATE FUNCTION sleepy(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$BEGIN IF nextval('public.naps') = 1 THEN PERFORM pg_sleep(n); END IF; RETURN n; END$$;
SQL

# These two come first in every round.
live('failing', 'SELECT 1 / n AS inverse FROM risk', $deferred);
live('sleeping', 'SELECT sleepy(n) FROM slow', $deferred);
live('soon', $totals, $deferred);
live('above', 'SELECT sum(sum) FROM soon', $deferred);
live('immediate', $totals, q{maintenance => 'immediate'});
live('hourly', $totals, "$deferred, refresh_every => '1 hour'");
live('above_hourly', 'SELECT sum(sum) FROM hourly', $deferred);
live('secondly', $totals, "$deferred, refresh_every => '1 second'");
live('manual', $totals, q{maintenance => 'manual'});
live('scheduled', $totals, q{maintenance => 'manual', refresh_every => '1 second'});
live('emptied', $totals, $deferred);
sql('REFRESH MATERIALIZED VIEW emptied WITH NO DATA');
my $files = q{SELECT array_agg(relfilenode ORDER BY oid) FROM pg_class WHERE relkind = 'm'};
my $files_before = sql($files);

sql('INSERT INTO sale VALUES (1, 10), (2, 20)');
eventually(current('soon'), 'a deferred view is folded');
eventually(current('above'), 'and so is one on top of it');
eventually(current('secondly'), 'a deferred view is folded on its schedule');
eventually(current('scheduled'), 'a manual view is refreshed on its schedule');
is(sql(q{SELECT livemv.is_fresh('hourly'), livemv.is_fresh('manual')}), 'f|f', 'others still lag');
is(sql(q{SELECT relispopulated FROM pg_class WHERE relname = 'emptied'}), 'f', 'or stay empty');

sql('BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO sale VALUES (1, 1); COMMIT');
eventually(current('immediate'), 'an immediate view that fell behind catches up');

eventually(current('scheduled'), 'a schedule repeats');
sql(q{BEGIN; INSERT INTO sale VALUES (1, 2); PREPARE TRANSACTION 'late'});
eventually(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'livemv worker'},
    'an idle worker disconnects');
sql(q{COMMIT PREPARED 'late'});
eventually(current('immediate') . ' AND ' . current('soon'), 'a late commit is folded');
is(sql($files), $files_before, 'nothing was swapped');

# A failing view.
sql('INSERT INTO risk VALUES (0)');
my $error = q{last_error FROM livemv.status WHERE view = 'failing'::regclass};
eventually("(SELECT $error) = 'division by zero'", 'a failure is recorded');
for my $round (1 .. 3) {
    sql('INSERT INTO sale VALUES (1, 3)');
    eventually(current('soon'), 'other views go on');
}
my $warning = qr/^([\d.]+)[ ]WARNING:[^\n]*public[.]failing/xms;
$node->wait_for_log(qr/$warning.*$warning/xms);
my @failed_at = slurp_file($node->logfile) =~ /$warning/gxms;
cmp_ok($failed_at[1] - $failed_at[0], '>', 0.5, 'it is not retried in every round');
sql('DELETE FROM risk');
eventually(current('failing') . " AND (SELECT $error) IS NULL", 'the view recovers');

# A locked source, and a slow view.
my $locker = $node->background_psql('postgres');
sql('ALTER DATABASE postgres SET livemv.worker = off; TRUNCATE risk');
$locker->query_safe('BEGIN; LOCK risk');
sql('ALTER DATABASE postgres RESET livemv.worker; INSERT INTO sale VALUES (1, 4)');
eventually(current('soon'), 'a lock holds up no other view');
$locker->quit;
eventually(current('failing'), 'and its own only while it lasts');

sql('INSERT INTO slow VALUES (600)');
my $sleeper = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND backend_type = 'livemv worker'
                AND query = 'livemv: refreshing public.sleeping'};
eventually("count(*) = 1 $sleeper", 'pg_stat_activity says what a worker is doing');
sql('INSERT INTO sale VALUES (1, 5)');
eventually(current('soon'), 'a slow view holds up no other');
is(sql(q{SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'}), 0, 'no exclusive lock');
sql("SELECT pg_cancel_backend(pid) $sleeper");
eventually(current('sleeping'), 'a worker outlives a cancel');

# The clock.
live('clock', 'SELECT now() AS at',
    q{refresh_every => '1 hour', max_staleness => '1 second', on_stale => 'serve'});
my $first = sql('SELECT at FROM clock');
eventually("at > '$first' FROM clock", 'max_staleness hastens a view that reads the clock');
sql('DROP MATERIALIZED VIEW clock');

# Views that hear nothing of another's backlog, and the log's space once nobody needs that.
sql(<<'SQL');
CREATE TABLE visit (page int, note text);
CREATE MATERIALIZED VIEW pages WITH (livemv.maintenance = deferred, livemv.refresh_every = '1 hour') AS
  SELECT page, max(note) FROM visit GROUP BY page;
CREATE MATERIALIZED VIEW front WITH (livemv.maintenance = auto) AS SELECT count(*) FROM visit WHERE page = 0;
INSERT INTO visit SELECT i, repeat('x', 1000) FROM generate_series(1, 5000) i;
SQL
eventually(q{folds > 1 FROM livemv.status_of('front')}, "a view is moved past another's backlog");
my $size = q{pg_total_relation_size('livemv.log')};
is(sql("SELECT $size > 4e6"), 't', 'which is still in the log');
sql('DROP MATERIALIZED VIEW pages');
eventually("$size < 1e6", 'the log gives back the space of a dropped view');

# A sweep takes the log rows of a view with a marker, and keeps their age.
sql(<<'SQL');
CREATE TABLE aged AS SELECT 1 AS v;
CREATE MATERIALIZED VIEW bounded WITH (livemv.maintenance = deferred, livemv.refresh_every = '1 hour') AS
  SELECT sum(v) FROM aged;
INSERT INTO aged VALUES (2);
SQL
my $logged_by = sql('SELECT now()');
sql('TRUNCATE aged');
eventually(q{count(*) = 0 FROM livemv.log WHERE source / 2 = 'aged'::regclass::bigint}, 'a marker frees the log');
is(sql("SELECT now() - lag < '$logged_by' FROM livemv.status_of('bounded')"), 't', 'and the lag stays');

# A writer does not wait long for the log.
my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; REINDEX TABLE livemv.log');
is(sql(q{INSERT INTO sale VALUES (1, 1); SELECT stale_reason FROM livemv.status_of('hourly')}) ne q{},
    1, 'a write passes a locked log');
$holder->quit;
eventually(current('soon'), 'and its views catch up');

done_testing();
