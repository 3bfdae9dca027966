"""The port to a register: one small value that all processes share, and that keeps no history.

It serves what changes too often to be stored for ever, and what a dry run must write too.
"""

from typing import Protocol


class Register(Protocol):
    """Holds one value. As in the log, a write is fenced on what the writer has read."""

    async def read(self) -> tuple[int, bytes]:
        """Return the version and the value, never stale. Before any write they are 0 and empty."""

    async def replace(self, value: bytes, *, version: int) -> bool:
        """Store the value, unless the register has changed since it had that version.

        A write that raises `LogUnavailable` may have been stored.
        """


class LocalRegister:
    """A register in memory, for a process that has no server."""

    def __init__(self) -> None:
        self._version, self._value = 0, b""

    async def read(self) -> tuple[int, bytes]:
        return self._version, self._value

    async def replace(self, value: bytes, *, version: int) -> bool:
        if version != self._version:
            return False
        self._version, self._value = version + 1, value
        return True
