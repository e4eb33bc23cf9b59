#!/usr/bin/env bash
# Builds the source archive in the folder $1, and from it the Debian package and the Python wheel.
set -euo pipefail
umask 022

root=$(readlink -f -- "$(dirname -- "$0")/..")
version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" "$root/meson.build")
name=muster-$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A checkout gives its latest commit, so that no stray file is published.
pack_sources() {
    if [[ -e $root/.git ]]; then
        git -C "$root" diff --quiet HEAD || echo "Changes that are not committed are left out." >&2
        git -C "$root" -c tar.umask=022 archive --prefix "$name/" --format tar.gz HEAD
    else
        tar -C "$root" --exclude './build*' --transform "s,^\.,$name,S" --owner 0 --group 0 -cz .
    fi
}

pack_wheel() {
    cp LICENSE bindings/python
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
        --wheel-dir "$work" ./bindings/python
}

# Debian's tools demand an address, and the project has none, so the default is a reserved domain.
pack_debian() {
    local maintainer="${DEBFULLNAME:-The Muster authors} <${DEBEMAIL:-nobody@muster.invalid}>"
    [[ ${DEBEMAIL:-} != *'<'* ]] || maintainer=$DEBEMAIL # it may have the name too
    cp -r packaging/debian .
    { echo "Maintainer: $maintainer" && cat packaging/debian/control; } >debian/control
    cat >debian/changelog <<TEXT
muster ($version) unstable; urgency=medium

  * Muster $version.

 -- $maintainer  $(date -uR -r meson.build)
TEXT
    dpkg-buildpackage --build=binary --no-sign >&2
}

pack_sources >"$work/$name.tar.gz"
tar -C "$work" --no-same-owner -xf "$work/$name.tar.gz"
(
    cd "$work/$name"
    pack_wheel
    pack_debian
)

mkdir -p "$1"
rm -f "$1"/muster[-_]*.{tar.gz,deb,whl}
install -m 644 "$work"/*.{tar.gz,deb,whl} "$1"
printf '%s\n' "$1"/*
