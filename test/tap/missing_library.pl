# The manual's way to get writes back when the library cannot load, and views back when it can.
use strict;
use warnings;

use Nodes qw(start_node sql error_of);
use Test::More;

my $node = start_node('main', 'livemv.worker = off');

# Other tests share the installation, so the functions are pointed at a file that is not there.
sub set_library {
    my ($from, $to, $preloaded) = @_;
    sql("UPDATE pg_proc SET probin = replace(probin, '$from', '$to') WHERE probin ~ '$from'");
    $node->append_conf('postgresql.conf', "shared_preload_libraries = '$preloaded'");
    $node->restart;
    return;
}

sub set_event_triggers {
    my ($state) = @_;
    return sql(join q{}, map { "ALTER EVENT TRIGGER livemv_ddl_$_ $state;" } qw(start rewrite end));
}

my $disable = 'ALTER TABLE %s DISABLE TRIGGER %I';
my $drop    = 'DROP TRIGGER %2$I ON %1$s';

sub for_each_trigger {
    my ($command) = @_;
    return <<"SQL";
SELECT format('$command', tgrelid::regclass, tgname)
FROM pg_trigger WHERE tgfoid = 'livemv.capture'::regproc \\gexec
SQL
}

sql(<<'SQL');
CREATE EXTENSION livemv;
CREATE TABLE t (v int);
CREATE MATERIALIZED VIEW at_once WITH (livemv.maintenance = immediate) AS SELECT count(*) FROM t;
CREATE MATERIALIZED VIEW logged WITH (livemv.maintenance = deferred) AS SELECT count(*) FROM t;
SQL

my $rows = 0;
for my $way (
    [ 'ALTER TABLE', $disable, for_each_trigger('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I') ],
    [ 'enabling one view',      $disable, q{SELECT livemv.enable('at_once')} ],
    [ 'doing so concurrently',  $disable, q{CALL livemv.enable_concurrently('at_once')} ],
    [ 'a refresh of one view',  $drop,    'REFRESH MATERIALIZED VIEW at_once' ],
    [ 'other DDL on the table', $drop,    'GRANT SELECT ON t TO public' ])
{
    my ($name, $way_out, $way_back) = @{$way};
    set_library('livemv', 'absent', q{});
    my $error = error_of('INSERT INTO t VALUES (0)');
    like($error, qr/could[ ]not[ ]access[ ]file/xms, 'without the library a write fails');

    set_event_triggers('DISABLE');
    sql(for_each_trigger($way_out));
    is(sql('INSERT INTO t VALUES (1); ANALYZE; SELECT count(*) FROM t'), ++$rows, 'until then');

    set_library('absent', 'livemv', 'livemv');
    my $reads = 'TABLE at_once; TABLE logged';
    is(sql($reads), "$rows\n$rows", 'reads are right once it is back');
    set_event_triggers('ENABLE ALWAYS');
    sql($way_back);
    is(sql($reads), "$rows\n$rows", "and after $name has turned the triggers on");

    sql('INSERT INTO t VALUES (2); SELECT livemv.refresh(view) FROM livemv.live_views() AS view');
    $rows++;
    is(sql("SET livemv.on_stale = error; $reads"), "$rows\n$rows", 'maintenance goes on');
}

done_testing();
