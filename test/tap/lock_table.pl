# The server's lock table bounds the views on a source, and no write fails within that bound.
use strict;
use warnings;

use Nodes qw(start_node sql error_of await);
use Test::More;

my $node = start_node('main', <<'CONF');
max_locks_per_transaction = 10
max_connections = 5
superuser_reserved_connections = 0
livemv.worker = off
CONF
my $create = 'CREATE MATERIALIZED VIEW v%1$s WITH (livemv.maintenance = immediate) AS '
  . 'SELECT k, avg(v) FROM t WHERE v < %1$s GROUP BY k';
my $refusal = error_of(<<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE t (k int, v int);
SELECT format('$create', i) FROM generate_series(1, 1000) i \\gexec
SQL
my $views = sql('SELECT count(*) FROM livemv.status');
like($refusal, qr/cannot[ ]be[ ]live\nDETAIL:[ ]+$views[ ]live[ ]views[ ]read[ ]public[.]t[ ]/xms,
    'one view too many is refused');

sql('INSERT INTO t VALUES (1, 0)');
like(sql('SELECT DISTINCT stale_reason FROM livemv.status WHERE NOT fresh'),
    qr/\A[^\n]*max_locks_per_transaction[^\n]*\z/xms, 'a commit leaves some behind, and says why');
is(sql("SELECT k FROM v1 UNION ALL SELECT k FROM v$views"), "1\n1", 'reads are right');

sql('ALTER SYSTEM SET livemv.worker = on');
$node->restart;
await('SELECT bool_and(fresh) FROM livemv.status', 'the worker folds those');

done_testing();
