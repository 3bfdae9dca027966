"""Events on `block.list`: the blocks that operators add to those of the config."""

from typing import ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event

BlockKind = Literal["artist", "tag", "work"]


class Block(Struct, frozen=True):
    """An artist's id or name, a tag or a work's id, for one target or else for all."""

    kind: BlockKind
    value: str
    target_id: str | None = None

    def __str__(self) -> str:
        whom = f"target {self.target_id}" if self.target_id else "all targets"
        return f"{self.kind} {self.value} for {whom}"


class BlockAdded(Event, frozen=True):
    """No work that the block matches is picked or sent any more."""

    stored_as: ClassVar[str] = "pixrelay.BlockAdded.v1"
    block: Block


class BlockLifted(Event, frozen=True):
    """The block holds no longer. What it has withdrawn stays withdrawn."""

    stored_as: ClassVar[str] = "pixrelay.BlockLifted.v1"
    block: Block


BlockEvent = BlockAdded | BlockLifted
