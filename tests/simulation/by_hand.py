"""An owner who sends, blocks and backfills during the storm, and clicks each button twice."""

import asyncio
from collections import Counter
from datetime import timedelta

from msgspec.structs import fields

from pixrelay_scheduler.admin.backfill import backfill
from pixrelay_scheduler.admin.blocks import block
from pixrelay_scheduler.admin.send import SendRefused, send
from pixrelay_scheduler.projection.changes import changes
from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.reports.deliveries import DeliveryRow
from pixrelay_shared.events.block import BlockAdded
from pixrelay_shared.events.delivery import AttemptStarted
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.slot import SlotClaimed, SlotFinished, SlotOpened
from tests.simulation.outside import WORKS
from tests.simulation.virtual_time import START

ARTIST = WORKS[0].author_id
LAST_YEAR = START.replace(year=START.year - 1, minute=0)


class Owner:
    """`ask` runs a call in one of the schedulers, and again if that dies before it answers."""

    def __init__(self, random, chance, log, ask):
        self._random, self._chance, self._log, self._ask = random, chance, log, ask
        self.blocked_artist, self.backfilled = None, set()

    async def act(self):
        await asyncio.gather(self._send(), self._send_again(), self._block(), self._backfill())

    async def _twice(self, call):
        return await asyncio.gather(*(self._ask(lambda each: call(each.runtime)) for _ in "12"))

    async def _around_a_fire(self):
        await asyncio.sleep(self._random.choice([28, 88]) + self._random.uniform(0, 6))

    async def _send(self):
        """The works that the slot which fires wants too."""
        await self._around_a_fire()
        if self._chance.of("the owner sends", 0.3):
            await self._twice(lambda runtime: self._try_to_send(runtime, WORKS[:2], again=False))

    async def _send_again(self):
        await asyncio.sleep(self._random.uniform(35, 110))
        if self._chance.of("the owner sends again", 0.3):
            await self._twice(lambda runtime: self._try_to_send(runtime, WORKS[:1], again=True))

    async def _try_to_send(self, runtime, works, *, again):
        # A new key each time, as a command has none. It only keeps the slot's id to the seed.
        ids, key = [str(work.id) for work in works], str(self._random.random())
        config, now = runtime.config, runtime.clock.now()
        try:
            return await send(runtime.log, config, {}, now, ids, "a", again=again, key=key)
        except SendRefused as refusal:
            return refusal

    async def _block(self):
        await self._around_a_fire()
        if self._chance.of("the owner blocks", 0.3):
            self.blocked_artist, query = ARTIST, self._random.choice([self._stale_rows, _away])
            await self._twice(
                lambda r: block(r.log, query, r.config, r.clock.now(), "artist", str(ARTIST))
            )

    async def _backfill(self):
        """Last year's occurrences, and those that the clocks are firing."""

        def call(runtime):
            schedule, now = runtime.config.schedule("daily"), runtime.clock.now()
            span = (schedule, LAST_YEAR, now + timedelta(days=1))
            return backfill(runtime.log, runtime.config, {}, now, *span)

        await self._around_a_fire()
        if self._chance.of("the owner backfills", 0.15):
            self.backfilled = {o.slot_id for d in await self._twice(call) for o in d.occurrences}

    async def _stale_rows(self, _name, /, **_parameters):
        """Tables that have seen every request, and nothing that became of one."""
        blank = {each.name: None for each in fields(DeliveryRow)} | {"uncertain": False}
        blank |= {"messages": [], "posted": 0}
        requests = (r for r in self._log.records if isinstance(r.event, DeliveryRequested))
        rows = (change for record in requests for change in changes(record))
        return [blank | row.values for row in rows if row.table == "deliveries"]

    def violations(self):
        return [*self._sent_though_blocked(), *self._out_of_turn()]

    def _sent_though_blocked(self):
        """One attempt may have passed its check before the block, if its request was older."""
        is_blocked, attempts_left = False, Counter()
        for event in (record.event for record in self._log.records):
            if isinstance(event, BlockAdded):
                is_blocked = True
            elif isinstance(event, DeliveryRequested) and event.work.author_id == ARTIST:
                attempts_left[event.delivery] = 0 if is_blocked else 1
            elif is_blocked and isinstance(event, AttemptStarted):
                if attempts_left.get(event.delivery) == 0:
                    yield f"unwanted: {event.delivery.subject} was attempted after its block"
                elif event.delivery in attempts_left:
                    attempts_left[event.delivery] -= 1

    def _out_of_turn(self):
        after, finished = {}, {None}
        for record in self._log.records:
            if isinstance(event := record.event, SlotOpened):
                after[event.slot_id] = event.turn and event.turn.after
            elif isinstance(event, SlotFinished):
                finished.add(record.correlation_id)
            elif isinstance(event, SlotClaimed) and after[record.correlation_id] not in finished:
                yield f"unwanted: {record.correlation_id} ran before its turn"


async def _away(_name, /, **_parameters):
    raise DatabaseUnavailable("PostgreSQL is away")
