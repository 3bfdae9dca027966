"""Lists what is blocked, by operators and by the config."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.blocks.decider import blocks_after
from pixrelay_shared.blocks.lists import combined
from pixrelay_shared.config import Blocklist, Config
from pixrelay_shared.eventlog.actors import Actor
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events import subjects
from pixrelay_shared.events.block import BlockAdded, BlockKind
from pixrelay_shared.events.values import WorkSummary

Kind = BlockKind | Literal["title_word"]


class BlockRow(Struct, frozen=True, kw_only=True):
    """One block. Only an operator's has a time and an actor, and can be lifted by `unblock`."""

    kind: Kind
    value: str
    target_id: str | None
    """None for all targets."""
    source: Literal["operator", "config"]
    since: datetime | None = None
    actor: Actor | None = None

    @property
    def account(self) -> str:
        """Say in a line who has blocked what."""
        whom = f"target {self.target_id}" if self.target_id else "all targets"
        by = "the config" if self.source == "config" else self.actor or "an operator"
        return f"{self.kind.replace('_', ' ')} {self.value}, for {whom}, by {by}"

    def matches(self, work: WorkSummary) -> bool:
        """Tell whether it blocks the work, as far as a summary shows: that has no translations."""
        one = combined(replace(Blocklist(), **{f"{self.kind}s": (self.value,)}))
        return one.why(work) is not None


async def list_blocks(
    log: EventLog, config: Config, target_id: str | None = None
) -> list[BlockRow]:
    """List the blocks, or those that bind one target: the newest first, then the config's."""
    records = await log.read(subjects.BLOCKS)
    added = {each.event.block: each for each in records if isinstance(each.event, BlockAdded)}
    rows = [
        BlockRow(
            kind=block.kind,
            value=block.value,
            target_id=block.target_id,
            source="operator",
            since=added[block].time,
            actor=added[block].actor,
        )
        for block in reversed(blocks_after(records))
    ]
    rows += _configured(config.blocklist, None)
    for id, target in config.targets_of(None).items():
        rows += _configured(target.blocklist, id)
    return [row for row in rows if target_id is None or row.target_id in (None, target_id)]


def _configured(blocklist: Blocklist, target_id: str | None) -> Iterator[BlockRow]:
    entries: dict[Kind, tuple[str, ...]] = {
        "artist": blocklist.artists,
        "tag": blocklist.tags,
        "title_word": blocklist.title_words,
        "work": blocklist.works,
    }
    for kind, values in entries.items():
        for value in values:
            yield BlockRow(kind=kind, value=value, target_id=target_id, source="config")
