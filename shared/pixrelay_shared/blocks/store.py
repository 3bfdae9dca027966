"""Reads and changes the operators' blocks in the log."""

from pixrelay_shared.blocks.decider import BLOCKS, Blocks
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.block import BlockEvent


class BlockStore:
    """Keeps the fold, so that a service reads each block once."""

    def __init__(self, log: EventLog) -> None:
        self._blocks = Aggregates(log, BLOCKS)

    async def load(self) -> Blocks:
        return await self._blocks.load(subjects.BLOCKS)

    async def change(self, wanted: BlockEvent) -> bool:
        """Add or lift a block. Returns False if that was so already."""
        decision = await self._blocks.execute(subjects.BLOCKS, wanted, Cause("blocks"))
        return bool(decision.appended)
