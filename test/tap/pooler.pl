# Eight pgbench clients share three connections through PgBouncer in transaction mode. They write to
# several views and compare rewritten answers with plain ones, while VACUUM FULL goes round.
use strict;
use warnings;

use IPC::Run;
use Nodes qw(start_node sql await);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_node('main', "livemv.rewrite = force\nlog_statement = none\njit = off");
my %views = (
    sums    => [ immediate => 'SELECT shop, count(*), sum(total) FROM orders GROUP BY shop' ],
    peaks   => [ deferred  => 'SELECT client, max(total) FROM orders GROUP BY client' ],
    regions => [ immediate => 'SELECT region, sum(total) FROM orders JOIN shops USING (shop) GROUP BY 1' ],
);
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE orders (client int, shop int, total int);
CREATE TABLE shops (client int, shop int, region int);
CREATE PROCEDURE compare(query text) LANGUAGE plpgsql AS $$
DECLARE
  digest text := format('SELECT array_agg(r::text ORDER BY r::text) FROM (%s) r', query);
  rewritten text[];
  plain text[];
BEGIN
  EXECUTE digest INTO rewritten;
  SET LOCAL livemv.rewrite = off;
  EXECUTE digest INTO plain;
  SET LOCAL livemv.rewrite = force;
  ASSERT rewritten IS NOT DISTINCT FROM plain, format('%s is not %s', rewritten, plain);
END $$;
SQL
my $compare = q{};
for my $name (sort keys %views) {
    my ($maintenance, $query) = @{ $views{$name} };
    sql("CREATE MATERIALIZED VIEW $name WITH (livemv.maintenance = $maintenance) AS $query");
    $compare .= "CALL compare('$query');\n";
}

# It listens on a socket in the tests' private folder, and nowhere else.
my $folder = $node->basedir;
my ($host, $port, $pooled) = ($node->host, $node->port, $node->port + 1);
my $user = sql('SELECT current_user');
append_to_file("$folder/pgbouncer.ini", <<"INI");
[databases]
postgres = host=$host port=$port user=$user
[pgbouncer]
unix_socket_dir = $host
listen_port = $pooled
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
INI
my $pooler = IPC::Run::start([ 'pgbouncer', "$folder/pgbouncer.ini" ],
    '>', "$folder/pgbouncer.log", '2>&1');
END { local $? = $?; $pooler->kill_kill if $pooler }
for (1 .. 1800) { last if -S "$host/.s.PGSQL.$pooled"; usleep(100_000); }

# No two clients share a row, so without the views nothing could fail.
my $writes = <<'SQL';
\set shop random(1, 5)
INSERT INTO shops VALUES (:client_id, :shop, :shop % 2);
INSERT INTO orders VALUES (:client_id, :shop, 10), (:client_id, 6 - :shop, :shop);
UPDATE orders SET total = total + 1 WHERE client = :client_id AND shop = :shop;
DELETE FROM shops WHERE client = :client_id AND shop = 6 - :shop;
SQL
my %scripts = (
    committed  => "BEGIN;\n${writes}COMMIT;\n",
    repeatable => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$writes${compare}COMMIT;\n",
    undone     => "BEGIN;\n${writes}ROLLBACK;\n",
    reading    => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n${compare}COMMIT;\n",
);
append_to_file("$folder/$_", $scripts{$_}) for keys %scripts;

my $report = q{};
my $load = IPC::Run::start(
    [
        qw(pgbench --no-vacuum --client 8 --transactions 40 --host), $host, '--port', $pooled,
        (map { ('--file', "$folder/$_") } sort keys %scripts), 'postgres',
    ],
    '>', \$report, '2>&1');
await('SELECT count(*) > 0 FROM orders', 'the load has begun');
sql(<<'SQL');
SELECT 'VACUUM FULL ' || oid::regclass FROM pg_class
WHERE relkind IN ('r', 'm') AND relnamespace::regnamespace::text IN ('public', 'livemv_store') \gexec
SQL
ok($load->finish, 'no client fails') or diag $report;
like($report, qr{processed:[ ]320/320}xms, 'and no transaction');

# With the catalogs, in a connection that has cached nothing.
sql("VACUUM FULL; REINDEX DATABASE postgres; INSERT INTO orders VALUES (0, 1, 1); $compare");
await('SELECT bool_and(fresh) FROM livemv.status', 'the views catch up');
is(sql('SELECT sum(livemv.verify(view)), bool_and(rewrites > 0) FROM livemv.status'),
    '0|t', 'each is right, and has answered queries');

done_testing();
