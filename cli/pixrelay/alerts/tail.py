"""Follows a part of the log by polling, so that it holds no consumer on the server."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects

_FEW_EVENTS = 200


class Tail:
    """Reads the events of one kind of subject, from the first or from `reach` events back."""

    def __init__(self, log: EventLog, kind: str, *, reach: int | None = None) -> None:
        self._log, self._subject, self._reach = log, subjects.under(kind), reach
        self._position: int | None = None

    async def up_to(self, head: int) -> AsyncIterator[Record]:
        if self._position is None:
            self._position = max(head - self._reach, 0) if self._reach else 0
        # A bulk read makes a consumer on the server, which is too much for a few events.
        if head - self._position > _FEW_EVENTS:
            async with aclosing(self._log.batches(self._subject, after=self._position)) as batches:
                async for batch in batches:
                    for record in batch:
                        yield record
                        self._position = record.seq
        elif head > self._position:
            for record in await self._log.read(self._subject, after=self._position):
                yield record
                self._position = record.seq
        self._position = max(self._position, head)
