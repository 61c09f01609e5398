# livemv.advise on pg_stat_statements, whose texts have parameters, and on views that nobody reads.
use strict;
use warnings;

use FindBin qw($Bin);
use Nodes qw(start_node sql error_of);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('node', <<'CONF');
shared_preload_libraries = 'livemv, pg_stat_statements'
livemv.worker = off
timezone = 'UTC'
jit = off
CONF

sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE SCHEMA stats;
CREATE EXTENSION pg_stat_statements SCHEMA stats;
CREATE TABLE sites (id int PRIMARY KEY, country text NOT NULL);
CREATE TABLE visits (site int NOT NULL REFERENCES sites, kind text NOT NULL, ms int NOT NULL,
  at timestamptz NOT NULL);
INSERT INTO sites VALUES (1, 'fr'), (2, 'fr'), (3, 'de');
INSERT INTO visits SELECT 1 + i % 3, (ARRAY['page', 'form'])[1 + i % 2], i % 900,
  timestamptz '2024-01-01' + i * interval '5 min' FROM generate_series(1, 20000) i;
ANALYZE;
CREATE ROLE app;
CREATE ROLE outsider;
GRANT SELECT ON sites, visits TO app;
GRANT USAGE ON SCHEMA stats TO outsider;
GRANT pg_read_all_stats TO outsider;
CREATE FUNCTION announce() RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE WARNING 'called as %', current_user; RETURN 1; END $$;
SELECT stats.pg_stat_statements_reset();
SQL

# The view must also serve other constants than those that were seen.
sub dashboard {
    my ($site, $kind, $day) = @_;
    return (
        "SELECT count(*) FROM visits WHERE site = $site AND kind = '$kind'",
        "/* app */ SELECT date_trunc('month', at), avg(ms) FROM visits WHERE site = $site "
            . 'GROUP BY 1 ORDER BY 1',
        "SELECT kind, max(ms) FROM visits WHERE at >= timestamptz '$day' AND at < '2024-03-01' "
            . 'GROUP BY kind ORDER BY kind LIMIT 5',
        "SELECT extract(dow FROM at), sum(ms) FROM visits WHERE at::date > date '$day' "
            . 'GROUP BY extract(dow FROM at) ORDER BY 1',
        "SELECT date_trunc('hour', at), count(*) FROM visits WHERE site <> $site "
            . q{GROUP BY date_trunc('hour', at) ORDER BY 1},
        "SELECT country, count(*) FILTER (WHERE kind = '$kind') FROM visits "
            . 'JOIN sites ON id = site GROUP BY 1 ORDER BY 1',
        "SELECT sum(CASE WHEN kind = '$kind' THEN 1 ELSE 0 END) FROM visits WHERE site IN (1, $site)"
    );
}
sql(join q{;}, 'SET ROLE app', dashboard(2, 'page', '2024-01-10'),
    'SELECT * FROM visits WHERE ms = 7', 'SELECT count(*) FROM pg_class');

is(sql('SET ROLE outsider; SELECT DISTINCT advice, reason FROM livemv.advise() '
        . q{WHERE answers[1] ~ 'visits'}),
    'no help|permission denied for table visits',
    'no advice on tables that the caller cannot read');

sql('CREATE TABLE advice AS SELECT * FROM livemv.advise()');
is(sql(q{SELECT sum(cardinality(answers)), count(*) <= 4 FROM advice WHERE advice = 'create'}),
    '7|t', 'few views answer the whole dashboard')
    or diag(sql('SELECT answers, reason FROM advice'));
is( sql('SELECT answers[1], reason FROM advice WHERE sql IS NULL'),
    q{SELECT * FROM visits WHERE ms = $}
        . '1|it does not aggregate, so a view would only copy its rows',
    'the lookup is explained, and the catalog query is left out');

sql(sql('SELECT sql FROM advice'));
sql(q{INSERT INTO visits VALUES (3, 'form', 5000, '2024-02-02 12:00')});
for my $query (dashboard(3, 'form', '2024-01-20')) {
    like(sql("EXPLAIN $query"), qr/on[ ]visits_by_/xms, "rewritten: $query");
    is(sql($query), sql("SET livemv.rewrite = off; $query"), 'with the same answer');
}
is(sql(q{SELECT count(sql) FROM livemv.advise() WHERE answers[1] ~ 'visits'}),
    0, 'nothing is left to advise');

# The number of rows that a statement returned tells its unit.
sql(<<'SQL');
CREATE TABLE taps AS SELECT i % 50 AS person, timestamptz '2024-01-01' + i * interval '2 min' AS at
FROM generate_series(0, 14999) i;
ANALYZE taps;
SQL
for my $case (
    [ q{SELECT date_trunc('hour', at), count(*) FROM taps GROUP BY 1}, 'no unit of time below the hour' ],
    [ q{SELECT date_trunc('week', at), count(*) FROM taps GROUP BY 1}, 'no unit of time below the day' ],
    [ q{SELECT date_trunc('week', at), count(DISTINCT person) FROM taps GROUP BY 1}, q{the unit 'week'} ],
    [ 'SELECT extract(hour FROM at), count(*) FROM taps GROUP BY 1', q{the field 'hour'} ],
    [   q{PREPARE p (int) AS SELECT to_char(at, 'YYYY'), count(*) FROM taps WHERE person = $}
            . '1 GROUP BY 1; EXECUTE p (7)',
        'no unit of time below the day'
    ])
{
    my ($query, $assumed) = @{$case};
    sql("SELECT stats.pg_stat_statements_reset(); $query");
    is(sql(q{SELECT split_part(reason, 'it assumes ', 2) FROM livemv.advise() WHERE sql ~ 'taps'}),
        $assumed, "guessed: $query");
}

# What is advised for these must answer them, and what is not must not be promised.
sql(q{ALTER TABLE taps ADD day date; UPDATE taps SET day = at; ANALYZE taps});
for my $case (
    [ 'person = ANY (ARRAY[1, 2, 3])', 'create' ],
    [ q{at::date < date '2024-01-02' + 5}, 'create' ],
    [ q{day + 1 > '2024-01-05'}, 'create' ],
    [ q{day > current_date - 9000 AND day < current_date + 1}, 'create' ],
    [ 'person IN (SELECT generate_series(1, 3))', 'create' ],
    [   q{person = ANY (ARRAY[1, 2]) AND day IN }
            . q{(SELECT generate_series('2024-01-02', localtimestamp(0), interval '1 year')::date)},
        'create'
    ],
    [ q{at >= '2024-01-15'}, 'create', 'for ranges of whole days' ],
    [ q{at >= timestamptz '2024-01-15' - interval '1 day'}, 'no help', 'and cost' ],
    [ q{person > abs(-3 % 2)}, 'no help', 'so pass it as text' ])
{
    my ($condition, $advice, $reason) = @{$case};
    my $query = "SELECT count(*) FROM taps WHERE $condition";
    sql("SELECT stats.pg_stat_statements_reset(); $query");
    my $about = q{FROM livemv.advise() WHERE answers[1] ~ 'taps'};
    is(sql("SELECT advice $about"), $advice, "advice on $condition");
    like(sql("SELECT reason $about"), qr/\Q$reason\E/xms, 'and its reason') if $reason;
    next if $advice ne 'create';
    my $create = sql("SELECT sql $about");
    like(sql("BEGIN; $create EXPLAIN $query; ROLLBACK"), qr/Live[ ]View:[ ]taps_/xms,
        'which answers it');
}

sql('SET ROLE app; SELECT sum(ms + announce()) FROM visits');
my $warnings = error_of('SELECT count(*) FROM livemv.advise()');
like($warnings, qr/called[ ]as[ ]app/xms, 'a statement is planned as the role that ran it');
unlike($warnings, qr/called[ ]as[ ](?!app)/xms, 'and never as the caller');

sql(<<'SQL');
CREATE TABLE secrets AS SELECT 'postgres'::name AS owner, 40 + i % 2 AS pin FROM generate_series(1, 5000) i;
ANALYZE secrets;
CREATE VIEW own_secrets AS SELECT pin FROM secrets WHERE owner = current_user;
GRANT SELECT ON own_secrets TO app;
CREATE FUNCTION peek(pin int) RETURNS bool LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE WARNING 'saw %', pin; RETURN true; END $$;
SET ROLE app;
SELECT peek(pin), count(*) FROM own_secrets GROUP BY 1;
SQL
(undef, undef, $warnings) = $node->psql('postgres', 'SELECT count(*) FROM livemv.advise()');
unlike($warnings, qr/saw/xms, 'no row is counted for a role that could not read it');

sql(<<'SQL');
GRANT SELECT ON secrets TO app;
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON secrets USING (owner = current_user);
SQL
(undef, undef, $warnings) = $node->psql('postgres', 'SELECT count(*) FROM livemv.advise()');
unlike($warnings, qr/saw/xms, 'nor one that a policy hides');

sql(<<'SQL');
CREATE TABLE busy AS SELECT i % 5 AS a, i % 7 AS b FROM generate_series(1, 5000) i;
ANALYZE busy;
CREATE MATERIALIZED VIEW idle WITH (livemv.maintenance = immediate) AS SELECT max(a) FROM busy;
CREATE MATERIALIZED VIEW named WITH (livemv.maintenance = immediate) AS SELECT min(a) FROM busy;
CREATE MATERIALIZED VIEW matched WITH (livemv.maintenance = immediate) AS SELECT sum(b) FROM busy;
INSERT INTO busy VALUES (9, 9);
CREATE TABLE still (n int);
CREATE MATERIALIZED VIEW unwritten WITH (livemv.maintenance = immediate) AS TABLE still;
REFRESH MATERIALIZED VIEW unwritten;
TABLE named;
SELECT sum(b) FROM busy;
SELECT pg_stat_force_next_flush();
SQL
is(sql(q{SELECT advice, view, sql IS NULL, writes > 0 FROM livemv.advise('{}')}),
    'unused|public.idle|t|t', 'only the view that nobody reads is named');

# Each dashboard is run, advised on by what pg_stat_statements kept of it, and run again.
my ($shop, %dashboards) = split /^--[ ]dashboard:[ ](\w+)\n/xms, slurp_file("$Bin/advisor_shop.sql");
sql('CREATE DATABASE shop');
$node->safe_psql('shop', "CREATE EXTENSION livemv; CREATE EXTENSION pg_stat_statements; $shop");
for my $name (sort keys %dashboards) {
    my @queries = grep {/\S/xms} split /;/xms, $dashboards{$name};
    my $ask = sub { return $node->safe_psql('shop', join q{;}, @_); };
    $ask->('SELECT pg_stat_statements_reset()');
    my $answers = $ask->(@queries);
    $ask->('CREATE TABLE advice AS SELECT * FROM livemv.advise()');
    cmp_ok($ask->('SELECT count(sql) FROM advice'), '<=', 5, "$name: at most five views");
    $ask->($ask->('SELECT sql FROM advice'));
    my @missed = grep { $ask->("EXPLAIN $_") !~ /Live[ ]View/xms } @queries;
    cmp_ok(@queries - @missed, '>=', 8, "$name: they answer eight of ten") or diag(@missed);
    is($ask->(@queries), $answers, "$name: with the same answers");
    my $views = $ask->(q{SELECT string_agg(view, ', ') FROM advice WHERE sql IS NOT NULL});
    $ask->("DROP MATERIALIZED VIEW $views", 'DROP TABLE advice');
}

$node->stop;
done_testing();
