"""Loads a command's config and environment, and finds its data directory."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from pixrelay.hosting.data_dir import TokenFile, find_data_dir, read_token
from pixrelay_shared.config import (
    Config,
    ConfigError,
    LoadedConfig,
    Schedule,
    find_config,
    load_config,
    read_environment,
)
from pixrelay_shared.config.environment import Environment
from pixrelay_shared.config.problems import Problem
from pixrelay_shared.config.section import is_http_url
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.tls import AUTHORITY_VARIABLE, authority_warning

if TYPE_CHECKING:
    from pixrelay_scheduler.pixiv.account import PixivAccount

Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Limit = Annotated[int, Parameter(help="How many of the newest to show; 0 for all.")]


@Parameter(name="*")
@dataclass(frozen=True)
class PathOptions:
    """The options that locate the config and the data directory."""

    config: Path | None = None
    """The config. Default: PIXIV_DOWNLOADER_CONFIG, else config/standalone.config.json."""
    data_dir: Path | None = None
    """For embedded servers and logs. Default: PIXRELAY_DATA_DIR, else beside the config's state."""


DEFAULT_PATHS = PathOptions()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A command's config, environment and data directory. Variables are checked on use."""

    loaded: LoadedConfig
    env: Environment = field(repr=False)
    data_dir: Path
    where: PathOptions = DEFAULT_PATHS
    needs_pixiv: bool = False

    @property
    def config(self) -> Config:
        return self.loaded.config

    def reloaded(self) -> "Settings":
        """Read the config and the `.env` files again."""
        env = read_environment(self.loaded.path, self.env)
        return _load(self.where, self.loaded.path, env, needs_pixiv=self.needs_pixiv)

    def with_secrets(self, secrets: Mapping[str, str]) -> "Settings":
        """Apply new secrets to the config as it was read, whatever its file holds by now."""
        env = Environment({**self.env, **secrets}, self.env.files, self.env.warnings)
        path, text = self.loaded.path, self.loaded.text
        return _load(self.where, path, env, needs_pixiv=self.needs_pixiv, text=text)

    def _variable(self, name: str) -> str:
        return self.env.get(name, "").strip()

    @property
    def namespace(self) -> str:
        name = self._variable("PIXRELAY_NAMESPACE") or "pixrelay"
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}", name):
            raise UsageError(
                f"PIXRELAY_NAMESPACE is {name!r}, which cannot name a stream and a schema",
                remedy="Use up to 48 letters, digits, - and _, starting with a letter or digit.",
            )
        return name

    @property
    def nats_replicas(self) -> int:
        text = self._variable("PIXRELAY_NATS_REPLICAS") or "1"
        if not re.fullmatch(r"[1-5]", text):
            raise UsageError(
                f"PIXRELAY_NATS_REPLICAS is {text!r}",
                remedy="Give a number from 1 to 5: 1 for a single server, 3 for a cluster.",
            )
        return int(text)

    def pixiv_account(self, clock: Clock, usage: Register | None = None) -> "PixivAccount":
        from pixrelay_scheduler.pixiv.account import PixivAccount  # few commands need httpx

        url = self._variable("PIXRELAY_PIXIV_BASE_URL")
        if url and not is_http_url(url):
            raise UsageError(
                "PIXRELAY_PIXIV_BASE_URL is not an http(s) URL",
                remedy="Write it as http://host:port, or unset it to use Pixiv itself.",
            )
        pixiv, network = self.config.pixiv, self.config.network
        store = TokenFile(self.data_dir)
        return PixivAccount(
            pixiv,
            network,
            env=self.env,
            clock=clock,
            base_url=url or None,
            store=store,
            usage=usage,
        )

    @property
    def delivery_port(self) -> int:
        text = self._variable("PIXRELAY_DELIVERY_PORT") or "8091"
        if not (text.isascii() and text.isdigit() and 1 <= int(text) <= 65535):
            raise UsageError(
                f"PIXRELAY_DELIVERY_PORT is {text!r}", remedy="Give a port from 1 to 65535."
            )
        return int(text)


def load_settings(where: PathOptions, *, needs_pixiv: bool = False) -> Settings:
    path = find_config(where.config, os.environ)
    return _load(where, path, read_environment(path), needs_pixiv=needs_pixiv)


def find_settings(where: PathOptions, *, needs_servers: bool = True) -> Settings:
    """Load the settings, with no config if the servers or their directory are named."""
    path = find_config(where.config, os.environ)
    env = read_environment(path)
    names_config = where.config or env.get("PIXIV_DOWNLOADER_CONFIG") or path.exists()
    names_data = where.data_dir or env.get("PIXRELAY_DATA_DIR") or env.get("PIXRELAY_NATS_URL")
    if names_config or (needs_servers and not names_data):
        return _load(where, path, env, needs_pixiv=False)
    if not needs_servers:  # the token and the proxy then come from the environment
        return _load(where, path, env, needs_pixiv=False, text='{"targets": []}')
    return _settings(where, LoadedConfig(Config(targets=()), path), env, needs_pixiv=False)


def find_schedule(config: Config, id: str) -> Schedule:
    if schedule := config.schedule(id):
        return schedule
    ids = [each.id for each in config.schedules]
    near = get_close_matches(id, ids, n=1)
    remedy = f"Did you mean {near[0]}?" if near else f"The config has: {', '.join(ids) or 'none'}."
    raise UsageError(f"there is no schedule {id!r}", remedy=remedy)


def _load(
    where: PathOptions, path: Path, env: Environment, *, needs_pixiv: bool, text: str | None = None
) -> Settings:
    def saved_token(config: Config) -> str | None:
        return read_token(find_data_dir(where.data_dir, env, config))

    try:
        loaded = load_config(path, env, needs_pixiv=needs_pixiv, saved_token=saved_token, text=text)
    except ConfigError as invalid:
        invalid.warnings = (*env.warnings, *invalid.warnings)  # a line of `.env` may be the cause
        raise
    return _settings(where, loaded, env, needs_pixiv=needs_pixiv)


def _settings(
    where: PathOptions, loaded: LoadedConfig, env: Environment, *, needs_pixiv: bool
) -> Settings:
    warnings = (*env.warnings, *loaded.warnings)
    if ignored := authority_warning(env):
        warnings += (Problem(f"${AUTHORITY_VARIABLE}", ignored),)
    return Settings(
        loaded=replace(loaded, warnings=warnings),
        env=env,
        data_dir=find_data_dir(where.data_dir, env, loaded.config),
        where=where,
        needs_pixiv=needs_pixiv,
    )
