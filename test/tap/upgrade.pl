# pg_upgrade refreshes nothing, so rows, state and pending changes must all come through it.
# LIVEMV_OLD_INSTALL may name another installation that has livemv, to upgrade from.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $old = PostgreSQL::Test::Cluster->new('old', install_path => $ENV{LIVEMV_OLD_INSTALL});
my $new = PostgreSQL::Test::Cluster->new('new');
for my $node ($old, $new) {
    $node->init(extra => ['--data-checksums']);
    $node->append_conf('postgresql.conf', "shared_preload_libraries = 'livemv'\nlivemv.worker = off");
}

$old->start;
$old->safe_psql('postgres', <<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t AS SELECT i % 3 AS k, i::numeric AS v FROM generate_series(1, 30) i;
CREATE MATERIALIZED VIEW eager WITH (livemv.rewrite) AS SELECT k, avg(v) FROM t GROUP BY k;
CREATE MATERIALIZED VIEW lazy WITH (livemv.maintenance = deferred, livemv.refresh_every = '1h')
  AS SELECT k, avg(v) FROM t GROUP BY k;
CREATE MATERIALIZED VIEW by_hand WITH (livemv.maintenance = manual) AS SELECT count(*) FROM t;
CREATE TABLE kept (gone text, k int PRIMARY KEY, n bigint);
ALTER TABLE kept DROP gone;
SELECT livemv.maintain_table('kept', 'SELECT k, count(*) FROM t GROUP BY k');
INSERT INTO t VALUES (1, 100), (5, 5);
CREATE TABLE raw AS SELECT date '2001-01-01' AS day;
CREATE TABLE history (day date);
SELECT livemv.maintain_table('history', 'TABLE raw'), livemv.freeze('history', 'day', '1 year');
TRUNCATE raw;
CREATE TABLE u (v int);
CREATE MATERIALIZED VIEW behind WITH (livemv.maintenance = auto) AS SELECT sum(v) FROM u;
CREATE MATERIALIZED VIEW further WITH (livemv.maintenance = deferred) AS SELECT count(*) FROM u;
SET default_transaction_isolation = serializable;
INSERT INTO u VALUES (1);
SELECT livemv.refresh('behind');
INSERT INTO u VALUES (2);
SQL

# Recent minor releases give every column an option, which an earlier minor release of a later
# version refuses.
$old->safe_psql('postgres', 'UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL')
  if $ENV{LIVEMV_OLD_INSTALL};
$old->stop;

chdir ${PostgreSQL::Test::Utils::tmp_check} or BAIL_OUT('cannot enter the scratch folder');
command_ok(
    [
        'pg_upgrade', '--no-sync', '-s', $new->host, '-p', $old->port, '-P', $new->port,
        '-d', $old->data_dir, '-D', $new->data_dir,
        '-b', $old->config_data('--bindir'), '-B', $new->config_data('--bindir'),
    ],
    'pg_upgrade')
  or diag map { substr slurp_file($_), -2000 } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*dump*';
$new->start;

sub run { return $new->safe_psql('postgres', shift) }

is(run('SELECT count, livemv.is_fresh($$by_hand$$) FROM by_hand'), '30|f', 'stale stays stale');
is(run("SELECT pending FROM livemv.status WHERE view = 'lazy'::regclass"), 2, 'the log is kept');
is(run(q{SELECT livemv.is_fresh('eager'), livemv.is_fresh('kept')}), 't|t', 'fresh stays fresh');
is(run(q{SELECT pending, livemv.verify(view) FROM livemv.status WHERE view = 'behind'::regclass}),
    '1|0', 'so is the position of a view that has folded a part of the log');
run('INSERT INTO t VALUES (1, 7); DELETE FROM t WHERE k = 2');
is(run("SELECT method FROM livemv.refresh('lazy')"), 'incremental', 'and can be folded');
is(run("SELECT livemv.is_fresh(v), livemv.verify(v) FROM unnest('{eager, lazy, kept}'::regclass[]) v"),
    "t|0\nt|0\nt|0", 'maintenance goes on');
is(run(q{SELECT deleted FROM livemv.refresh('history', 'merge'); TABLE history}), "0\n2001-01-01", 'frozen rows stay');

run('DROP MATERIALIZED VIEW eager, lazy, by_hand, behind, further; DROP TABLE kept, history');
is( run(<<'SQL'), 0, 'upgraded views leave nothing behind');
SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_')
     + (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^livemv_')
SQL

done_testing();
