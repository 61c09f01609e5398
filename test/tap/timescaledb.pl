# Views on hypertables, through every way in which their rows change. It needs TimescaleDB.
use strict;
use warnings;

use Nodes qw(start_node sql error_of await);
use Test::More;

my $node = start_node('main', "max_worker_processes = 16\n");
plan skip_all => 'TimescaleDB is not installed in this server'
  if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'timescaledb'});
$node->append_conf('postgresql.conf', <<'CONF');
shared_preload_libraries = 'timescaledb, livemv'
timescaledb.telemetry_level = off
client_min_messages = error
CONF
$node->restart;

my $query = 'SELECT device, count(*), sum(v) FROM readings GROUP BY device';
my $rows  = q{SELECT day, i % 3, i FROM generate_series(%d, %d) day, generate_series(1, 30) i};
sql('CREATE EXTENSION timescaledb');
sql(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE readings (day int NOT NULL, device int, v int);
INSERT INTO readings @{[ sprintf $rows, 0, 99 ]};
CREATE MATERIALIZED VIEW eager WITH (livemv.maintenance = immediate, livemv.fold_timeout = '1min') AS $query;
CREATE MATERIALIZED VIEW lazy WITH (livemv.maintenance = deferred) AS $query;
CREATE FUNCTION chunk(day int) RETURNS regclass LANGUAGE sql AS \$\$
  SELECT format('%I.%I', chunk_schema, chunk_name)::regclass FROM timescaledb_information.chunks
  WHERE hypertable_name = 'readings' AND day >= range_start_integer AND day < range_end_integer \$\$;
CREATE FUNCTION compressed(day int) RETURNS regclass LANGUAGE sql AS \$\$
  SELECT compress_relid FROM _timescaledb_catalog.compression_settings WHERE relid = chunk(day) \$\$;
CREATE FUNCTION today() RETURNS int STABLE RETURN 200;
SQL

sub expected { return sql("SET livemv.rewrite = off; $query ORDER BY 1"); }

# The views are right at once, and their stored rows once the worker has run.
sub check {
    my ($name) = @_;
    my $expected = expected();
    is(sql("SET livemv.rewrite = force; $query ORDER BY 1; TABLE eager ORDER BY 1; TABLE lazy ORDER BY 1"),
        join("\n", ($expected) x 3), "$name: reads");
    await(q{SELECT livemv.is_fresh('eager') AND livemv.is_fresh('lazy')}, "$name: fresh");
    is(sql('SET livemv.on_stale = serve; TABLE eager ORDER BY 1; TABLE lazy ORDER BY 1'),
        "$expected\n$expected", "$name: stored rows");
    return;
}

my $copy = "COPY readings FROM STDIN;\n" . ("%1\$d\t1\t5\n" x 20) . "\\.\n";
my $direct = 'SET timescaledb.enable_direct_compress_insert = on; SET timescaledb.enable_direct_compress_copy = on;';
my @changes = (
    q{SELECT create_hypertable('readings', by_range('day', 10), migrate_data => true)},
    'INSERT INTO readings VALUES (1, 1, 1)',
    'INSERT INTO readings VALUES (100, 1, 1)',
    'SET session_replication_role = replica; INSERT INTO readings VALUES (101, 1, 1), (110, 1, 1)',
    sprintf($copy, 2),
    sprintf($copy, 120),
    'UPDATE readings SET v = v + 1 WHERE device = 1',
    'MERGE INTO readings USING (VALUES (85)) s (d) ON day = d AND v < 0 WHEN NOT MATCHED THEN INSERT VALUES (d, 1, 1)',
    q{SELECT drop_chunks('readings', older_than => 10)},
    q{SELECT format('TRUNCATE %s', chunk(100)) \gexec},
    q{ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = 'device')},
    q{SELECT compress_chunk(c) FROM show_chunks('readings', older_than => 80) c},
    'INSERT INTO readings VALUES (11, 1, 1000)',
    'SELECT compress_chunk(chunk(11))',
    'UPDATE readings SET v = v + 1 WHERE day = 12 AND device = 2',
    'DELETE FROM readings WHERE day BETWEEN 20 AND 29 AND device = 1',
    'DELETE FROM readings WHERE device = 0',
    q{SELECT format('DELETE FROM %s WHERE device = 2', chunk(70)) \gexec},
    "$direct INSERT INTO readings " . sprintf($rows, 30, 31),
    "$direct INSERT INTO readings " . sprintf($rows, 130, 131),
    $direct . sprintf($copy, 32),
    q{SELECT format('TRUNCATE %s', chunk(40)) \gexec},
    q{SELECT format('TRUNCATE %s', compressed(50)) \gexec},
    q{SELECT format('DELETE FROM %s WHERE device = 1', compressed(60)) \gexec},
    'SELECT decompress_chunk(chunk(20))',
    q{SELECT format('CALL merge_chunks(%L::regclass, %L::regclass)', chunk(80), chunk(90)) \gexec},
    q{SELECT format('CALL split_chunk(%L, split_at => 90)', chunk(80)) \gexec},
    'INSERT INTO readings VALUES (81, 1, 1), (91, 1, 1)',
    q{SELECT reorder_chunk(chunk(80), 'readings_day_idx')},
    q{SELECT move_chunk(chunk(90), 'pg_default', 'pg_default', 'readings_day_idx')},
    q{SELECT format('CALL detach_chunk(%L)', chunk(120)) \gexec},
    (   map { "SET timescaledb.$_; SELECT livemv.refresh('eager', 'merge'), livemv.refresh('lazy', 'swap')" }
          ('restoring = on', 'enable_columnarscan = off')
    ),
    'VACUUM FULL readings');
for my $change (@changes) {
    sql($change);
    check($change =~ s/\n.*//xmsr);
}

my $recomputations = q{SELECT sum(recomputations) FROM livemv.status};
my $so_far = sql($recomputations);
sql('INSERT INTO readings VALUES (-5, 1, 1), (-15, 2, 2)');
sql(q{SELECT drop_chunks('readings', older_than => -10)});
check('chunks that come and go');
is(sql($recomputations), $so_far, 'are changes of their rows');

is(sql(<<'SQL'), "t\n205\nt\nf", 'time_bucket rolls up');
CREATE TABLE ticks AS SELECT timestamptz '2024-01-01 00:00+00' + i * interval '7 min' AS at FROM generate_series(1, 999) i;
CREATE MATERIALIZED VIEW hours WITH (livemv.maintenance = auto) AS SELECT time_bucket('1 hour', at), count(*) FROM ticks GROUP BY 1;
SET livemv.rewrite = force;
SELECT used FROM livemv.explain_rewrite($$SELECT time_bucket('1 day', at), count(*) FROM ticks GROUP BY 1$$);
SELECT count(*) FROM ticks GROUP BY time_bucket('1 day', at) ORDER BY time_bucket('1 day', at) LIMIT 1;
SELECT used FROM livemv.explain_rewrite($$SELECT date_trunc('month', at, 'UTC'), count(*) FROM ticks GROUP BY 1$$);
SELECT used FROM livemv.explain_rewrite($$SELECT time_bucket('90 min', at), count(*) FROM ticks GROUP BY 1$$);
DROP TABLE ticks CASCADE;
SQL

sql(q{SELECT livemv.is_fresh('eager'); SET timescaledb.restoring = on; SELECT livemv.refresh('eager', 'merge')});
check('a connection that turns TimescaleDB off later');

# A new worker, which has parsed no statement.
sql(q{ALTER SYSTEM SET livemv.worker = off; SELECT pg_reload_conf()});
$node->restart;
sql('INSERT INTO readings VALUES (140, 1, 1); ALTER SYSTEM RESET livemv.worker');
$node->restart;
check('a recomputation by the worker');

sql(<<'SQL');
SELECT set_integer_now_func('readings', 'today');
SELECT add_retention_policy('readings', drop_after => 170), add_compression_policy('readings', compress_after => 100);
SQL
await('SELECT chunk(20) IS NULL AND compressed(90) IS NOT NULL', 'the policies run');
check('policies');

sql(q{SELECT format('CREATE MATERIALIZED VIEW one WITH (livemv.maintenance = immediate) AS SELECT count(*) FROM %s', chunk(90)) \gexec});
is(sql(q{SELECT livemv.is_fresh('one')}), 'f', 'a view on one chunk is never fresh');

sql(<<'SQL');
CREATE MATERIALIZED VIEW weekly WITH (timescaledb.continuous) AS SELECT time_bucket(7, day), sum(v) FROM readings GROUP BY 1;
CREATE MATERIALIZED VIEW total WITH (livemv.maintenance = immediate, livemv.fold_timeout = '1min') AS SELECT sum(sum) FROM weekly;
INSERT INTO readings VALUES (91, 1, 1000);
CALL refresh_continuous_aggregate('weekly', NULL, NULL);
SQL
is(sql(q{SELECT sum, livemv.is_fresh('total') FROM total}),
    sql('SET livemv.rewrite = off; SELECT sum(v), true FROM readings'), 'a continuous aggregate as a source');

sql('DROP MATERIALIZED VIEW one; TRUNCATE readings; INSERT INTO readings VALUES (199, 1, 1)');
check('TRUNCATE');

# Plans that are made while the chunks are decompressed name no table of compressed rows.
sql(<<'SQL');
CREATE TABLE marks (day int NOT NULL, device int, v int);
SELECT create_hypertable('marks', by_range('day', 10));
INSERT INTO marks SELECT i, i % 2, i FROM generate_series(0, 19) i;
ALTER TABLE marks SET (timescaledb.compress, timescaledb.compress_segmentby = 'device');
SELECT compress_chunk(c) FROM show_chunks('marks') c;
CREATE MATERIALIZED VIEW lowest WITH (livemv.maintenance = immediate, livemv.fold_timeout = '1min')
  AS SELECT device, min(v) FROM marks GROUP BY device;
CREATE MATERIALIZED VIEW behind WITH (livemv.maintenance = manual, livemv.on_stale = compute) AS SELECT count(*) FROM marks;
SQL
my $decompress = q{SELECT FROM show_chunks('marks') c, decompress_chunk(c) d WHERE d IS NULL OR random() < 0};
is(sql(<<"SQL"), "10\n10", 'a fold after a rollback to a savepoint');
BEGIN;
DELETE FROM marks WHERE device = 0 AND day < 10;
SAVEPOINT outer_one; SAVEPOINT inner_one;
$decompress;
SELECT min FROM lowest WHERE device = 0;
RELEASE inner_one; ROLLBACK TO outer_one;
COMMIT;
SET livemv.on_stale = serve;
SELECT min FROM lowest WHERE device = 0;
SQL
is(sql("PREPARE p AS TABLE behind; BEGIN; $decompress; EXECUTE p; ROLLBACK; EXECUTE p"), "15\n15", 'a read after a rollback');

sql(<<'SQL');
CREATE TABLE events (day int NOT NULL);
CREATE TABLE before (day int NOT NULL, n bigint);
CREATE TABLE after (LIKE before);
SELECT create_hypertable('before', by_range('day', 10));
SQL
my $by_day = 'SELECT day, count(*) n FROM events GROUP BY day';
like(error_of("SELECT livemv.maintain_table('before', '$by_day')"), qr/TimescaleDB[ ]or[ ]Citus[ ]manages/xms, 'a hypertable cannot be maintained');
sql("SELECT livemv.maintain_table('after', '$by_day')");
is(sql(<<"SQL"), "t\nt\n1|2\n1|2\nTimescaleDB or Citus manages its rows", 'a maintained table that becomes one');
SELECT livemv.is_fresh('after');
SELECT created FROM create_hypertable('after', by_range('day', 10), create_default_indexes => false);
INSERT INTO events VALUES (1), (1);
ALTER TABLE events ADD note text;
SET livemv.rewrite = force;
$by_day;
TABLE after;
SELECT stale_reason FROM livemv.status WHERE view = 'after'::regclass;
SQL
sql(q{SELECT livemv.release_table('after')});

sql(<<'SQL');
CREATE TABLE totals (device int PRIMARY KEY, n bigint);
SELECT livemv.maintain_table('totals', 'SELECT device, count(*) n FROM marks GROUP BY device');
CREATE DATABASE restored;
SQL
my $dump = $node->basedir . '/dump';
$node->command_ok([qw(pg_dump -Fc -f), $dump, 'postgres'], 'a dump');
$node->safe_psql('restored', 'CREATE EXTENSION timescaledb; SELECT timescaledb_pre_restore()');
$node->command_ok([qw(pg_restore --exit-on-error -d restored), $dump], 'its restore');
my $stored = 'SET livemv.on_stale = serve; SELECT sum(n) FROM totals';
is($node->safe_psql('restored', $stored), 15, 'a maintained table keeps the rows of the dump');
$node->safe_psql('restored', 'SELECT timescaledb_post_restore()');
ok($node->poll_query_until('restored', q{SELECT livemv.is_fresh('totals') AND livemv.is_fresh('lowest')}), 'the worker takes over');
is($node->safe_psql('restored', "INSERT INTO marks VALUES (1, 1, 1); $stored"), 16, 'and writers fold');

done_testing();
