"""Loads a config: parses the file, applies the environment, then reads and checks it."""

from collections.abc import Callable, Mapping
from os.path import normpath
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from pixrelay_shared.config.advice import advise
from pixrelay_shared.config.checks import check, check_clock
from pixrelay_shared.config.environment import Document, apply_environment, block_at, proxy_from
from pixrelay_shared.config.formats import BadFile, as_text, parse, read_text
from pixrelay_shared.config.model import Config, LegacyScheduler, Schedule, Storage
from pixrelay_shared.config.problems import ConfigError, Findings, Problem
from pixrelay_shared.config.target_reader import TargetReader

DEFAULT_PATH = Path("config/standalone.config.json")


class LoadedConfig(Struct, frozen=True):
    """A valid config, with its file and its warnings."""

    config: Config
    path: Path
    warnings: tuple[Problem, ...] = ()
    text: str = ""
    """The file as it was read."""


class _Unshown(str):
    """Text that may hold secrets, and so stays out of a `repr`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "***"


def find_config(path: Path | None, env: Mapping[str, str]) -> Path:
    """`path`, else `PIXIV_DOWNLOADER_CONFIG`, else the default. Absolute; it may not exist."""
    chosen = path or Path(env.get("PIXIV_DOWNLOADER_CONFIG") or DEFAULT_PATH)
    return Path(normpath(chosen.absolute()))


def load_config(
    path: Path | None,
    env: Mapping[str, str],
    *,
    needs_pixiv: bool = True,
    saved_token: Callable[[Config], str | None] | None = None,
    text: str | None = None,
) -> LoadedConfig:
    """Load and validate a config, or raise a `ConfigError` that holds every problem.

    `saved_token` is asked when neither the file nor `env` has a refresh token. If there is
    still none, that is an error only with `needs_pixiv`. `text` stands in for the file.
    """
    file = find_config(path, env)
    text, document = _read_document(file, text)
    findings = Findings()
    apply_environment(document, env, findings)

    config = _normalise(_read_config(document, env, findings), file)
    token = _real_token(config.pixiv.refresh_token)
    if token is None and saved_token is not None:
        token = _real_token(saved_token(config))
    if token is None and needs_pixiv:
        findings.error(
            "pixiv.refreshToken",
            "is missing or a placeholder; set PIXIV_REFRESH_TOKEN in the environment or in .env",
        )
    if findings.errors:
        raise ConfigError(file, findings.errors.values(), findings.warnings)

    config = replace(config, pixiv=replace(config.pixiv, refresh_token=token))
    advise(config, env, findings)
    return LoadedConfig(config, file, tuple(findings.warnings), _Unshown(text))


def _read_document(file: Path, text: str | None) -> tuple[str, Document]:
    try:
        text = read_text(file) if text is None else text
        return text, parse(text, file.suffix)
    except FileNotFoundError:
        problem = "there is no such file"
        remedy = "Name it with --config or PIXIV_DOWNLOADER_CONFIG, or write one: pixrelay init"
    except OSError as error:
        problem = error.strerror or "cannot be read"
        remedy = "Name a file that the user who runs pixrelay can read."
    except BadFile as error:
        problem, remedy = str(error), ""
    raise ConfigError(file, [Problem("", problem)], remedy=remedy)


def _read_config(document: Document, env: Mapping[str, str], findings: Findings) -> Config:
    reader = TargetReader(findings, document.pop("targetDefaults", None))
    legacy = reader.section(LegacyScheduler, document.pop("scheduler", None) or {}, "scheduler")
    config = reader.section(Config, document, "")

    if not (config.network.proxy.enabled or findings.refused("network.proxy.enabled")):
        for key, value in block_at(document, "network.proxy").items():
            if as_text(value) is not None:
                findings.pardon(f"network.proxy.{key}", "this proxy is not enabled")
        if proxy := proxy_from(env, findings):
            config = replace(config, network=replace(config.network, proxy=proxy))
    check(config, findings)

    if document.get("schedules") is None:
        default = Schedule(id="default", name="Default", **asdict(legacy))
        check_clock(default, "scheduler", findings)
        return replace(config, schedules=(default,))
    if legacy.enabled:
        findings.warn("scheduler.enabled", "has no effect, because `schedules` replaces the block")
    return config


def _normalise(config: Config, file: Path) -> Config:
    download, runtime = config.download, config.scheduler_runtime
    trigger = replace(runtime.trigger, token=(runtime.trigger.token or "").strip() or None)
    if download.min_concurrency > download.concurrency:
        download = replace(download, min_concurrency=download.concurrency)
    return replace(
        config,
        download=download,
        storage=_resolve_storage(config.storage, file),
        schedules=tuple(replace(s, name=s.name.strip() or s.id) for s in config.schedules),
        scheduler_runtime=replace(runtime, trigger=trigger),
    )


def _real_token(token: str | None) -> str | None:
    token = (token or "").strip()
    return token if len(token) >= 10 and token != "YOUR_REFRESH_TOKEN" else None


def _resolve_storage(storage: Storage, config_file: Path) -> Storage:
    """Resolve the paths by PixivFlow's rules, so that its files stay where they are."""
    base = config_file.parent
    downloads = _at_home(storage.download_directory)
    stays_inside = _join(base.parent, downloads).is_relative_to(base.parent)
    if base.name == "config" and not downloads.is_absolute() and stays_inside:
        base = base.parent
    downloads = _join(base, downloads)
    return replace(
        storage,
        database_path=_join(base, _at_home(storage.database_path)),
        download_directory=downloads,
        illustration_directory=_under(downloads, _at_home(storage.illustration_directory)),
        novel_directory=_under(downloads, _at_home(storage.novel_directory)),
    )


def _under(downloads: Path, directory: Path) -> Path:
    if directory.is_absolute():
        directory = _join(downloads, directory)
        return directory if directory.is_relative_to(downloads) else downloads / directory.name
    if len(directory.parts) > 1 and directory.parts[0] == "downloads":
        directory = directory.relative_to("downloads")
    return _join(downloads, directory)


def _at_home(path: Path) -> Path:
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _join(base: Path, path: Path) -> Path:
    # Not `resolve`: a mounted config is often a symlink into a directory that is later replaced.
    return Path(normpath(base / path))
