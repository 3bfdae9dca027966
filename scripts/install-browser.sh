#!/bin/sh
# Installs Chromium and a CJK font for the dashboard's tests, if apt can and they are missing.
# Where it cannot, those tests are skipped and the others still run.
set -eu

has_chromium() {
    command -v chromium >/dev/null || command -v chromium-browser >/dev/null
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

set --
has_chromium || set -- "$@" chromium
fc-list :lang=ja 2>/dev/null | grep -q . || set -- "$@" fontconfig fonts-noto-cjk
[ $# -gt 0 ] || exit 0

if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }; then
    echo "Installing $* with apt"
    # One broken third-party source fails the update, yet need not stop the install.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$@" >/dev/null ||
        echo "warning: apt could not install $*" >&2
fi

has_chromium || echo "warning: chromium is not on PATH, so the browser tests are skipped" >&2
