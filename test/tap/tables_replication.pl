# A maintained table reaches a logical subscriber, and follows a commit in two phases.
use strict;
use warnings;
use MaintainedTables qw(create_tables fails_with);
use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', <<'CONF', allows_streaming => 'logical');
max_prepared_transactions = 2
livemv.worker = off
CONF

sql("CREATE DATABASE $_") for qw(original subscriber);
create_tables($node, 'original', '(1, 10), (2, 20)');

# The subscriber starts while one table is behind.
$node->safe_psql('original', <<'SQL');
INSERT INTO orders VALUES (2, 1);
ALTER TABLE counts REPLICA IDENTITY FULL;
CREATE PUBLICATION derived FOR TABLE totals, counts;
SELECT pg_create_logical_replication_slot('derived', 'pgoutput');
SQL
my $publisher = $node->connstr('original') =~ s/'//grxms;
$node->safe_psql('subscriber', <<"SQL");
CREATE TABLE totals (shop int PRIMARY KEY, revenue int);
CREATE TABLE counts (n bigint, shop int);
CREATE TABLE heard (operation text, shop int);
CREATE FUNCTION hear() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO public.heard VALUES (TG_OP, coalesce(NEW.shop, OLD.shop)); RETURN NULL; END';
CREATE TRIGGER hear AFTER INSERT OR UPDATE OR DELETE ON totals FOR EACH ROW EXECUTE FUNCTION hear();
ALTER TABLE totals ENABLE ALWAYS TRIGGER hear;
CREATE SUBSCRIPTION derived CONNECTION '$publisher' PUBLICATION derived WITH (create_slot = false);
SQL
$node->poll_query_until('subscriber', "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
  or BAIL_OUT('the subscription did not start');
$node->safe_psql('subscriber', 'TRUNCATE heard');
$node->safe_psql('original', <<'SQL');
INSERT INTO orders VALUES (1, 5);
INSERT INTO orders VALUES (3, 30);
BEGIN;
TRUNCATE orders;
INSERT INTO orders VALUES (1, 15), (2, 7), (2, 7);
COMMIT;
SELECT livemv.refresh('counts');
SQL
$node->wait_for_catchup('derived');
is( $node->safe_psql('subscriber', 'TABLE heard'),
    "UPDATE|1\nINSERT|3\nDELETE|3\nUPDATE|2",
    'a changed row arrives as an update, even from a recomputation');
for my $table (qw(totals counts)) {
    my $rows = "TABLE $table ORDER BY shop";
    is($node->safe_psql('subscriber', $rows), $node->safe_psql('original', $rows), "$table arrives");
}
$node->safe_psql('subscriber', 'DROP SUBSCRIPTION derived');

$node->safe_psql('original', <<'SQL');
ALTER TABLE counts REPLICA IDENTITY DEFAULT;
INSERT INTO orders VALUES (1, 0);
SQL
fails_with($node, 'original', "SELECT livemv.refresh('counts')",
    qr/replica[ ]identity/xms, 'no change is published that a subscriber could not apply');
$node->safe_psql('original', 'DROP PUBLICATION derived');

fails_with($node, 'original', "BEGIN; INSERT INTO orders VALUES (1, -99); PREPARE TRANSACTION 'bad'",
    qr/totals_revenue_check/xms, 'a constraint fails the first phase');
$node->safe_psql('original', "BEGIN; INSERT INTO orders VALUES (1, 1); PREPARE TRANSACTION 'good'");
$node->restart;
$node->safe_psql('original', "COMMIT PREPARED 'good'");
is($node->safe_psql('original', "SELECT livemv.is_fresh('top'), * FROM top"),
    't|16', 'a writer that commits in two phases folds');

done_testing();
