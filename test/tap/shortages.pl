# A view takes nothing that a statement needs: temporary space, time or room in the lock table.
use strict;
use warnings;

use Nodes qw(start_node sql error_of);
use Test::More;

my $node = start_node('main', <<'CONF');
max_locks_per_transaction = 32
max_connections = 5
superuser_reserved_connections = 0
livemv.worker = off
CONF
sql('CREATE EXTENSION livemv');

sub live {
    my ($name, $mode, $definition) = @_;
    return sql("CREATE MATERIALIZED VIEW $name WITH (livemv.maintenance = $mode) AS $definition");
}

sub status {
    my ($column, $view) = @_;
    return sql("SELECT $column FROM livemv.status WHERE view = '$view'::regclass");
}

# The changes take 1.5 MB, and the sort 1 MB.
my $little = q{SET work_mem = '64kB'; SET temp_file_limit = '2MB'};
my $rows = 'INSERT INTO t SELECT i %% 10, md5(i::text) FROM (SELECT generate_series(1, %d) i) s';
sql('CREATE TABLE t (k int, pad text)');
live('maxima', 'deferred', 'SELECT k, max(pad) FROM t GROUP BY k');
is(error_of(sprintf "$little; BEGIN; $rows; $rows ORDER BY 2; COMMIT", 18_000, 6000), q{},
    'spilled changes leave a sort its temporary space');
is(status('pending', 'maxima'), 24_000, 'and are all logged');
sql(sprintf "$little; $rows", 40_000);
like(status('stale_reason', 'maxima'), qr/no[ ]temporary[ ]space/xms, 'they keep to the limit themselves');

sql(<<'SQL');
DROP MATERIALIZED VIEW maxima;
CREATE FUNCTION twice(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 || $1; END';
SQL
live('doubled', 'deferred', 'SELECT twice(pad) AS pad FROM t');
sql(sprintf $rows, 15_000);
my $sort = 'SELECT count(*) FROM (SELECT md5(generate_series(1, 20000)::text) ORDER BY 1) s';
is(sql("$little; SELECT count(pad), ($sort) FROM doubled"), '79000|20000', 'so do the rows of an overlay');
my $forced = q{SET maintenance_work_mem = '1MB'; SET livemv.rewrite = force};
is(sql("$little; $forced; SELECT count(twice(pad)), ($sort) FROM t"), '79000|20000',
    'an overlay that would spill gives way to the sources');
sql(sprintf "BEGIN; TRUNCATE t; $rows; COMMIT", 40_000);
is(sql("$little; SELECT count(pad), ($sort) FROM doubled"), '40000|20000', 'and those of a definition');

sql(<<'SQL');
CREATE TABLE parted (k int, v int) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT 1, i % 9 FROM generate_series(1, 100000) i;
SQL
live('by_v', 'deferred', 'SELECT v, count(*) FROM parted GROUP BY v');
sql(q{SELECT livemv.enable('by_v', refresh_every => '1 hour')});
is(error_of(q{SET statement_timeout = '4s'; DO 'BEGIN PERFORM pg_sleep(2); DROP TABLE part; END'}), q{},
    'reading a dropped partition gives way to statement_timeout');
is(status('fresh, pending', 'by_v'), 'f|0', 'and leaves the view to be recomputed');

# Only maintenance calls the function, which would not return in time.
sql(<<'SQL');
CREATE TABLE s (v int);
CREATE FUNCTION slow(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN FOR i IN 1 .. v LOOP FOR j IN 1 .. v LOOP END LOOP; END LOOP; RETURN v; END';
SQL
live('slowly', 'immediate', 'SELECT v, slow(v) FROM s');
sql(q{SELECT livemv.enable('slowly', fold_timeout => '1 min')});
my $write = 'INSERT INTO s VALUES (1000000000)';
is(error_of("SET statement_timeout = '4s'; DO 'BEGIN FOR i IN 1 .. 20 LOOP $write; COMMIT; END LOOP; END'"), q{},
    'a fold gives way to statement_timeout');
is(status('stale_reason, last_error', 'slowly'), 'a writer was close to its own timeout|', 'and blames the writer');
SKIP: {
    skip 'transaction_timeout came with 17', 1 if sql('SHOW server_version_num') < 170_000;
    is(error_of("SET transaction_timeout = '4s'; $write"), q{}, 'and to transaction_timeout');
}

sql(<<'SQL');
CREATE TABLE d AS SELECT i AS id, 'n' || i AS name FROM generate_series(1, 3000) i;
CREATE TABLE f (day int, dim int) PARTITION BY LIST (day);
CREATE INDEX ON f (dim);
SELECT format('CREATE TABLE f%s PARTITION OF f FOR VALUES IN (%1$s)', generate_series(0, 139)) \gexec
INSERT INTO f SELECT i % 140, 1 + i % 10 FROM generate_series(1, 70000) i;
ANALYZE d, f;
SQL
live('named', 'immediate', 'SELECT day, name, count(*) AS n FROM f JOIN d ON d.id = f.dim GROUP BY 1, 2');
sql('INSERT INTO f VALUES (0, 1)');
is(status('fresh', 'named'), 't', 'a fold that reads no partition is done');
sql(q{UPDATE d SET name = 'x' WHERE id = 1});
like(status('last_error', 'named'), qr/max_locks_per_transaction/xms, 'one that would lock them all is not');

sub read_and_locks {
    my ($condition) = @_;
    return sql(<<"SQL");
BEGIN;
SELECT sum(n) FROM named WHERE $condition;
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '^f\\d+\$';
SQL
}
is(read_and_locks(q{name = 'x'}), "7001\n0", 'a compensated read keeps no partition locked');
my $query = 'SET livemv.rewrite = force; EXPLAIN SELECT name, count(*) FROM f JOIN d ON d.id = f.dim %s GROUP BY 1';
like(sql(sprintf $query, q{}), qr/named,[ ]compensated/xms, 'a rewritten query may use the locks that it has');
like(sql(sprintf $query, 'WHERE day = 0'), qr/cannot[ ]be[ ]compensated/xms, 'but adds only so many');
sql(q{SELECT livemv.refresh('named'); UPDATE d SET name = 'y' WHERE id > 2550});
is(read_and_locks('true'), "70001\n0", 'nor does a trial of the definition');
sql('BEGIN; SET LOCAL work_mem = 64; SET LOCAL temp_file_limit = 0; UPDATE d SET name = id; COMMIT');
is(read_and_locks('day = 0'), "501\n1", 'the definition locks the partitions that it reads');

done_testing();
