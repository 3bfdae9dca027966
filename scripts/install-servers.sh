#!/bin/sh
# Installs a current nats-server for this user, and PostgreSQL with apt or Homebrew if it is missing.
# pixrelay runs its own PostgreSQL, so the package's system service is neither started nor enabled.
set -eu
python=$1
policy=/usr/sbin/policy-rc.d

# Succeeds if pixrelay can find the server, and otherwise says how to install it.
check() {
    "$python" - "$1" <<'PYTHON'
import os, sys
from pixrelay.servers import binaries
from pixrelay_shared.errors import PixrelayError
try:
    getattr(binaries, f"find_{sys.argv[1]}")(os.environ)
except PixrelayError as error:
    sys.exit(f"error: {error.problem}\n\n{error.remedy}\n")
PYTHON
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
    dpkg-query --show --showformat '${Status}' "$1" 2>/dev/null | grep -q ' installed$'
}

install_postgres_with_apt() {
    # A service that was here before is its owner's business.
    is_new=true
    if is_installed postgresql-common; then is_new=false; fi
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
    fi
    # One broken third-party source fails the update, yet need not stop the install.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends postgresql >/dev/null || return 0
    $is_new || return 0
    if [ -d /run/systemd/system ]; then
        as_root systemctl disable --quiet --now postgresql
    else
        as_root rm -f /etc/systemd/system/multi-user.target.wants/postgresql.service
        [ ! -e /etc/init.d/postgresql ] || as_root update-rc.d postgresql disable
    fi
}

status=0
# Where no current one can be had, the installer says so, and an older one still serves.
"$python" -m pixrelay.servers.install_nats || check nats 2>/dev/null || status=1
check postgres 2>/dev/null && exit $status

if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }; then
    echo "Installing PostgreSQL with apt"
    install_postgres_with_apt
elif command -v brew >/dev/null; then
    echo "Installing PostgreSQL with Homebrew"
    brew install --quiet postgresql@17
fi
check postgres || status=1
exit $status
