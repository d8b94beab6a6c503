#!/bin/sh
# Installs into a temporary folder, uses the result as another project would, and uninstalls it.
set -eu

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/root prefix=/opt/lockd
installed=$root$prefix

fail() {
    echo "install test: $*" >&2
    exit 1
}

make -s install DESTDIR="$root" PREFIX=$prefix
"$installed/bin/lockd" --check -c "$installed/share/doc/lockd/lockd.conf.example"
"$installed/bin/lockctl" --version
grep -qx "ExecStart=$prefix/bin/lockd" "$installed/lib/systemd/system/lockd.service" ||
    fail "the unit does not start the installed daemon"

for library in "-g $installed/lib/liblockd.a" "-D $installed/lib/liblockd.so"; do
    if nm --defined-only "${library%% *}" "${library#* }" | grep -E '^[0-9a-f]+ [A-Z] ' | grep -v ' lockd_'; then
        fail "${library#* } exports names that are not its own"
    fi
done

flags=$(PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$installed/lib/pkgconfig pkg-config --cflags --libs lockd)
# shellcheck disable=SC2086 # the flags are several words
"${CC:-cc}" -o "$stage/example" client/examples/worker.c $flags
LD_LIBRARY_PATH=$installed/lib ldd "$stage/example" | grep -qF "$installed/lib/liblockd.so." ||
    fail "the example does not find the installed library"

make -s uninstall DESTDIR="$root" PREFIX=$prefix
left=$(find "$root" ! -type d)
[ -z "$left" ] || fail "uninstall left $left"
echo "install test: ok"
