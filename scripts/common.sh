# shellcheck shell=bash
# What the scripts share: a relocated copy of the server that PG_CONFIG names, with the current
# build installed in it, and an unprivileged user to run it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}") ||
  die "cannot find pg_config: install PostgreSQL, or set PG_CONFIG"
export PG_CONFIG
major=$("$PG_CONFIG" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
build=$checkout/build/$major

# Outside the checkout, which the server's user may be unable to read, and short enough for a socket.
scratch=${TMPDIR:-/tmp}/livemv-$EUID-$(cksum <<<"$checkout" | cut -d' ' -f1)-$major
installation=$scratch/installation
bindir=$installation$("$PG_CONFIG" --bindir)

# PostgreSQL refuses to run as root.
as_server_user() {
  if ((EUID == 0)); then
    setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
      env --chdir="$scratch" HOME="$scratch" USER=nobody LOGNAME=nobody "$@"
  else
    env --chdir="$scratch" "$@"
  fi
}

give_to_server_user() {
  if ((EUID == 0)); then chown -R "nobody:$(id -g nobody)" "$@"; fi
}

# Nothing in the caller's environment may lead a client to another cluster.
forget_other_clusters() {
  unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGDATA PGSERVICE PGSERVICEFILE PGPASSWORD
}

# The server finds its libraries and shared files relative to its own executable.
copy_installation() {
  local identity directory
  identity="$("$PG_CONFIG" --version --bindir) $(ls -l "$("$PG_CONFIG" --pkglibdir)" | cksum)"
  [[ -f $scratch/identity && $(<"$scratch/identity") == "$identity" ]] && return
  rm -rf "$installation" "$scratch/template"
  for directory in $("$PG_CONFIG" --bindir --pkglibdir --sharedir); do
    mkdir -p "$installation$directory"
    cp -R --reflink=auto "$directory/." "$installation$directory"
  done
  echo "$identity" >"$scratch/identity"
}

# Brings the build up to date with the optimization flags that it was made with, and installs it.
install_build() (
  umask 022
  mkdir -p "$scratch"
  [[ -O $scratch && ! -L $scratch ]] || die "$scratch belongs to another user"
  exec 9>"$scratch/lock"
  flock 9
  copy_installation
  local flags=()
  [[ -f $build/opt ]] && flags=("OPT=$(<"$build/opt")")
  make -s -C "$checkout" "${flags[@]}" install DESTDIR="$installation" >&2
)
