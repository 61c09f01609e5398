# The background worker in livemv.progress, and work whose process is terminated.
use strict;
use warnings;

use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('node');
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE FUNCTION hang(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN IF n = 2 THEN PERFORM pg_sleep(3600); END IF; RETURN n; END $$;
CREATE TABLE source AS SELECT 1 AS n;
CREATE MATERIALIZED VIEW hung WITH (livemv.maintenance = deferred) AS SELECT hang(n) FROM source;
INSERT INTO source VALUES (2);
SQL

ok( $node->poll_query_until(
        'postgres',
        q{SELECT view, command, phase, backend_type ~ 'livemv' FROM livemv.progress }
            . 'JOIN pg_stat_activity USING (pid)',
        'hung|catch-up|folding|t'),
    'a catch-up is shown, with its worker');
is($node->safe_psql('template1', 'CREATE EXTENSION livemv; SELECT count(*) FROM livemv.progress'),
    0, 'in its own database only');

my $pid = sql('SELECT pid FROM livemv.progress');
$node->safe_psql('postgres',
    "ALTER DATABASE postgres SET livemv.worker = off; SELECT pg_terminate_backend($pid)");
ok($node->poll_query_until('postgres', "SELECT count(*) = 0 FROM livemv.progress WHERE pid = $pid"),
    'terminated work is no longer shown');

$node->stop;
done_testing();
