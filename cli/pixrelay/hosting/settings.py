"""Loads a command's config and environment, and finds its data directory."""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pixrelay.hosting.data_dir import find_data_dir, saved_token_for
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_shared.config import (
    Config,
    LoadedConfig,
    Schedule,
    find_config,
    load_config,
    read_environment,
)
from pixrelay_shared.config.section import is_http_url
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import Clock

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
    env: dict[str, str] = field(repr=False)
    data_dir: Path

    @property
    def config(self) -> Config:
        return self.loaded.config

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

    def pixiv_account(self, clock: Clock) -> PixivAccount:
        url = self._variable("PIXRELAY_PIXIV_BASE_URL")
        if url and not is_http_url(url):
            raise UsageError(
                "PIXRELAY_PIXIV_BASE_URL is not an http(s) URL",
                remedy="Write it as http://host:port, or unset it to use Pixiv itself.",
            )
        pixiv, network = self.config.pixiv, self.config.network
        return PixivAccount(pixiv, network, env=self.env, clock=clock, base_url=url or None)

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
    env = read_environment(path)
    saved_token = partial(saved_token_for, where.data_dir, env)
    loaded = load_config(path, env, needs_pixiv=needs_pixiv, saved_token=saved_token)
    return _settings(where, loaded, env)


def find_settings(where: PathOptions, *, needs_servers: bool = True) -> Settings:
    """Load the settings, with no config if the servers or their directory are named."""
    path = find_config(where.config, os.environ)
    env = read_environment(path)
    names_config = where.config or env.get("PIXIV_DOWNLOADER_CONFIG") or path.exists()
    names_data = where.data_dir or env.get("PIXRELAY_DATA_DIR") or env.get("PIXRELAY_NATS_URL")
    if names_config or (needs_servers and not names_data):
        return load_settings(where)
    return _settings(where, LoadedConfig(Config(targets=()), path), env)


def find_schedule(config: Config, id: str) -> Schedule:
    if schedule := config.schedule(id):
        return schedule
    ids = [each.id for each in config.schedules]
    near = get_close_matches(id, ids, n=1)
    remedy = f"Did you mean {near[0]}?" if near else f"The config has: {', '.join(ids) or 'none'}."
    raise UsageError(f"there is no schedule {id!r}", remedy=remedy)


def _settings(where: PathOptions, loaded: LoadedConfig, env: dict[str, str]) -> Settings:
    data_dir = find_data_dir(where.data_dir, env, loaded.config)
    return Settings(loaded=loaded, env=env, data_dir=data_dir)
