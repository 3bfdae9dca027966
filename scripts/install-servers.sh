#!/bin/sh
# Installs whichever of nats-server and PostgreSQL is missing, with apt or Homebrew.
# pixrelay runs its own copies, so the packages' system services are neither started nor enabled.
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

install_with_apt() {
    # A service that was here before is its owner's business.
    new_services=
    for package; do
        is_installed "$package" || is_installed "$package-common" ||
            new_services="$new_services $package"
    done
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
    fi
    # One broken third-party source fails the update, yet need not stop the install.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$@" >/dev/null || return 0
    for service in $new_services; do
        if [ -d /run/systemd/system ]; then
            as_root systemctl disable --quiet --now "$service"
        else
            as_root rm -f "/etc/systemd/system/multi-user.target.wants/$service.service"
            [ ! -e "/etc/init.d/$service" ] || as_root update-rc.d "$service" disable
        fi
    done
}

set --
check nats 2>/dev/null || set -- "$@" nats-server
check postgres 2>/dev/null || set -- "$@" postgresql
[ $# -gt 0 ] || exit 0

if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }; then
    echo "Installing $* with apt"
    install_with_apt "$@"
elif command -v brew >/dev/null; then
    echo "Installing $* with Homebrew"
    for package; do
        [ "$package" != postgresql ] || package=postgresql@17
        brew install --quiet "$package"
    done
fi

status=0
check nats || status=1
check postgres || status=1
exit $status
