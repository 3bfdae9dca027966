"""Folds the operators' blocks, and decides whether adding or lifting one changes anything."""

from collections.abc import Iterable
from typing import assert_never

from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.block import Block, BlockAdded, BlockEvent, BlockLifted
from pixrelay_shared.text import normalize

Blocks = tuple[Block, ...]
"""The blocks that stand, oldest first."""


def evolve(blocks: Blocks, event: BlockEvent) -> Blocks:
    match event:
        case BlockAdded(block):
            return (*blocks, block)
        case BlockLifted(block):
            return tuple(each for each in blocks if each != block)
        case _:
            assert_never(event)


def blocks_after(records: Iterable[Record]) -> Blocks:
    """Return the blocks that stood after the last of these records, so also at a past moment."""
    blocks: Blocks = ()
    for record in records:
        if isinstance(event := record.readable(), BlockEvent):
            blocks = evolve(blocks, event)
    return blocks


def is_same(one: Block, other: Block) -> bool:
    """Tell whether both block the same, for whichever targets."""
    return one.kind == other.kind and normalize(one.value) == normalize(other.value)


def decide(blocks: Blocks, wanted: BlockEvent) -> list[BlockEvent]:
    """Return the wanted event unless it would change nothing. A block keeps its first spelling."""
    block = wanted.block
    same = [each for each in blocks if each.target_id == block.target_id and is_same(each, block)]
    if isinstance(wanted, BlockAdded):
        return [] if same else [wanted]
    return [BlockLifted(each) for each in same]


BLOCKS: Decider[Blocks, BlockEvent, BlockEvent] = Decider((), evolve, decide)
