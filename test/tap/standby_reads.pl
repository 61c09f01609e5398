# A hot standby rewrites and compensates, and maintains its views once it is promoted.
use strict;
use warnings;

use Nodes qw(start_node);
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = start_node('primary', <<'CONF', allows_streaming => 1);
livemv.rewrite = force
livemv.worker = off
CONF
$primary->safe_psql('postgres', <<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE orders AS SELECT i % 3 AS shop, 1 AS total FROM generate_series(1, 3000) i;
CREATE MATERIALIZED VIEW sums AS SELECT shop, sum(total) FROM orders GROUP BY shop;
CREATE MATERIALIZED VIEW maxima AS SELECT shop, max(total) FROM orders GROUP BY shop;
ANALYZE orders;
SELECT livemv.enable('sums', maintenance => 'deferred', refresh_every => '1 day');
SELECT livemv.enable('maxima');
SQL

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub change {
    my ($sql) = @_;
    $primary->safe_psql('postgres', $sql);
    $primary->wait_for_catchup($standby);
    return;
}

sub reads {
    my ($query, $answer, $route, $name) = @_;
    is($standby->safe_psql('postgres', $query), $answer, "$name: the answer");
    like($standby->safe_psql('postgres', "EXPLAIN ANALYZE $query"), $route, "$name: the route");
    return;
}

my $sum = 'SELECT sum(total) FROM orders';
my $max = 'SELECT max(total) FROM orders';
reads($sum, 3000, qr/sums,[ ]stored/xms, 'fresh');

change('INSERT INTO orders VALUES (1, 500), (7, 20)');
reads($sum, 3520, qr/sums,[ ]compensated/xms, 'pending');
reads('SELECT sum FROM sums WHERE shop = 7', 20, qr/sums,[ ]compensated/xms, 'pending, by name');
reads($max, 500, qr/maxima,[ ]stored/xms, 'immediate');

change(q{SELECT livemv.refresh('sums')});
reads($sum, 3520, qr/sums,[ ]stored/xms, 'folded');

# A rewrite of the log freezes its rows, and cancels no query of a standby.
my $old = $standby->background_psql('postgres');
is($old->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $sum"), 3520, 'an old snapshot');
change('INSERT INTO orders VALUES (1, 5); VACUUM FULL livemv.log');
is($old->query_safe($sum), 3520, 'does not see the later rows of a log that was rewritten');
$old->quit;
reads($sum, 3525, qr/sums,[ ]compensated/xms, 'a new one reads that log');

change('BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO orders VALUES (1, -5); COMMIT');
reads($max, 500, qr/maxima,[ ]compensated/xms, 'an auto view that a writer left behind');

change(q{SELECT livemv.invalidate_candidate('sums')});
reads($sum, 3520, qr/\A(?!.*sums)/xms, 'withdrawn');
my (undef, undef, $error) = $standby->psql('postgres', q{SELECT livemv.refresh_candidate('sums')});
like($error, qr/read-only[ ]transaction/xms, 'the set cannot be changed on a standby');

$standby->promote;
$standby->safe_psql('postgres', 'INSERT INTO orders VALUES (1, 900)');
reads($max, 900, qr/maxima,[ ]stored/xms, 'promoted');

done_testing();
