"""What the environment adds to a config file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from pixrelay_shared.config import pasted
from pixrelay_shared.config.dotenv import dotenv_files, read_dotenv
from pixrelay_shared.config.formats import BadFile, parse, read_text
from pixrelay_shared.config.model import Proxy
from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.secret_files import (
    OPTIONAL_SECRET,
    SECRET_VARIABLES,
    is_own_setting,
    mend_variable,
    read_secret,
    secret_files,
)
from pixrelay_shared.config.variables import UnsetVariable, expand, references

Document = dict[str, object]

OVERRIDES = {
    "PIXIV_REFRESH_TOKEN": "pixiv.refreshToken",
    "PIXIV_CLIENT_ID": "pixiv.clientId",
    "PIXIV_CLIENT_SECRET": "pixiv.clientSecret",
    "PIXIV_DOWNLOAD_DIR": "storage.downloadDirectory",
    "PIXIV_DATABASE_PATH": "storage.databasePath",
    "PIXIV_ILLUSTRATION_DIR": "storage.illustrationDirectory",
    "PIXIV_NOVEL_DIR": "storage.novelDirectory",
}
PROXY_VARIABLES = (
    *("all_proxy", "ALL_PROXY", "https_proxy"),
    *("HTTPS_PROXY", "http_proxy", "HTTP_PROXY"),
)
_PROXY_PROTOCOLS: dict[str, Literal["https", "socks4", "socks5"]] = {
    "https": "https",
    "socks": "socks5",
    "socks5": "socks5",
    "socks5h": "socks5",
    "socks4": "socks4",
    "socks4a": "socks4",
}
_PROXY_RULES = [
    (r"(?<!:)(?<!:/)[/?#](?=.*@)", "ends the login early; write it percent-encoded"),
    (r"[\s\"',;\u3000-\u3002\uff00-\uff5e](?!.*@)", "cannot be part of an address"),
]


class EnvironmentProxy(Proxy, frozen=True, kw_only=True):
    """A proxy that `variable` names, and not the config."""

    variable: str


class Environment(dict[str, str]):
    """The variables, with what is known about the secrets among them that come from files."""

    def __init__(
        self,
        variables: Mapping[str, str],
        files: Mapping[str, Path] | None = None,
        warnings: Iterable[Problem] = (),
    ) -> None:
        super().__init__(variables)
        self.files = dict(files or {})
        self.warnings = tuple(warnings)

    def become(self, other: "Environment") -> None:
        """Take the other's contents, never lacking a variable of both, since threads read it."""
        self.update(other)
        for name in self.keys() - other.keys():
            del self[name]
        self.files, self.warnings = other.files, other.warnings


def read_environment(config_path: Path, current: Environment | None = None) -> Environment:
    """Merge the `.env` files, the process's variables and the secret files. The later ones win.

    A secret file that `current` was read from is not read again, since it may be half replaced.
    """
    findings, env = Findings(), dict[str, str]()
    for file in dotenv_files(config_path):
        env |= read_dotenv(file, findings)
    env |= os.environ
    named = _variables_in(config_path)
    secrets = {*named, *SECRET_VARIABLES}
    for name, value in env.items():
        if is_own_setting(name) or name in secrets or name.removesuffix("_FILE") in secrets:
            env[name] = mend_variable(name, value)
    files = secret_files(env, named)
    for name, file in files.items():
        if env.get(name, "").strip():
            findings.warn(f"${name}", f"is ignored, because {name}_FILE is set too")
        if current is not None and current.files.get(name) == file:
            env[name] = current[name]
        else:
            env[name] = read_secret(name, file)
        if name == OPTIONAL_SECRET and not env[name]:
            findings.warn(f"${name}", f"is off until the file that {name}_FILE names has a token")
    return Environment(env, files, findings.warnings)


def _variables_in(config_path: Path) -> list[str]:
    try:
        return references(repr(parse(read_text(config_path), config_path.suffix)))
    except (OSError, BadFile):
        return []  # loading the config reports it


def apply_environment(document: Document, env: Mapping[str, str], findings: Findings) -> None:
    """Edit the parsed file before it is validated, so that an override can mend a value."""
    for block in ("pixiv", "schedulerRuntime.trigger", "network.proxy"):
        _expand_block(document, block, env, findings)

    given = {name: value.strip() for name, value in env.items() if value.strip()}
    for name, path in OVERRIDES.items():
        if name in given:
            _put(document, path, given[name])
    if (level := given.get("PIXIV_LOG_LEVEL", "").lower()) in ("debug", "info", "warn", "error"):
        _put(document, "logLevel", level)
    if enabled := given.get("PIXIV_SCHEDULER_ENABLED"):
        _put(document, "scheduler.enabled", enabled.lower() == "true")
    if limit := _positive(given.get("PIXIV_CANDIDATE_SCAN_LIMIT", "")):
        _put(document, "download.candidateScanLimit", limit)

    trigger = block_at(document, "schedulerRuntime.trigger")
    if _is_blank(trigger.get("token")):
        trigger["token"] = given.get("SCHEDULER_TRIGGER_TOKEN")
    if trigger.get("port") is None and "PORT" in given:
        if 1 <= (port := _positive(given["PORT"])) <= 65535:
            trigger["port"] = port
        else:
            findings.error("$PORT", "must be a port number from 1 to 65535")

    pixiv = block_at(document, "pixiv")
    for key in ("deviceToken", "accountId"):
        if _is_blank(pixiv.get(key)):
            pixiv.pop(key, None)


def proxy_from(env: Mapping[str, str], findings: Findings) -> EnvironmentProxy | None:
    """The proxy that the first proxy variable names."""
    name = next((name for name in PROXY_VARIABLES if env.get(name, "").strip()), None)
    if name is None:
        return None
    address = env[name].strip()
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    flaw = pasted.first_flaw(address, _PROXY_RULES)
    if not host or flaw:
        hint = pasted.hint(address, flaw)
        findings.error(f"${name}", f"must be a proxy URL, such as http://127.0.0.1:7890{hint}")
        return None
    protocol = _PROXY_PROTOCOLS.get(url.scheme)
    return EnvironmentProxy(
        variable=name,
        enabled=True,
        protocol=protocol or "http",
        host=host,
        port=port or (1080 if protocol in ("socks4", "socks5") else 8080),
        username=unquote(url.username or "") or None,
        password=unquote(url.password or "") or None,
    )


def _expand_block(
    document: Document, path: str, env: Mapping[str, str], findings: Findings
) -> None:
    """Expand a block's references at load. An unset or empty variable leaves its key unset."""
    block = block_at(document, path)
    for key, value in block.items():
        if isinstance(value, str) and references(value) and not key.startswith("_"):
            try:
                block[key] = expand(value, env).strip() or None
            except UnsetVariable as unset:
                block[key] = None
                # PixivFlow's configs refer to variables for Pixiv that few people set.
                if path != "pixiv":
                    findings.warn(f"{path}.{key}", f"{unset.name} is not set, so neither is this")


def block_at(document: Document, path: str) -> Document:
    """The block at `path`, made if absent. Something else in its place is left to the reader."""
    for key in filter(None, path.split(".")):
        if document.get(key) is None:
            document[key] = {}
        child = document[key]
        document = child if isinstance(child, dict) else {}
    return document


def _put(document: Document, path: str, value: object) -> None:
    block, _, key = path.rpartition(".")
    block_at(document, block)[key] = value


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _positive(text: str) -> int:
    """Parse a positive number, or return 0."""
    try:
        return max(int(float(text)), 0)
    except (ValueError, OverflowError):
        return 0
