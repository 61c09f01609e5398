# Real clients see no difference between a query that is rewritten and one that is not.
#
# Each program of clients/ runs its cases with livemv.rewrite off and on. For each run it prints the
# case, the setting, how many queries were rewritten, and all that it saw, separated by tabs.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('node');
$node->init;
$node->append_conf('postgresql.conf', <<'CONF');
shared_preload_libraries = 'livemv'
listen_addresses = '127.0.0.1'
livemv.allowance = 10min
log_statement = none
timezone = 'UTC'
CONF

# JDBC has no Unix sockets. Anybody on the machine can reach a port, so that one needs a password.
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all all trust\nhost postgres app 127.0.0.1/32 scram-sha-256");
$node->start;

my $password = $node->safe_psql('postgres', 'SELECT gen_random_uuid()');
$node->safe_psql('postgres', "CREATE ROLE app LOGIN PASSWORD '$password'");
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE shops (id serial PRIMARY KEY, name varchar(20) NOT NULL, region char(4));
CREATE TABLE orders (id serial PRIMARY KEY, shop int NOT NULL REFERENCES shops, day date NOT NULL,
  status varchar(8), items smallint NOT NULL, total numeric(10, 2));
INSERT INTO shops (name, region) VALUES ('Ayr', 'n'), ('Bath', 's'), ('Cork', NULL);
INSERT INTO orders (shop, day, status, items, total)
  SELECT 1 + i % 3, date '2025-01-25' + i % 11, (ARRAY['paid', 'open', NULL, 'paid'])[1 + i % 4],
         i % 7, i % 1000 / 8.0
  FROM generate_series(1, 20000) i;
CREATE MATERIALIZED VIEW daily WITH (livemv.maintenance = immediate) AS
  SELECT shop, day, status, count(*) AS n, sum(items) AS items, sum(total), count(total), max(total)
  FROM orders GROUP BY shop, day, status;
ANALYZE;
GRANT SELECT, INSERT ON shops, orders TO app;
CREATE FUNCTION rewrites() RETURNS bigint RETURN (SELECT rewrites FROM livemv.status);
SQL

local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER PGPASSWORD)} =
  ($node->host, $node->port, 'postgres', 'app', $password);

# `%rewrites` has each case of the client, and how many of its queries the view must answer.
sub check {
    my ($client, $command, %rewrites) = @_;
    my ($output, $errors, %count, %seen);
    ok(IPC::Run::run($command, '>', \$output, '2>', \$errors), "$client runs") or diag($errors);
    for (split /\n/xms, $output) {
        my ($case, $setting, $count, $seen) = split /\t/xms;
        $count{$case}{$setting} = $count;
        $seen{$case}{$setting} = $seen;
    }
    is_deeply(\%count, { map { $_ => { off => 0, on => $rewrites{$_} } } keys %rewrites },
        "$client is rewritten");
    for my $case (sort keys %rewrites) {
        like($seen{$case}{off}, qr/\d[.]\d\d/xms, "$client sees totals: $case");
        is($seen{$case}{on}, $seen{$case}{off}, "$client sees the same: $case");
    }
    return;
}

my @python = ($ENV{PYTHON}, '-B');
check('psql', [@python, 't/clients/with_psql.py'],
    plain => 1, described => 0, prepared => 8, fetch_count => 1, scroll => 1, held => 1, copy => 1);
check('psycopg', [@python, 't/clients/with_psycopg.py'],
    text => 1, binary => 1, prepared => 12, own_writes => 8, cursor => 1, pipeline => 3, copy => 1);
check('SQLAlchemy', [@python, 't/clients/with_sqlalchemy.py'],
    grouped => 1, joined => 1, counted => 2, subquery => 1, bucketed => 1, flushed => 2, streamed => 1);
SKIP: {
    skip 'Java is not installed', 1 if !grep { -x "$_/javac" } split /:/xms, $ENV{PATH};
    check('JDBC', [qw(java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC t/clients/WithJdbc.java)],
        statement => 1, prepared => 16, own_writes => 8, fetch_size => 1, max_rows => 1, described => 1);
}

done_testing();
