#!/bin/sh
# Creates .venv with the given Python, unless a working one is there.
set -eu
python=$1

fail() {
    printf 'error: %s\n\n  %s\n\n' "$1" "$2" >&2
    exit 1
}

if .venv/bin/python -m pip --version >/dev/null 2>&1; then
    exit 0
fi

another="Install Python 3.11 or later, and name it if it is not python3: make PYTHON=python3.12 install"
command -v "$python" >/dev/null || fail "$python is not installed" "$another"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "$python is $("$python" --version 2>&1), which is too old" "$another"
"$python" -c 'import ensurepip, venv' 2>/dev/null ||
    fail "$python cannot create a virtual environment" \
        "On Debian and Ubuntu: sudo apt-get install python3-venv"

"$python" -m venv .venv
