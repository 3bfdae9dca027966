"""Notices new values in the files that hold secrets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import structlog

from pixrelay_shared.config.secret_files import read_secret
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock

logger = structlog.get_logger()

# A file is empty or missing for a moment while an editor or an agent replaces it.
_GRACE = timedelta(seconds=10)


@dataclass
class _Fault:
    since: datetime
    problem: str = ""
    """Empty until it has been reported."""


class SecretWatch:
    """Hands each changed secret to `apply`. One that cannot be used leaves the old in effect.

    It compares contents, which no swap of symlinks and no coarse modification time can hide.
    """

    def __init__(self, clock: Clock, apply: Callable[[str, str], None]) -> None:
        self._clock = clock
        self._apply = apply
        self._faults: dict[str, _Fault] = {}
        self._refused: dict[tuple[str, str], PixrelayError] = {}  # so that each is tried once

    @property
    def problems(self) -> list[str]:
        """Why files have been unusable for longer than a replacement takes."""
        return [fault.problem for fault in self._faults.values() if fault.problem]

    def forget_refusals(self) -> None:
        """Try refused values again, since another config may take them."""
        self._refused.clear()

    def check(self, files: Mapping[str, Path], env: Mapping[str, str]) -> None:
        faults = {}
        for name, path in files.items():
            try:
                self._check_one(name, path, env.get(name, ""))
            except PixrelayError as error:
                faults[name] = self._fault(name, error)
        self._faults = faults

    def _check_one(self, name: str, path: Path, current: str) -> None:
        if path.is_fifo():
            return  # such as `<(pass show token)`, which can be read only once
        if (value := read_secret(name, path)) == current:
            return
        if not value:
            remedy = "Write the new secret into it. To switch the old one off, restart."
            raise PixrelayError(f"the file that {name}_FILE names is empty", remedy=remedy)
        if (name, value) not in self._refused:
            try:
                self._apply(name, value)
            except PixrelayError as error:
                self._refused[name, value] = error
        if refusal := self._refused.get((name, value)):
            raise refusal.with_traceback(None)
        logger.info(f"{name} was read again from its file")

    def _fault(self, name: str, error: PixrelayError) -> _Fault:
        now = self._clock.now()
        fault = self._faults.get(name) or _Fault(now)
        if not fault.problem and now - fault.since >= _GRACE:
            fault.problem = f"{name} keeps its old value: {error.problem}"
            logger.error(fault.problem, remedy=error.remedy)
        return fault
