# A library and SQL of different versions fail no write, and ALTER EXTENSION ends the mismatch.
# scripts/test installs an update script from the version "older".
use strict;
use warnings;

use Nodes qw(start_node sql error_of await);
use Test::More;

my $node = start_node('main', 'livemv.rewrite = force');
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t AS SELECT 1 AS v;
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS SELECT sum(v) FROM t;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS SELECT max(v) FROM t;
CREATE MATERIALIZED VIEW plain AS TABLE t;
CREATE TABLE kept (count bigint CHECK (count < 4));
SELECT livemv.maintain_table('kept', 'SELECT count(*) FROM t');
UPDATE pg_extension SET extversion = 'older' WHERE extname = 'livemv';
SQL
$node->restart;

my $reads = 'SELECT * FROM at_once, logged, kept';
my $query = 'SELECT sum(v) FROM t';
like(error_of('INSERT INTO t VALUES (10)'), qr/\A[^\n]*WARNING:[^\n]*version[ ]older/xms,
    'a writer is warned');
is(sql("$reads; $query"), "11|10|2\n11", 'its write is there, and reads are right');
is(sql(q{SELECT count(*) FROM livemv.status WHERE NOT fresh AND stale_reason ~ 'version older'}),
    3, 'the views say why they are stale');
unlike(sql("EXPLAIN $query"), qr/stored|compensated/xms, 'nothing is rewritten');
like(error_of(q{SELECT livemv.enable('plain')}), qr/ERROR:.*ALTER[ ]EXTENSION[ ]livemv[ ]UPDATE/xms,
    'no view is enabled');

my $open = $node->background_psql('postgres');
$open->query('SET client_min_messages = error; INSERT INTO t VALUES (100)');

sql('ALTER EXTENSION livemv UPDATE');
is(sql(q{SELECT livemv.is_fresh('at_once'), livemv.is_fresh('kept')}),
    't|t', 'the update rebuilds the immediate views');
await(q{SELECT livemv.is_fresh('logged')}, 'and the worker the others');
is(sql("SET livemv.on_stale = error; $reads"), '111|100|3', 'with every write');

is($open->query(q{DELETE FROM t WHERE v = 10; SELECT livemv.is_fresh('at_once')}),
    't', 'a connection from before folds again');
like($open->query("EXPLAIN $query"), qr/at_once,[ ]stored/xms, 'and rewrites');
$open->quit;

done_testing();
