# What the TAP tests share: servers that preload livemv, and short ways to ask them.
package Nodes;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT_OK = qw(start_node start_original sql error_of await);

my $main;

# `settings` are lines of postgresql.conf, and `options` those of the node's init.
sub start_node {
    my ($name, $settings, %options) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name);
    $node->init(%options);
    $node->append_conf('postgresql.conf', "shared_preload_libraries = 'livemv'\nlivemv.allowance = 10min\n" . ($settings // q{}));
    $node->start;
    $main //= $node;
    return $node;
}

# These ask the first node that was started, each time on a new connection.
sub sql { my ($sql) = @_; return $main->safe_psql('postgres', $sql); }

sub error_of { my ($sql) = @_; return ($main->psql('postgres', $sql))[2]; }

# Starts a node whose database `original` has the extension, an empty schema `shop` that the role
# `keeper` owns, and whatever `$setup` makes. Programs such as pg_dump then connect to that node.
sub start_original {
    my ($setup) = @_;
    my $node = start_node('main');
    $ENV{PGPORT} = $node->port;    ## no critic (RequireLocalizedPunctuationVars)
    sql('CREATE ROLE keeper; CREATE DATABASE original');
    $node->safe_psql('original', "CREATE EXTENSION livemv; CREATE SCHEMA shop AUTHORIZATION keeper;\n$setup");
    return $node;
}

sub await {
    my ($query, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return ok($main->poll_query_until('postgres', $query), $name);
}

1;
