# What the tests of maintained tables share: a chain of them, and a check of what they refuse.
package MaintainedTables;

use strict;
use warnings;

use Exporter 'import';
use Test::More;

our @EXPORT_OK = qw(create_tables fails_with);

# `orders` are the first rows of (shop, total), as in VALUES.
sub create_tables {
    my ($node, $database, $orders) = @_;
    $node->safe_psql($database, <<"SQL");
CREATE EXTENSION livemv;
CREATE TABLE orders (shop int, total int);
INSERT INTO orders VALUES $orders;
CREATE TABLE totals (gone int, shop int PRIMARY KEY, revenue int CHECK (revenue >= 0));
ALTER TABLE totals DROP gone;
SELECT livemv.maintain_table('totals', 'SELECT sum(total) AS revenue, shop FROM orders GROUP BY 2');
CREATE MATERIALIZED VIEW best WITH (livemv.rewrite) AS SELECT max(revenue) FROM totals;
CREATE TABLE top (revenue int NOT NULL);
SELECT livemv.maintain_table('top', 'TABLE best');
CREATE TABLE counts (n bigint, shop int);
SELECT livemv.maintain_table('counts',
  'SELECT shop, count(*) AS n FROM orders GROUP BY 1 UNION ALL SELECT 0, 0', 'deferred');
SQL
    return;
}

sub fails_with {
    my ($node, $database, $sql, $pattern, $name) = @_;
    my (undef, undef, $error) = $node->psql($database, $sql);
    like($error, $pattern, $name);
    return;
}

1;
