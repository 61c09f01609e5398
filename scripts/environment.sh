# shellcheck shell=bash
# Where the checkout is, and how to find the packages that scripts/packages unpacked into it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
unpacked=$(realpath -m "$checkout/.cache")/debian/root

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment that a script opens with.
usage() {
  sed -n '2,/^set /s/^# \?//p' "$checkout/scripts/${0##*/}" >&2
  exit 2
}

# search_first VARIABLE DIRECTORY...
search_first() {
  local directory
  for directory in "${@:2}"; do
    [[ -d $directory && :${!1:-}: != *:$directory:* ]] || continue
    export "$1=$directory${!1:+:${!1}}"
  done
}

use_unpacked_packages() {
  search_first PATH "$unpacked/usr/bin" "$unpacked/usr/sbin" "$unpacked"/usr/lib/postgresql/*/bin
  search_first LD_LIBRARY_PATH "$unpacked"/{,usr/}lib/*-linux-*
  search_first CPLUS_INCLUDE_PATH "$unpacked/usr/include"
  search_first PYTHONPATH "$unpacked/usr/lib/python3/dist-packages"
  search_first PERL5LIB "$unpacked/usr/share/perl5" "$unpacked"/usr/lib/*/perl5/*
}

use_unpacked_packages

# Debian's Python, which sees Debian's psycopg whatever comes first in PATH.
export PYTHON=${PYTHON:-/usr/bin/python3}
export CLASSPATH=/usr/share/java/postgresql.jar:$unpacked/usr/share/java/postgresql.jar
