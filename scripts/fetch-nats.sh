#!/bin/sh
# Prints a directory that holds nats-server 2.10.27 or newer, which a cluster and synced appends
# need. If the installed one is older, Debian 13's package is unpacked in the cache directory,
# through the machine's own mirror. The system's packages and lists are not touched.
set -eu

is_new_enough() {
    version=$("$1" --version 2>/dev/null | sed 's/.*v//')
    [ -n "$version" ] && [ "$(printf '2.10.27\n%s\n' "$version" | sort -V | head -n 1)" = 2.10.27 ]
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pixrelay-nats
for candidate in "$(command -v nats-server || true)" /usr/sbin/nats-server "$cache/usr/sbin/nats-server"; do
    if is_new_enough "$candidate"; then
        dirname "$candidate"
        exit 0
    fi
done

mirror=$(apt-get indextargets --format '$(REPO_URI)' 2>/dev/null | grep '/debian/$' | head -n 1)
if [ -z "$mirror" ]; then
    echo "error: this needs nats-server 2.10.27 or newer on PATH" >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
mkdir -p "$scratch/lists/partial" "$scratch/cache/archives/partial" "$scratch/none" "$cache"
echo "deb $mirror trixie main" >"$scratch/sources.list"
private_apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$scratch/sources.list" -o Dir::Etc::sourceparts="$scratch/none" \
        -o Dir::State::lists="$scratch/lists" -o Dir::Cache="$scratch/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@" >&2
}
cd "$scratch"
private_apt update
private_apt download nats-server
dpkg -x nats-server_*.deb "$cache"
echo "$cache/usr/sbin"
