"""The facts in compose.yaml and the Dockerfile on which data and secrets depend."""

import http.server
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

from pixrelay.commands.init import DOTENV
from tests.support.paths import ROOT
from tests.support.servers import NATS_IMAGE, POSTGRES_IMAGE

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]


def mounts(service):
    """Each mount's source, by its path in the container."""
    return {volume.split(":")[1]: volume.split(":")[0] for volume in SERVICES[service]["volumes"]}


def test_the_log_is_synced_to_a_volume():
    config = (ROOT / mounts("nats")[SERVICES["nats"]["command"][-1]]).read_text()

    store_dir = re.search(r'^\s*store_dir: "(.+)"', config, re.MULTILINE)[1]
    assert mounts("nats")[store_dir] in COMPOSE["volumes"]
    assert re.search(r"^\s*sync_interval: always$", config, re.MULTILINE)


@pytest.mark.parametrize("config", ["deploy/nats.conf", "deploy/kubernetes/nats.conf"])
def test_a_restart_does_not_shrink_the_store(config):
    assert re.search(r"^\s*max_file_store: \d+[GT]B$", (ROOT / config).read_text(), re.MULTILINE)


@pytest.mark.parametrize("name", ["nats", "postgres", "scheduler", "delivery"])
def test_every_container_restarts_is_checked_and_has_its_own_volume(name):
    others = {source for other in SERVICES if other != name for source in mounts(other).values()}

    assert SERVICES[name]["restart"] == "unless-stopped"
    assert SERVICES[name]["healthcheck"]["test"][0] == "CMD"
    assert set(mounts(name).values()) & set(COMPOSE["volumes"]) - others


@pytest.mark.parametrize(("name", "image"), [("nats", NATS_IMAGE), ("postgres", POSTGRES_IMAGE)])
def test_the_servers_are_private_and_the_versions_that_the_tests_use(name, image):
    assert "ports" not in SERVICES[name]
    assert all(COMPOSE["networks"][network]["internal"] for network in SERVICES[name]["networks"])
    assert SERVICES[name]["image"] == image


@pytest.mark.parametrize(("name", "port"), [("scheduler", "8090"), ("delivery", "8091")])
def test_a_service_gets_its_config_secrets_and_servers(name, port):
    service = SERVICES[name]
    env = service["environment"]

    assert service["command"] == [name]
    assert service["healthcheck"]["test"][-1] == port
    assert service["env_file"] == [{"path": ".env", "required": False}]
    assert f"./config:{Path(env['PIXIV_DOWNLOADER_CONFIG']).parent}:ro" in service["volumes"]
    for variable in ("PIXRELAY_DATA_DIR", "PIXIV_DOWNLOAD_DIR", "PIXIV_DATABASE_PATH"):
        assert mounts(name)[str(Path(env[variable]).parent)] in COMPOSE["volumes"]
    assert env["PIXRELAY_NATS_URL"].startswith("nats://nats:")
    assert "@postgres:" in env["PIXRELAY_DATABASE_URL"]
    assert env["PGPASSWORD"] == SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]


@pytest.mark.parametrize("name", ["scheduler", "delivery"])
def test_the_second_file_takes_every_token_from_a_directory_that_git_ignores(name):
    service = yaml.safe_load((ROOT / "deploy/compose.secrets.yaml").read_text())["services"][name]
    tokens = re.findall(r"^(\w+_TOKEN)=", DOTENV, re.MULTILINE)
    tokens += ["PIXRELAY_ADMIN_TOKEN", "PIXRELAY_READ_TOKEN"]

    assert service["volumes"] == ["./secrets:/run/secrets:ro"]
    assert service["environment"] == {f"{each}_FILE": f"/run/secrets/{each}" for each in tokens}
    assert "/secrets/" in (ROOT / ".gitignore").read_text().split()


def test_no_service_waits_for_postgres():
    assert SERVICES["scheduler"]["depends_on"]["postgres"]["condition"] == "service_started"
    assert "postgres" not in SERVICES["delivery"]["depends_on"]


@pytest.mark.parametrize(("status", "exit_code"), [(200, 0), (503, 1)])
def test_the_health_check_passes_only_on_200(status, exit_code):
    class Health(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/health" else 404)
            self.end_headers()

    _, _, *arguments, _ = SERVICES["delivery"]["healthcheck"]["test"]
    with http.server.HTTPServer(("127.0.0.1", 0), Health) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()

        check = subprocess.run([sys.executable, *arguments, str(server.server_port)])

    assert check.returncode == exit_code


def test_the_image_runs_as_an_ordinary_user_and_copies_only_what_the_build_is_sent():
    dockerfile = (ROOT / "Dockerfile").read_text()
    rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)
    copied = set(" ".join(copies).split())

    assert re.findall(r"^USER (\d+)", dockerfile, re.MULTILINE) == ["10001"]
    assert rules[0] == "*"
    assert copied == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all((ROOT / path).exists() for path in copied)
