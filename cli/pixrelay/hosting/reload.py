"""Reloads the config when its file changes and on SIGHUP, and each secret when its file does."""

import dataclasses
from contextlib import suppress
from pathlib import Path

import structlog
from msgspec.structs import replace

from pixrelay.hosting.data_dir import read_token
from pixrelay.hosting.secret_watch import SecretWatch
from pixrelay.hosting.settings import Settings
from pixrelay_shared.background import Step
from pixrelay_shared.config import Config, Proxy
from pixrelay_shared.config.dotenv import dotenv_files
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_POLL_S = 1
RETRY_S = 2


class Reloader:
    """Watches the config's files, and puts a changed config into effect or refuses it.

    Secrets change apart from the config, so that a mistake in one never holds back the other.
    """

    def __init__(self, runtime: Runtime, settings: Settings, steps: list[Step]) -> None:
        """`steps` put a new config into effect, and must be safe to repeat."""
        self._runtime = runtime
        self._settings = settings
        self._files = [settings.loaded.path, *dotenv_files(settings.loaded.path)]
        self._steps = steps
        self._unfinished: list[Step] = []
        self._loaded = self._seen = self._stamp()
        self._is_requested = False
        self._refusal = ""
        self._secrets = SecretWatch(runtime.clock, self._rotate)
        self._saved_token: str | None = None

    @property
    def refusal(self) -> str:
        """Why the last reload was refused or a secret file cannot be used, or else empty."""
        return "; ".join(filter(None, [self._refusal, *self._secrets.problems]))

    def reread_secrets(self) -> None:
        """Put the secret files' contents into effect, also with `watchConfig` off."""
        self._secrets.check(self._settings.env.files, self._settings.env)

    def request(self) -> None:
        self._is_requested = True

    async def poll(self) -> float:
        """Reload if that is due, and run the steps that have not succeeded since the last reload.

        A file must be still for `reloadDebounceMs`, so that a half-saved one is not read.
        """
        self.reread_secrets()
        self._follow_saved_token()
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
        unfinished = self._unfinished  # a secret that changes meanwhile starts a list of its own
        for step in list(unfinished):
            try:
                await step()
                unfinished.remove(step)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _reload(self) -> None:
        try:
            fresh = self._settings.reloaded()
            self._apply(fresh)
        except PixrelayError as error:
            self._refusal = error.problem
            logger.error(f"the config was not reloaded: {error.problem}", remedy=error.remedy)
            return
        except Exception:
            self._refusal = "loading it failed unexpectedly"
            raise
        self._refusal = ""
        self._secrets.forget_refusals()
        for warning in fresh.loaded.warnings:
            logger.warning(f"config: {warning}")

    def _rotate(self, name: str, value: str) -> None:
        known, fresh = self._settings.loaded.warnings, self._settings.with_secrets({name: value})
        self._apply(fresh)
        for warning in fresh.loaded.warnings:
            if warning not in known:
                logger.warning(f"config: {warning}")

    def _follow_saved_token(self) -> None:
        """Take up a token from `login --save`, unless another is configured."""
        with suppress(PixrelayError):  # the token in use stays
            if (saved := read_token(self._settings.data_dir)) != self._saved_token:
                self._saved_token, fresh = saved, self._settings.with_secrets({})
                if fresh.config.pixiv != self._runtime.config.pixiv:
                    self._apply(fresh)

    def _apply(self, fresh: Settings) -> None:
        old, new = self._runtime.config, fresh.config
        before, after = _read_at_start(old), _read_at_start(new)
        if changed := [block for block in before if before[block] != after[block]]:
            remedy = "Restart the service. Nothing is lost."
            raise PixrelayError(f"{' and '.join(changed)} changed", remedy=remedy)
        self._settings.env.become(fresh.env)  # in place, since the services read this mapping
        self._settings = dataclasses.replace(self._settings, loaded=fresh.loaded)
        self._runtime.config = _with_the_old_listener(new, old)
        self._unfinished = list(self._steps)

    def _stamp(self) -> list[tuple[int, int, int] | None]:
        # Polling, since Kubernetes swaps a symlink and a bind mount may send no notification.
        return [_stamp_of(file) for file in self._files]


def _read_at_start(config: Config) -> dict[str, object]:
    """The parts of the config that only a restart changes, by block."""
    return {
        "pixiv": replace(config.pixiv, refresh_token=None, client_id="", client_secret=""),
        "network": replace(config.network, proxy=Proxy(), daily_request_budget=None),
        "storage": config.storage,
    }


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
