# A view does not outlast the contents of a text search dictionary's file.
use strict;
use warnings;

use Nodes qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

# A server finds its files from where its program is, so a copy can have files of its own.
my $root = PostgreSQL::Test::Utils::tempdir();
my ($programs, $libraries, $shared) = map { (run_command([ 'pg_config', "--$_" ]))[0] } qw(bindir pkglibdir sharedir);
system_or_bail('cp', '-Rs', '--parents', '--no-preserve=mode', $programs, $libraries, $shared, $root);
system_or_bail('cp', '--remove-destination', (map { "$programs/$_" } qw(postgres pg_ctl pg_config)), "$root$programs");
local $ENV{PATH} = "$root$programs:$ENV{PATH}";
plan skip_all => 'this build of the server has fixed paths' if (run_command([ 'pg_config', '--sharedir' ]))[0] eq $shared;
my $file = "$root$shared/tsearch_data/fruit.stop";
append_to_file($file, "apple\n");

start_node('main');
sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TEXT SEARCH DICTIONARY fruit (TEMPLATE = simple, STOPWORDS = fruit);
CREATE TEXT SEARCH CONFIGURATION fruit (COPY = simple);
ALTER TEXT SEARCH CONFIGURATION fruit ALTER MAPPING FOR asciiword WITH fruit;
CREATE TABLE notes AS SELECT 'apple pear plum' AS body;
CREATE MATERIALIZED VIEW words WITH (livemv.maintenance = manual, livemv.on_stale = compute)
  AS SELECT strip(to_tsvector('fruit', body)) FROM notes;
SQL
my $state = q{SELECT *, livemv.is_fresh('words') FROM words};
is(sql($state), q{'pear' 'plum'|t}, 'another connection finds the view fresh');

append_to_file($file, "pear\n");
is(sql($state), q{'plum'|f}, 'a new stop word makes it stale');
sql('REFRESH MATERIALIZED VIEW words');
is(sql($state), q{'plum'|t}, 'until it is refreshed');

done_testing();
