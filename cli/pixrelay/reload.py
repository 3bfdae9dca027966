"""Reloads the config when its file changes, and on SIGHUP."""

from collections.abc import Awaitable, Callable, MutableMapping
from pathlib import Path

import structlog
from msgspec.structs import replace

from pixrelay.settings import Settings
from pixrelay_shared.config import Config
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

POLL_S = 0.5
_NEED_A_RESTART = ("pixiv", "network", "storage")

Stamp = list[tuple[int, int, int] | None]


class Reloader:
    def __init__(
        self,
        runtime: Runtime,
        env: MutableMapping[str, str],
        load: Callable[[], Settings],
        files: list[Path],
        on_reload: Callable[[], Awaitable[None]],
    ) -> None:
        """`env` is the mapping that the services read, which is updated in place."""
        self._runtime = runtime
        self._env = env
        self._load = load
        self._files = files
        self._on_reload = on_reload
        self._loaded = self._seen = self._stamp()
        self._is_asked = False

    def ask(self) -> None:
        self._is_asked = True

    async def poll(self) -> float | None:
        """A file must be still for `reloadDebounceMs`, so that a half-saved one is not read."""
        settings, stamp = self._runtime.config.scheduler_runtime, self._stamp()
        if not self._is_asked:
            if not settings.watch_config or stamp == self._loaded:
                return None
            if stamp != self._seen:
                self._seen = stamp
                return settings.reload_debounce_ms / 1000
        self._is_asked, self._loaded = False, stamp
        await self._reload()
        return None

    async def _reload(self) -> None:
        old = self._runtime.config
        try:
            fresh = self._load()
        except PixrelayError as error:
            logger.error(f"the config was not reloaded: {error.problem}", remedy=error.remedy)
            return
        if changed := [n for n in _NEED_A_RESTART if getattr(fresh.config, n) != getattr(old, n)]:
            problem = f"the config was not reloaded: {' and '.join(changed)} changed"
            logger.error(problem, remedy="Restart the service. Nothing is lost.")
            return
        for warning in fresh.loaded.warnings:
            logger.warning(f"config: {warning}")
        self._env.clear()
        self._env.update(fresh.env)
        self._runtime.config = _with_the_old_listener(fresh.config, old)
        await self._on_reload()
        logger.info("the config was reloaded")

    def _stamp(self) -> Stamp:
        # Polling, since Kubernetes swaps a symlink and a bind mount may send no notification.
        return [_stamp_of(file) for file in self._files]


def _stamp_of(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _with_the_old_listener(fresh: Config, old: Config) -> Config:
    was, wanted = old.scheduler_runtime, fresh.scheduler_runtime
    trigger = replace(
        wanted.trigger, enabled=was.trigger.enabled, host=was.trigger.host, port=was.trigger.port
    )
    kept = replace(wanted, mode=was.mode, trigger=trigger)
    if kept != wanted:
        logger.warning("schedulerRuntime.mode and the trigger's address change at the next start")
    return replace(fresh, scheduler_runtime=kept)
