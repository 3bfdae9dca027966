"""What the environment adds to a config file."""

import os
from collections.abc import Iterable, Mapping
from io import StringIO
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dotenv.parser import parse_stream

from pixrelay_shared.config.formats import BadFile, parse, read_text
from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.secret_files import read_secret, secret_files
from pixrelay_shared.config.variables import UnsetVariable, expand, references
from pixrelay_shared.errors import UsageError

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
_PROXY_PROTOCOLS = {
    "https": "https",
    "socks": "socks5",
    "socks5": "socks5",
    "socks5h": "socks5",
    "socks4": "socks4",
    "socks4a": "socks4",
}


def dotenv_files(config_path: Path) -> list[Path]:
    """List the `.env` above a `config/` directory, then the one beside the config, which wins."""
    directory = config_path.absolute().parent
    above = [directory.parent / ".env"] if directory.name == "config" else []
    return [*above, directory / ".env"]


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
    from_files = (_read_dotenv(file) for file in dotenv_files(config_path))
    env = {name: value for each in from_files for name, value in each.items()} | dict(os.environ)
    files, warnings = secret_files(env, _variables_in(config_path)), []
    for name, file in files.items():
        if env.get(name, "").strip():
            warnings.append(Problem(f"${name}", f"is ignored, because {name}_FILE is set too"))
        if current is not None and current.files.get(name) == file:
            env[name] = current[name]
        else:
            env[name] = read_secret(name, file)
    return Environment(env, files, warnings)


def _variables_in(config_path: Path) -> list[str]:
    try:
        return references(repr(parse(read_text(config_path), config_path.suffix)))
    except (OSError, BadFile):
        return []  # loading the config reports it


def _read_dotenv(path: Path) -> dict[str, str]:
    try:
        bindings = list(parse_stream(StringIO(read_text(path))))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return {}
    except OSError as error:
        problem = f"cannot read {path}: {error.strerror}"
        raise UsageError(problem, remedy="Let the user that runs pixrelay read it.") from None
    except BadFile as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    for binding in bindings:
        if binding.error:
            # A binding starts at the blank lines before it.
            text, line = binding.original
            line += text[: len(text) - len(text.lstrip())].count("\n")
            remedy = "Write one NAME=value on each line, and close every quote."
            raise UsageError(f"cannot read {path}: line {line} is not valid", remedy=remedy)
    return {b.key: b.value for b in bindings if b.key and b.value is not None}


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

    trigger = _block(document, "schedulerRuntime.trigger")
    if _is_blank(trigger.get("token")):
        trigger["token"] = given.get("SCHEDULER_TRIGGER_TOKEN")
    if trigger.get("port") is None and "PORT" in given:
        if 1 <= (port := _positive(given["PORT"])) <= 65535:
            trigger["port"] = port
        else:
            findings.error("$PORT", "must be a port number from 1 to 65535")

    pixiv = _block(document, "pixiv")
    for key in ("deviceToken", "accountId"):
        if _is_blank(pixiv.get(key)):
            pixiv.pop(key, None)


def proxy_from(env: Mapping[str, str], findings: Findings) -> Document | None:
    """The first proxy variable that is set, as a `network.proxy` block."""
    name = next((name for name in PROXY_VARIABLES if env.get(name, "").strip()), None)
    if name is None:
        return None
    address = env[name].strip()
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    if not host:
        findings.error(f"${name}", "must be a proxy URL, such as http://127.0.0.1:7890")
        return None
    protocol = _PROXY_PROTOCOLS.get(url.scheme, "http")
    return {
        "enabled": True,
        "protocol": protocol,
        "host": host,
        "port": port or (1080 if protocol.startswith("socks") else 8080),
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
    }


def _expand_block(
    document: Document, path: str, env: Mapping[str, str], findings: Findings
) -> None:
    """Expand a block's references at load. An unset or empty variable leaves its key unset."""
    block = _block(document, path)
    for key, value in block.items():
        if isinstance(value, str) and references(value) and not key.startswith("_"):
            try:
                block[key] = expand(value, env).strip() or None
            except UnsetVariable as unset:
                block[key] = None
                # PixivFlow's configs refer to variables for Pixiv that few people set.
                if path != "pixiv":
                    findings.warn(f"{path}.{key}", f"{unset.name} is not set, so neither is this")


def _block(document: Document, path: str) -> Document:
    """The block at `path`, made if absent. Something else in its place is left to the reader."""
    for key in filter(None, path.split(".")):
        if document.get(key) is None:
            document[key] = {}
        child = document[key]
        document = child if isinstance(child, dict) else {}
    return document


def _put(document: Document, path: str, value: object) -> None:
    block, _, key = path.rpartition(".")
    _block(document, block)[key] = value


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _positive(text: str) -> int:
    """Parse a positive number, or return 0."""
    try:
        return max(int(float(text)), 0)
    except (ValueError, OverflowError):
        return 0
