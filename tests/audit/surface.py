"""Reads the public surface as a user meets it: help texts, the loader and running services.

Each result maps a kind, such as "flags", to a set of names. record_surface.py runs this module
against old releases too, so it imports nothing that they lack.
"""

import io
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import redirect_stdout, suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from unittest.mock import patch

import httpx
from prometheus_client.parser import text_string_to_metric_families

from pixrelay import simulator
from pixrelay_shared.config import ConfigError, load_config

MODULES = ("pixrelay.__main__", "pixrelay.servers.install_nats", "pixrelay_shared.asyncapi")
PUBLIC_CHANNELS = ("outcome", "settled", "verdict")
ADMIN_TOKEN, REFETCH_TOKEN = "admin-token-for-tests", "refetch-token-for-tests"
# Each has a value that differs from the default.
CONFIG_VARIABLES = {
    **dict.fromkeys(("PIXIV_REFRESH_TOKEN", "SCHEDULER_TRIGGER_TOKEN"), "a-token-for-tests"),
    **dict.fromkeys(("PIXIV_CLIENT_ID", "PIXIV_CLIENT_SECRET"), "another-client"),
    **dict.fromkeys(("PIXIV_DOWNLOAD_DIR", "PIXIV_DATABASE_PATH"), "elsewhere"),
    **dict.fromkeys(("PIXIV_ILLUSTRATION_DIR", "PIXIV_NOVEL_DIR"), "elsewhere"),
    **dict.fromkeys(("all_proxy", "https_proxy", "http_proxy"), "http://127.0.0.1:9"),
    **dict.fromkeys(("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"), "http://127.0.0.1:9"),
    "PIXIV_CANDIDATE_SCAN_LIMIT": "17",
    "PIXIV_LOG_LEVEL": "debug",
    "PIXIV_SCHEDULER_ENABLED": "true",
    "PORT": "1234",
}


def of_the_command_line():
    [script] = entry_points(group="console_scripts", name="pixrelay")
    found, commands = defaultdict(set), ["pixrelay"]
    for command in commands:
        with patch.dict(os.environ, COLUMNS="400"), redirect_stdout(io.StringIO()) as help:
            script.load()([*command.split()[1:], "--help"])
        found["commands"].add(command)
        for title, rows in re.findall(r"╭─ (\w+).*\n((?:│.*\n)+)", help.getvalue()):
            for name, rest in re.findall(r"(?m)^│ [* ]{0,3}([\w-]+)(.*)", rows):
                if title == "Commands" and not name.startswith("-"):
                    commands.append(f"{command} {name}")
                    continue
                choices = "".join(re.findall(r"\[choices: (.*?)\]", rest)).replace(",", "").split()
                names = [*name.split("-OR-"), *(f"{name}={choice}" for choice in choices)]
                found["flags"] |= {f"{command} {each}" for each in names}
    return found


def of_the_modules():
    command = [sys.executable, "-m", "pixrelay_shared.asyncapi"]
    text = subprocess.check_output(command, encoding="utf-8")
    document = json.loads(text)
    channels = document["channels"]
    return {
        "modules": set(filter(find_spec, MODULES)),
        "simulator": {name for name in simulator.__all__ if hasattr(simulator, name)},
        "event types": set(re.findall(r'"(pixrelay\.\w+\.v\d+)"', text)),
        "subjects": {each["address"] for name, each in channels.items() if name in PUBLIC_CHANNELS},
        "asyncapi messages": set(document["components"]["messages"]),
        "asyncapi schemas": set(document["components"]["schemas"]),
    }


def of_the_loader(directory, keys):
    """Find which of `keys` the loader reads, and which variables change what it loads."""
    file = directory / "surface.json"
    known = {key for key in keys if _is_read(file, key)}
    file.write_text(json.dumps({"targets": [{"type": "novel", "tag": "sea"}]}))

    def load(env):
        return load_config(file, env, needs_pixiv=False).config

    read = {name for name, value in CONFIG_VARIABLES.items() if load({name: value}) != load({})}
    return {"config keys": known, "config variables": read}


def _is_read(file, key):
    """Say whether the loader refuses nonsense for `key`, yet takes the choice after its "=".

    `targets[]` stands for an item of a list, and `<webhook>` for a named entry of that type.
    """
    path, _, choice = key.partition("=")
    where = re.sub(r"<\w+>", "entry", path).replace("[]", "[0]")

    def is_refused(value):
        for step in reversed(path.split(".")):
            if step.startswith("<"):
                value = {"entry": {"type": step.strip("<>")} | value}
            else:
                value = {step.removesuffix("[]"): [value] if step.endswith("[]") else value}
        file.write_text(json.dumps(value))
        try:
            load_config(file, {}, needs_pixiv=False)
        except ConfigError as error:
            wrong = [each.path for each in error.problems if ", not " in each.message]
            return where in wrong or f"{where}[0]" in wrong
        return False

    return is_refused([[]]) and not (choice and is_refused(choice))


def of_the_services(deployment, pixiv, receiver, endpoints):
    """Run one slot through both services, and find which of `endpoints` they serve.

    `deployment` must name its servers and a namespace.
    """
    pixiv.add_illust()
    # A proxy that refuses everything, so that no request can leave this machine.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"enabled": True, "host": "127.0.0.1", "port": closed.getsockname()[1]}
        deployment.configure(receiver.route(), network={"proxy": proxy})
        old_log = _set_variables(deployment)
        scheduler = deployment.spawn("scheduler", env={"NO_PROXY": "127.0.0.1"})
        delivery = deployment.spawn("delivery", env={"no_proxy": "127.0.0.1"})
        services = {"scheduler": scheduler, "delivery": delivery}
        for service in services.values():
            service.wait_until_healthy()
        slot = deployment.trigger()
        with suppress(AssertionError):  # the effects below say what is missing
            deployment.outcome(slot)
        json_fields = _json_fields(deployment, slot)

    columns = deployment.sql(
        "SELECT table_name || '.' || column_name AS name FROM information_schema.columns"
        " WHERE table_schema = current_schema"
    )
    refusal = deployment.cli("slots", env={"PIXRELAY_NATS_REPLICAS": "0"}).stderr
    effects = {
        "NO_PROXY": pixiv.requests,
        "no_proxy": receiver.submissions,
        "PIXIV_DOWNLOADER_CONFIG": "moved.json is valid"
        in deployment.cli("config", "check").stdout,
        "PIXIV_LOG_FORMAT": scheduler.output.startswith("{"),
        "PIXIV_LOG_MAX_BYTES": set(old_log.parent.glob("*.log.gz")) - {old_log},
        "PIXIV_LOG_RETENTION_DAYS": not old_log.exists(),
        "PIXIVFLOW_REFETCH_TOKEN": _ask(scheduler, "GET /capabilities", REFETCH_TOKEN).is_success,
        "PIXRELAY_ADMIN_TOKEN": _ask(scheduler, "GET /metrics", ADMIN_TOKEN).is_success,
        "PIXRELAY_COMMIT": "c0ffee" in _ask(scheduler, "GET /health").text,
        "PIXRELAY_DATA_DIR": any(old_log.parent.glob("delivery*")),
        "PIXRELAY_DATABASE_URL": columns,
        "PIXRELAY_DELIVERY_PORT": _ask(delivery, "GET /health").is_success,
        "PIXRELAY_NAMESPACE": columns,
        "PIXRELAY_NATS_REPLICAS": "PIXRELAY_NATS_REPLICAS" in refusal,
        "PIXRELAY_NATS_URL": deployment.records(),
        "PIXRELAY_PIXIV_BASE_URL": pixiv.requests,
    }
    return {
        "service variables": {name for name, effect in effects.items() if effect},
        "endpoints": {each for each in endpoints if _is_served(services, each)},
        "metrics": {f"{name} {each}" for name in services for each in _metrics(services[name])},
        "columns": {row["name"] for row in columns},
        "json fields": json_fields,
    }


def _set_variables(deployment):
    """Set the services' variables, and return a log archive that is past its retention."""
    old_log = deployment.directory / "moved" / "logs" / "scheduler-old.log.gz"
    old_log.parent.mkdir(parents=True)
    old_log.touch()
    os.utime(old_log, (time.time() - 2 * 86400,) * 2)
    moved = deployment.config_file.with_name("moved.json")
    moved.write_bytes(deployment.config_file.read_bytes())
    deployment.env |= {
        "PIXIV_DOWNLOADER_CONFIG": str(moved),
        "PIXIV_LOG_FORMAT": "json",
        "PIXIV_LOG_MAX_BYTES": "1",
        "PIXIV_LOG_RETENTION_DAYS": "1",
        "PIXIVFLOW_REFETCH_TOKEN": REFETCH_TOKEN,
        "PIXRELAY_ADMIN_TOKEN": ADMIN_TOKEN,
        "PIXRELAY_COMMIT": "c0ffee",
        "PIXRELAY_DATA_DIR": str(old_log.parents[1]),
    }
    return old_log


def _ask(service, request, token=None):
    method, path = request.split()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.request(method, service.url + path, headers=headers, trust_env=False, timeout=180)


def _is_served(services, endpoint):
    """Ask with no token. A path that exists then answers 401 and does nothing."""
    name, request = re.sub(r"\{\w+\}", "1", endpoint).split(maxsplit=1)
    return _ask(services[name], request).status_code not in (404, 405)


def _metrics(service):
    """Yield each metric's name and type, and its name with each label."""
    scrape = _ask(service, "GET /metrics", ADMIN_TOKEN)
    text = scrape.text if scrape.is_success else ""
    yield from re.findall(r"(?m)^# TYPE (.*)", text)
    for family in text_string_to_metric_families(text):
        yield from (f"{each.name}{{{label}}}" for each in family.samples for label in each.labels)


def _json_fields(deployment, slot):
    commands = ("slots", "deliveries", "schedules", "stats", "supply", "replay --verify")
    printed = {command: deployment.json(*command.split()) for command in commands}
    printed["explain"] = deployment.json("explain", slot)
    return {path for command, value in printed.items() for path in _paths(value, f"{command} ")}


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")
