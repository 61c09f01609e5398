# What a dump must carry besides views: trust, and side relations that hold a table's rows.
use strict;
use warnings;

use Nodes qw(start_node sql);
use Test::More;

my $node = start_node('main', 'livemv.worker = off');

sql(<<'SQL');
CREATE DATABASE restored;
CREATE EXTENSION livemv;
CREATE ROLE analyst;
CREATE TABLE t AS SELECT 1 AS k, 1 AS v;
GRANT SELECT, TRIGGER ON t TO analyst;
CREATE MATERIALIZED VIEW sums AS SELECT k, sum(v) FROM t GROUP BY k;
ALTER MATERIALIZED VIEW sums OWNER TO analyst;
SELECT livemv.enable('sums'), livemv.trust('analyst', 't');
CREATE MATERIALIZED VIEW kinds WITH (livemv.maintenance = immediate) AS
  SELECT r::text, n FROM (SELECT t AS r, count(*) AS n FROM t GROUP BY t) s;
SQL

my $dump = $node->basedir . '/dump';
$node->command_ok(['pg_dump', '-Fc', '-f', $dump, 'postgres'], 'dump');
$node->command_ok(['pg_restore', '--exit-on-error', '-d', 'restored', $dump], 'restore');

is($node->safe_psql('restored', <<'SQL'), 'sums', 'a trusted role stays so');
SET livemv.rewrite = force;
SELECT view FROM livemv.explain_rewrite('SELECT sum(v) FROM t') WHERE used;
SQL
is($node->safe_psql('restored', <<'SQL'), '(1,1,new)|1', 'the table can still be altered');
ALTER TABLE t ADD COLUMN note text DEFAULT 'new';
SET livemv.on_stale = error;
TABLE kinds;
SQL

done_testing();
