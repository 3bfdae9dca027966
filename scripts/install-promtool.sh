#!/bin/sh
# Puts Debian's promtool in the directory given, for the tests of the alert rules. The package is
# unpacked and not installed, which would start a Prometheus. Without promtool those tests skip.
set -eu

target=$(cd "$1" && pwd)/promtool
if [ -x "$target" ] || command -v promtool >/dev/null || ! command -v apt-get >/dev/null; then
    exit 0
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
download() { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus 2>/dev/null; }
if download || { apt-get update -qq 2>/dev/null && download; }; then
    dpkg -x ./*.deb unpacked
    cp unpacked/usr/bin/promtool "$target"
else
    echo "warning: apt has no promtool, so the alert rules are not tested" >&2
fi
