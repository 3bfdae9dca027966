"""Keeps the Pixiv account's usage in a register, where a fence gives each turn to one process."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import structlog

from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.pacing.usage import Usage

logger = structlog.get_logger()


@dataclass(frozen=True)
class UsageStore:
    """Loads and changes the usage."""

    register: Register

    async def load(self) -> Usage:
        return _decode((await self.register.read())[1])

    async def update(self, decide: Callable[[Usage], Usage]) -> Usage:
        """Store what `decide` makes of the usage, if that differs. On a conflict, decide again."""
        while True:
            version, value = await self.register.read()
            after = decide(before := _decode(value))
            if after == before:
                return after
            if await self.register.replace(msgspec.json.encode(after), version=version):
                return after


def _decode(value: bytes) -> Usage:
    try:
        return msgspec.json.decode(value or b"{}", type=Usage)
    except ValueError as error:
        logger.error(
            f"the Pixiv account's pace and count of requests cannot be read: {error}",
            remedy="They start anew. Check who else may publish to the file store's stream.",
        )
        return Usage()
