"""Keeps tests away from the developer's settings and from every host but this one.

The guard sees Python's sockets in this process. It does not see libpq or child processes.
"""

import ipaddress
import os
import signal
import socket
import sys
from contextlib import contextmanager

import pytest

# What the tests were started with. Package installers need its proxy settings.
ORIGINAL_ENV = dict(os.environ)


class Guard:
    """An audit hook that refuses, and remembers, every attempt to leave this machine."""

    def __init__(self):
        self.allowed = {"localhost"}
        self.refused = []
        self.active = False

    def __call__(self, event, args):
        if not self.active or not event.startswith("socket."):
            return
        if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            host = args[0]
        elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            host = args[1][0] if isinstance(args[1], tuple) else None
        else:
            return
        host = host.decode() if isinstance(host, bytes) else host
        if host and host not in self.allowed and not _is_local(host, event):
            self.refused.append(host)
            raise PermissionError(f"tests stay on loopback, and {host!r} is not on it")

    @contextmanager
    def reaching_docker(self):
        """Lift the guard: a Docker engine may run on another host."""
        was_active, self.active = self.active, False
        try:
            yield
        finally:
            self.active = was_active

    def allow(self, host):
        self.allowed |= {host, *(info[4][0] for info in socket.getaddrinfo(host, None))}


def _is_local(host, event):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    # A server looks up the wildcard address before it binds.
    return address.is_loopback or (address.is_unspecified and event == "socket.getaddrinfo")


GUARD = Guard()
sys.addaudithook(GUARD)


def is_private_setting(name):
    return name.startswith(("PIXRELAY_", "PIXIV_", "OTEL_")) or name.lower().endswith("_proxy")


@pytest.fixture(autouse=True)
def isolated():
    """Hide the developer's settings, and fail a test that tried to leave this machine."""
    # A shell makes background jobs ignore Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(is_private_setting, list(os.environ)):
            patch.delenv(name)
        GUARD.refused.clear()
        GUARD.active = True
        yield
        GUARD.active = False
    assert not GUARD.refused, f"the test tried to reach {sorted(set(GUARD.refused))}"
