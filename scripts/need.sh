# shellcheck shell=bash
# For other scripts to source: list Debian's packages with `need`, then call `install_missing`.
PATH=$PATH:/usr/sbin
missing=()

# need PACKAGES CHECK...
need() {
    local packages
    read -ra packages <<<"$1"
    "${@:2}" >/dev/null 2>&1 || missing+=("${packages[@]}")
}

install_missing() {
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update --quiet
    "${as_root[@]}" apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
}
