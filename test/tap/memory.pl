# A connection's memory stays flat. With LIVEMV_FULL_SIZE=1, that is over a million transactions and
# 10,000 cycles of enable and disable.
use strict;
use warnings;

use Nodes qw(start_node sql);
use Test::More;

my ($transactions, $cycles) = $ENV{LIVEMV_FULL_SIZE} ? (1_000_000, 10_000) : (2000, 100);

start_node('main', "livemv.rewrite = force\nlog_statement = none\njit = off\nautovacuum_naptime = 5");
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t AS SELECT i AS id, i % 10 AS k, 0 AS v FROM generate_series(1, 100) i;
CREATE INDEX ON t (id);
CREATE TABLE names AS SELECT k, k::text AS name FROM generate_series(0, 9) k;
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS
  SELECT name, avg(v) FROM t JOIN names USING (k) GROUP BY name;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS
  SELECT k, sum(v) FROM t GROUP BY k;
CREATE TABLE u (k int, v int);
CREATE MATERIALIZED VIEW cycled AS SELECT k, avg(v) FROM u GROUP BY k;

CREATE PROCEDURE transactions(count int) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1..count LOOP
    UPDATE t SET v = v + 1 WHERE id = 1 + i % 100;
    IF i % 50 < 2 THEN
      PERFORM avg FROM at_once;
      PERFORM sum(v) FROM t;
    END IF;
    IF i % 50 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
  END LOOP;
END $$;

CREATE PROCEDURE cycles(count int) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1..count LOOP
    PERFORM livemv.enable('cycled');
    COMMIT;
    INSERT INTO u VALUES (i % 3, i);
    COMMIT;
    PERFORM avg(v) FROM u;
    DELETE FROM u;
    PERFORM livemv.disable('cycled');
    COMMIT;
  END LOOP;
END $$;
SQL

# The first call fills the caches. Plans and the server's own are swept now and then, and so rise and fall.
sub stays_flat {
    my ($procedure, $count) = @_;
    my $used = <<'SQL';
SELECT sum(used_bytes) FILTER (WHERE name IN ('CacheMemoryContext', 'livemv plan')),
       sum(used_bytes) FILTER (WHERE name NOT IN ('CacheMemoryContext', 'livemv plan', 'PgStat Pending'))
FROM pg_backend_memory_contexts
SQL
    my $warm = int($count / 10);
    my (undef, $before, $after) = map { [ split /[|]/xms ] } split /\n/xms,
      sql("$used; CALL $procedure($warm); $used; CALL $procedure($count); $used");
    note "$count $procedure: from @{$before} to @{$after} bytes";
    cmp_ok($after->[0] - $before->[0], '<', 200_000, "$procedure: the server's caches");
    cmp_ok($after->[1] - $before->[1], '<', 8192, "$procedure: all other memory");
    return;
}

stays_flat('transactions', $transactions);
stays_flat('cycles', $cycles);
is(sql('SELECT sum(livemv.verify(view)) FROM livemv.status'), 0, 'the views are right');

done_testing();
