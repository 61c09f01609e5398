# Views of hll and tdigest sketches merge new rows, and roll up. It needs those extensions.
use strict;
use warnings;

use Nodes qw(start_node sql);
use Test::More;

start_node('main', "livemv.worker = off\nmax_parallel_workers_per_gather = 0\nwork_mem = 64kB");
plan skip_all => 'hll and tdigest are not installed in this server'
  if sql(q{SELECT count(*) FROM pg_available_extensions WHERE name IN ('hll', 'tdigest')}) < 2;

my $users = 'hll_add_agg(hll_hash_integer(who))';
my $slow  = 'hll_add_agg(hll_hash_integer(who), 12, 4) FILTER (WHERE ms > 900)';
my $rows  = 'INSERT INTO visits SELECT i %% 5, i %% 3, i * 7 %% 5000, i * 13 %% 1000 FROM generate_series(%d, %d) i';
sql(<<"SQL");
CREATE EXTENSION livemv; CREATE EXTENSION hll; CREATE EXTENSION tdigest;
CREATE TABLE visits (day int, site int, who int, ms float8);
@{[ sprintf $rows, 1, 20_000 ]};
CREATE MATERIALIZED VIEW daily WITH (livemv.maintenance = deferred) AS
  SELECT day, site, $users AS users, $slow AS slow, tdigest(ms, 100) AS times FROM visits GROUP BY 1, 2;
CREATE MATERIALIZED VIEW by_site WITH (livemv.maintenance = deferred) AS
  SELECT site, hll_union_agg(users) AS users FROM daily GROUP BY 1;
SQL

sub differences {
    return sql(<<"SQL");
SET livemv.rewrite = off;
SELECT count(*) FROM daily FULL JOIN (
  SELECT day, site, $users AS users, $slow AS slow, count(ms) AS n FROM visits GROUP BY 1, 2) plain USING (day, site)
WHERE (daily.users::text, daily.slow::text, coalesce(tdigest_count(times), 0))
  IS DISTINCT FROM (plain.users::text, plain.slow::text, n);
SELECT livemv.verify('daily') + livemv.verify('by_site');
SQL
}

sql(sprintf $rows, 20_001, 20_900);
sql('INSERT INTO visits VALUES (9, 9, NULL, NULL), (1, 1, 77777, 950), (1, 1, 77777, 950)');
is(differences(), "0\n0", 'a read adds the new rows');
is(sql(<<'SQL'), "incremental\n0", 'a fold reads no old row');
BEGIN;
SELECT method FROM livemv.refresh('daily');
SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'visits';
COMMIT;
SQL
is(differences(), "0\n0", 'and stores the same');
sql(q{DELETE FROM visits WHERE who IN (77777, 7); SELECT livemv.refresh('by_site')});
is(differences(), "0\n0", 'a row that leaves');

sub rewritten {
    my ($query) = @_;
    like(sql("SET livemv.rewrite = force; EXPLAIN $query"), qr/on[ ](daily|by_site)/xms, "rewrites $query");
    return map { sql("SET livemv.rewrite = $_; $query") } qw(force off);
}

for my $query ("SELECT day, $users FROM visits GROUP BY 1 ORDER BY 1", "SELECT hll_cardinality($slow) FROM visits",
    "SELECT $users FROM visits WHERE day = 9", "SELECT $users IS NULL FROM visits WHERE day = 10")
{
    my ($rolled, $plain) = rewritten($query);
    is($rolled, $plain, 'to the same bytes');
}
my ($rolled, $plain) = rewritten('SELECT tdigest_percentile(ms, 100, 0.95) FROM visits WHERE site = 1');
cmp_ok(abs($rolled - $plain), '<', 5, 'to nearly the same percentile');
unlike(sql('SET livemv.rewrite = force; EXPLAIN SELECT tdigest_percentile(ms, 500, 0.95) FROM visits'),
    qr/on[ ]daily/xms, 'a finer digest is not made of coarse ones');

done_testing();
