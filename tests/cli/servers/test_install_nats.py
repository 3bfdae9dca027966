"""Installing nats-server, with the real apt and a mirror in a directory."""

import os
import shutil
import subprocess
import sys
from hashlib import sha256

import nats
import pytest

from pixrelay.servers import open_servers
from pixrelay.servers.binaries import CURRENT_NATS, distribution, find_nats, version_of
from pixrelay.servers.install_nats import install_with_apt
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.versions import server_version

pytestmark = pytest.mark.skipif(distribution()[:1] != ["debian"], reason="needs Debian")

CONTROL = "Package: nats-server\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"


def mirror(directory, script):
    """Publish a package whose nats-server is `script`, and return the line for sources.list."""
    for name, text in (("DEBIAN/control", CONTROL), ("usr/sbin/nats-server", script)):
        path = directory / "tree" / name
        path.parent.mkdir(mode=0o755, parents=True)
        path.write_text(text)
        path.chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", "tree", "nats.deb"], cwd=directory, check=True)
    package = (directory / "nats.deb").read_bytes()
    (directory / "Packages").write_text(
        f"{CONTROL}Filename: ./nats.deb\nSize: {len(package)}\n"
        f"SHA256: {sha256(package).hexdigest()}\n"
    )
    return f"deb [trusted=yes] copy:{directory} ./"


async def test_after_make_install_the_embedded_server_is_current_with_the_systems_path(tmp_path):
    with open_servers(tmp_path, {"PATH": "/usr/sbin:/usr/bin"}, database=False) as servers:
        async with await nats.connect(servers.nats_url) as client:
            assert server_version(client) >= (2, 15, 1)


def test_a_package_is_unpacked_and_leaves_only_the_program(tmp_path):
    source = mirror(tmp_path / "mirror", "#!/bin/sh\necho nats-server: v2.99.0\n")
    target = tmp_path / "my home" / "nats-server"

    install_with_apt(target, source)

    assert version_of(target, os.environ) == (2, 99, 0)
    assert list(target.parent.iterdir()) == [target]


def test_a_program_that_does_not_run_replaces_nothing(tmp_path):
    source = mirror(tmp_path / "mirror", "#!/bin/sh\nexit 1\n")
    target = tmp_path / "nats-server"
    target.write_text("before")

    with pytest.raises(PixrelayError, match="does not run"):
        install_with_apt(target, source)

    assert target.read_text() == "before"


def test_a_mirror_without_the_suite_gives_the_cause_and_advice(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    if shutil.which("nats-server", path="/usr/sbin:/usr/bin:/usr/local/bin") and (
        find_nats(os.environ).version >= CURRENT_NATS
    ):
        pytest.skip("the system's own nats-server is current")
    (tmp_path / "sources.list").write_text(f"deb copy:{tmp_path}/debian stable main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::sourcelist "{tmp_path}/sources.list"; Dir::Etc::sourceparts "/dev/null";\n'
        f'Dir::State::lists "{tmp_path}"; Dir::Cache "{tmp_path}";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))

    command = [sys.executable, "-m", "pixrelay.servers.install_nats"]
    result = subprocess.run(command, capture_output=True, text=True, umask=0o077)

    assert result.returncode == 1
    assert f"{tmp_path}/debian forky" in result.stderr
    assert f"save the program as {tmp_path}/.local/share/pixrelay/bin" in result.stderr
    others_may_enter = (tmp_path / ".local/share/pixrelay").stat().st_mode & 0o001
    assert others_may_enter == (os.geteuid() == 0)
