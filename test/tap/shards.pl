# A coordinator answers from a union of live views on two postgres_fdw shards.
use strict;
use warnings;

use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

start_node('coordinator');
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE EXTENSION postgres_fdw;
CREATE TABLE sales (shard text, shop int, total numeric) PARTITION BY LIST (shard);
SQL

# The west never folds, so it adds what is pending to every read.
my %shards;
for my $kind ([ east => 'immediate' ], [ west => 'deferred' ]) {
    my ($name, $maintenance) = @{$kind};
    my $shard = $shards{$name} = start_node($name, 'livemv.worker = off');
    $shard->safe_psql('postgres', <<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE sales AS
  SELECT '$name' AS shard, i % 5 AS shop, i::numeric AS total FROM generate_series(1, 20000) i;
CREATE INDEX ON sales (shop);
ANALYZE sales;
CREATE MATERIALIZED VIEW by_shop WITH (livemv.maintenance = $maintenance) AS
  SELECT shop, count(*) AS n, sum(total) FROM sales GROUP BY shop;
SQL
    my ($host, $port) = ($shard->host, $shard->port);
    sql(<<"SQL");
CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
  OPTIONS (host '$host', port '$port', dbname 'postgres', async_capable 'on');
CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
CREATE FOREIGN TABLE sales_$name PARTITION OF sales FOR VALUES IN ('$name')
  SERVER $name OPTIONS (table_name 'sales');
CREATE FOREIGN TABLE $name (shop int, n bigint, sum numeric)
  SERVER $name OPTIONS (table_name 'by_shop');
SQL
}
sql(q{SELECT livemv.create_union('shards', '{east, west}', member_column => 'shard')});

my $from_views = 'SELECT shop, sum(n), sum(sum) FROM shards GROUP BY shop ORDER BY shop';
my $from_rows  = 'SELECT shop, count(*), sum(total) FROM sales GROUP BY shop ORDER BY shop';

sub agrees {
    my ($before, $shops, $name) = @_;
    my ($found, $expected) = split /^-\n/xms, sql("$before; $from_views; SELECT '-'; $from_rows") . "\n";
    is($found, $expected, $name);
    is($found =~ tr/\n//, $shops, "$name: every shop");
    return;
}

agrees(q{}, 5, 'at first');
$_->safe_psql('postgres', 'DELETE FROM sales WHERE total <= 3') for values %shards;
agrees(q{}, 5, 'after writes on the shards');
agrees(q{INSERT INTO sales VALUES ('east', 7, 1), ('west', 7, 2.50), ('west', 8, 4)},
    7, 'after writes through the coordinator');
agrees('BEGIN; DELETE FROM sales WHERE shop = 7', 6, 'in the transaction that writes');
agrees(q{}, 7, 'after its rollback');

my $state = q{SELECT fresh, pending FROM livemv.status};
is($shards{east}->safe_psql('postgres', $state), 't|0', 'one shard has folded');
is($shards{west}->safe_psql('postgres', $state), 'f|5', 'and the other has compensated');

my $one_shard = q{SELECT sum FROM shards WHERE shard = 'west' AND shop = 8};
like(sql("EXPLAIN VERBOSE $one_shard"), qr/FROM[ ]public[.]by_shop[ ]WHERE[ ][(]+shop[ ]=[ ]8/xms,
    'a condition reaches the shard');
$shards{east}->stop;
is(sql($one_shard), 4, 'and a shard that it rules out may be down');

done_testing();
