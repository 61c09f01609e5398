# shellcheck shell=bash
# What the scripts share: a relocated copy of the server that PG_CONFIG names, with the current
# build installed in it, and an unprivileged user to run it.

# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}") ||
  die "cannot find pg_config: run scripts/packages, or set PG_CONFIG"
export PG_CONFIG
major=$("$PG_CONFIG" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
build=$checkout/build/$major

# Outside the checkout, which the server's user may be unable to read, and short enough for a socket.
scratch=${TMPDIR:-/tmp}/livemv-$EUID-$(cksum <<<"$checkout" | cut -d' ' -f1)-$major
installation=$scratch/installation
bindir=$installation$("$PG_CONFIG" --bindir)

is_sanitized() { grep -qs 'sanitize=.*address' "$build/opt"; }

# PostgreSQL refuses to run as root.
as_server_user() {
  # A build with AddressSanitizer needs its runtime loaded first. A finding then crashes the process.
  if is_sanitized; then
    set -- LD_PRELOAD="$("${CXX:-g++}" -print-file-name=libasan.so) $scratch/start-asan.so" \
      ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0 "$@"
  fi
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

# The server finds its libraries and shared files relative to its own executable. conda-forge's
# builds have lost that ability, so micromamba makes their copy and patches its paths.
copy_installation() {
  local identity directory prefix
  identity=$(stat -c '%n %y' "$("$PG_CONFIG" --bindir)/postgres" "$("$PG_CONFIG" --pkglibdir)")
  identity+=$(ls "$unpacked$("$PG_CONFIG" --pkglibdir)" 2>/dev/null || true)
  [[ -f $scratch/origin && $(<"$scratch/origin") == "$identity" ]] && return
  rm -rf "$installation" "$scratch/template"
  prefix=$(dirname "$("$PG_CONFIG" --bindir)")
  if [[ -d $prefix/conda-meta ]]; then
    micromamba create --quiet --yes --offline --prefix "$installation$prefix" --clone "$prefix" >&2
  else
    while read -r directory; do
      mkdir -p "$installation$directory"
      cp -R --reflink=auto "$directory/." "$installation$directory"
      [[ ! -d $unpacked$directory ]] || cp -R "$unpacked$directory/." "$installation$directory"
    done < <("$PG_CONFIG" --bindir --pkglibdir --sharedir)
  fi
  [[ $("$bindir/pg_config" --pkglibdir) == "$installation"/* ]] ||
    die "the server of $PG_CONFIG does not run from a copy"
  echo "$identity" >"$scratch/origin"
}

# An unchanged file stays in place, since a server that is running may need it at any moment.
install_with_make() {
  local flags=()
  [[ ! -v OPT && -f $build/opt ]] && flags=("OPT=$(<"$build/opt")")
  make -s -j"$(nproc)" -C "$checkout" "${flags[@]}" install DESTDIR="$installation" INSTALL='install -C'
}

# Not optimized, and with warnings as errors.
install_with_meson() {
  [[ -d $build/meson ]] ||
    meson setup --buildtype=plain -Db_lto=false --werror "$build/meson" "$checkout" >/dev/null
  meson install -C "$build/meson" --quiet --destdir "$installation" | sed '/^\[[0-9/]*\] /d'
}

# Brings the build up to date and installs it. Unless OPT is set, it keeps the flags it was made with.
# LIVEMV_BUILD=meson builds with that instead of make.
install_build() (
  umask 022
  mkdir -p "$scratch"
  [[ -O $scratch && ! -L $scratch ]] || die "$scratch belongs to another user"
  exec 9>"$scratch/lock"
  flock 9
  copy_installation
  "install_with_${LIVEMV_BUILD:-make}" >&2
  # An empty library that starts the sanitizer before any other library's constructor runs. One of
  # those would start it while holding gettext's lock, and the server would then hang.
  if is_sanitized && [[ ! -f $scratch/start-asan.so ]]; then
    "${CXX:-g++}" -x c++ -shared -fsanitize=address -Wl,-z,initfirst -o "$scratch/start-asan.so" /dev/null
  fi
)
