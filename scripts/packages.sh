# shellcheck shell=bash
# Installs missing Debian packages. "a|b" stands for either, where releases differ in the name.

die() {
    echo "$*" >&2
    exit 1
}

is_installed() {
    local name
    for name in ${1//|/ }; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$name" 2>&1) != installed* ]] ||
            return 0
    done
    return 1
}

# Prints the first of the names that this release offers, or else the last.
offered_name() {
    local name
    for name in ${1//|/ }; do
        [[ $(LC_ALL=C apt-cache policy "$name") != *'Candidate: '[0-9]* ]] || break
    done
    echo "$name"
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes "$@")
    if [[ $(id -u) != 0 ]]; then
        command -v sudo >/dev/null || die "There is no sudo here. Install them as root, and try again."
        command=(sudo "${command[@]}")
    fi
    "${command[@]}" </dev/null >&2
}

need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. You need the equivalents of: $*" >&2
        return
    fi
    local package missing=() names=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Missing packages: ${missing[*]}" >&2
    apt_get update
    for package in "${missing[@]}"; do
        names+=("$(offered_name "$package")")
    done
    apt_get install --no-install-recommends "${names[@]}"
}
