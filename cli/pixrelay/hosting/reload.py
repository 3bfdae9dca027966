"""Reloads the config when its file changes, and on SIGHUP."""

from collections.abc import Callable
from pathlib import Path

import structlog
from msgspec.structs import replace

from pixrelay.hosting.settings import Settings
from pixrelay_shared.background import Step
from pixrelay_shared.config import Config
from pixrelay_shared.config.environment import dotenv_files
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_POLL_S = 0.5
RETRY_S = 2
_NEED_A_RESTART = ("pixiv", "network", "storage")


class Reloader:
    """Watches the config's files, and puts a changed config into effect or refuses it."""

    def __init__(
        self, runtime: Runtime, settings: Settings, load: Callable[[], Settings], steps: list[Step]
    ) -> None:
        """`steps` put a new config into effect, and must be safe to repeat."""
        self._runtime = runtime
        self._env = settings.env  # the services read this mapping, so it is updated in place
        self._load = load
        self._files = [settings.loaded.path, *dotenv_files(settings.loaded.path)]
        self._steps = steps
        self._unfinished: list[Step] = []
        self._loaded = self._seen = self._stamp()
        self._is_requested = False
        self.refusal = ""
        """Why the last reload was refused, or empty if it was not."""

    def request(self) -> None:
        self._is_requested = True

    async def poll(self) -> float:
        """Reload if that is due, and run the steps that have not succeeded since the last reload.

        A file must be still for `reloadDebounceMs`, so that a half-saved one is not read.
        """
        settings, stamp = self._runtime.config.scheduler_runtime, self._stamp()
        has_changed = settings.watch_config and stamp != self._loaded
        if has_changed and not self._is_requested and stamp != self._seen:
            self._seen = stamp
            return settings.reload_debounce_ms / 1000
        if has_changed or self._is_requested:
            self._is_requested, self._loaded = False, stamp
            self._reload()
        if self._unfinished:
            await self._finish()
            logger.info("the config was reloaded")
        return _POLL_S

    async def _finish(self) -> None:
        """Run every unfinished step, so that one that keeps failing does not hold up the rest."""
        errors = []
        for step in list(self._unfinished):
            try:
                await step()
                self._unfinished.remove(step)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _reload(self) -> None:
        old = self._runtime.config
        try:
            fresh = self._load()
            new = fresh.config
            if changed := [n for n in _NEED_A_RESTART if getattr(new, n) != getattr(old, n)]:
                remedy = "Restart the service. Nothing is lost."
                raise PixrelayError(f"{' and '.join(changed)} changed", remedy=remedy)
        except PixrelayError as error:
            self.refusal = error.problem
            logger.error(f"the config was not reloaded: {error.problem}", remedy=error.remedy)
            return
        except Exception:
            self.refusal = "loading it failed unexpectedly"
            raise
        for warning in fresh.loaded.warnings:
            logger.warning(f"config: {warning}")
        self._env.clear()
        self._env.update(fresh.env)
        self._runtime.config = _with_the_old_listener(new, old)
        self.refusal, self._unfinished = "", list(self._steps)

    def _stamp(self) -> list[tuple[int, int, int] | None]:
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
