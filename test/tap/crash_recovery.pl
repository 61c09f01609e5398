# Crashes in the middle of folds, two-phase commit across a restart, and unlogged sources.
use strict;
use warnings;

use Nodes qw(start_node sql await);
use Test::More;

my $node = start_node('main', <<'CONF');
max_prepared_transactions = 4
livemv.worker = off
livemv.rewrite = force
CONF

sub configure {
    my ($line) = @_;
    $node->append_conf('postgresql.conf', $line);
    return;
}

sub restart {
    my ($mode) = @_;
    $node->stop($mode);
    $node->start;
    return;
}

my $pairs       = 'SELECT k, x, y FROM a JOIN b USING (k)';
my %definitions = (
    pairs  => $pairs,
    logged => $pairs,
    marked => $pairs,
    sums   => 'SELECT k, avg(x) FROM a GROUP BY k',
    above  => "SELECT k, count(*), max(y) FROM ($pairs) p GROUP BY k",
);

# The trap springs in the last stage of the last view, when everything before it has been written.
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE a AS SELECT i % 10 AS k, i AS x FROM generate_series(1, 200) i;
CREATE TABLE b AS SELECT i AS k, i AS y FROM generate_series(0, 9) i;
CREATE FUNCTION trap(n numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS \$\$
BEGIN
  IF current_setting('test.trap', true) = 'on' THEN PERFORM pg_sleep(600); END IF;
  RETURN n;
END \$\$;
CREATE MATERIALIZED VIEW pairs WITH (livemv.maintenance = immediate) AS $pairs;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS $pairs;
CREATE MATERIALIZED VIEW marked WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS $pairs;
CREATE MATERIALIZED VIEW sums WITH (livemv.maintenance = immediate) AS $definitions{sums};
CREATE MATERIALIZED VIEW above WITH (livemv.maintenance = immediate, livemv.fold_timeout = '10 min')
  AS SELECT k, trap(count(*))::bigint AS count, max(y) FROM pairs GROUP BY k;
SQL

sub are_right {
    my ($behind, $name) = @_;
    my $rows   = q{SELECT '%s', count(*), sum(hashtext(r::text)) FROM (%s) r;};
    my @views  = sort keys %definitions;
    my $plain  = join "\n", map { sprintf $rows, $_, $definitions{$_} } @views;
    my $named  = join "\n", map { sprintf $rows, $_, "TABLE $_" } @views;
    my $answer = sql("SET livemv.rewrite = off; $plain");
    is(sql("$named $plain"), "$answer\n$answer", "$name: by name and rewritten");
    is(sql(<<'SQL'), "$behind|0", "$name: stored and pending rows");
SELECT string_agg(view::text, ' ' ORDER BY view::text) FILTER (WHERE NOT fresh),
       sum(livemv.verify(view))
         FILTER (WHERE fresh OR maintenance <> 'manual' AND stale_reason !~ 'truncated')
FROM livemv.status
SQL
    return;
}

# Another commit flushes what the sleeper has written, so that recovery replays it.
sub crash_in_trap {
    my ($name) = @_;
    await(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, $name);
    sql('CREATE TABLE flushed (); DROP TABLE flushed');
    configure("test.trap = off\nlivemv.worker = off");
    restart('immediate');
    return;
}

sub crash_during {
    my ($command, $name) = @_;
    my $session = $node->background_psql('postgres', on_error_stop => 0);
    $session->query_until(qr/begun/xms, "SET test.trap = on;\n\\echo begun\n$command;\n");
    crash_in_trap($name);
    $session->{run}->finish;
    return;
}

crash_during('INSERT INTO a VALUES (1, 1000), (2, 2000)', 'a commit is folding');
is(sql('SELECT count(*) FROM a'), 200, 'the crash loses that transaction');
are_right(q{}, 'and its folds');

sql('INSERT INTO a VALUES (1, 1000)');
restart('immediate');
are_right('logged marked', 'a crash after a commit');

sql(q{SELECT FROM livemv.enable('above', maintenance => 'deferred'); DELETE FROM a WHERE k = 3});
crash_during(q{SELECT livemv.refresh('logged'), livemv.refresh('above')}, 'a refresh is folding');
are_right('above logged marked', 'a crash in a refresh');

configure("test.trap = on\nlivemv.worker = on");
restart('fast');
crash_in_trap('the worker is folding');
sql(q{SELECT livemv.refresh('logged')});
are_right('above marked', 'a crash in the worker');

configure('livemv.worker = on');
restart('fast');
await(q{SELECT livemv.is_fresh('above')}, 'the next worker does that work');
configure('livemv.worker = off');
sql(q{SELECT livemv.enable('above', maintenance => 'immediate')});

# Each prepared transaction inserts one side of a match, and others fold past them.
my $k = 100;
for my $mode (qw(fast immediate)) {
    $k++;
    sql(<<"SQL");
BEGIN; INSERT INTO a VALUES ($k, 1); UPDATE a SET x = x + 1 WHERE k = 4; PREPARE TRANSACTION 'a';
BEGIN; INSERT INTO b VALUES ($k, 2); PREPARE TRANSACTION 'b';
BEGIN; DELETE FROM b WHERE k = 4; PREPARE TRANSACTION 'undone';
INSERT INTO a VALUES ($k, 3);
SQL
    restart($mode);
    sql("INSERT INTO b VALUES ($k, 4); SELECT livemv.refresh('logged'), livemv.refresh('marked')");
    are_right('marked', "prepared before a restart ($mode), and holding a marker");
    sql(q{COMMIT PREPARED 'a'});
    are_right('above logged marked pairs sums', 'one side committed');
    sql("INSERT INTO a VALUES ($k, 5); ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'b'");
    are_right('above logged marked pairs', 'both sides committed');
    sql("INSERT INTO b VALUES ($k, 6)");
    are_right('logged marked', 'the next writer folds them');
}

sql(q{BEGIN; TRUNCATE b; INSERT INTO b VALUES (1, 1); PREPARE TRANSACTION 'truncated'});
restart('immediate');
sql(q{INSERT INTO a VALUES (1, 7); COMMIT PREPARED 'truncated'; INSERT INTO a VALUES (1, 8)});
are_right('logged marked', 'a prepared TRUNCATE');

sql('ALTER TABLE b SET UNLOGGED; INSERT INTO b VALUES (2, 2)');
restart('immediate');
is(sql('SELECT count(*) FROM b'), 0, 'a crash empties an unlogged source');
is(sql("TABLE pairs; TABLE logged; TABLE marked; TABLE above; $pairs"), q{}, 'and so its views');
sql(q{INSERT INTO b VALUES (5, 5); SELECT livemv.refresh('logged')});
are_right('marked', 'the next fold recomputes them');

configure('livemv.worker = on');
restart('immediate');
await(q{SELECT bool_and(fresh) FROM livemv.status WHERE maintenance <> 'manual'},
    'or the worker does');
are_right('marked', 'with no write');

done_testing();
