"""Reads and records where deleted consumers stood, so that each can go on from there."""

from msgspec.structs import replace

from pixrelay_shared.eventlog.consumers import Consumer, consumer_of
from pixrelay_shared.eventlog.log import EventLog, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.routes import ConsumerRetired, Duty


class Retirements:
    """The position of each retired consumer. One that is too early only repeats harmless work."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._read_to = 0
        self.positions: dict[tuple[str, Duty], int] = {}

    async def refresh(self) -> None:
        for record in await self._log.read(subjects.RETIREMENTS, after=self._read_to):
            if isinstance(event := record.event, ConsumerRetired):
                key = event.route, event.duty
                self.positions[key] = max(self.positions.get(key, 0), event.through)
            self._read_to = record.seq

    def consumer(self, route: str, duty: Duty) -> Consumer:
        """Return the consumer, which starts where it was retired if it has to be created."""
        return replace(consumer_of(route, duty), after=self.positions.get((route, duty), 0))

    async def record(self, route: str, duty: Duty, through: int) -> None:
        if through > self.positions.get((route, duty), -1):
            event = ConsumerRetired(route=route, duty=duty, through=through)
            subject = subjects.retirement(route, duty, through)
            await append_once(self._log, subject, event, Cause("routes"))
            self.positions[route, duty] = through
