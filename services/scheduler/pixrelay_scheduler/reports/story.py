"""Tells one work's whole story: whether it was sent, why or why not, and what became of it."""

import asyncio
from datetime import datetime

from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.blocks import BlockRow, list_blocks
from pixrelay_scheduler.reports.explain import WorkExplanation, explain_work
from pixrelay_scheduler.reports.works import SentWork, sends_of
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.slots.variables import link
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.actors import Actor
from pixrelay_shared.eventlog.log import EventLog, last_event
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.slot import SlotKind
from pixrelay_shared.events.values import WorkSummary, WorkType

LATEST_LISTINGS = 5
_TYPES: tuple[WorkType, ...] = ("illustration", "novel")


class Encounter(Struct, frozen=True, kw_only=True):
    """What one target of one slot did with the work."""

    slot_id: str
    schedule_id: str
    kind: SlotKind
    target_id: str
    at: datetime
    actor: Actor | None
    """Who opened the slot, if a person did."""
    explanation: WorkExplanation


class Story(Struct, frozen=True, kw_only=True):
    """All that the log knows of one work."""

    work: WorkSummary
    """As it was last seen. Only its type and id are known if it was merely imported."""
    url: str
    sends: list[SentWork]
    """Newest first, with those that were discarded."""
    imported: WorkImported | None
    encounters: list[Encounter]
    """Oldest first: every target that picked it, and the latest that only listed it."""
    other_listings: int
    """How many more times a target listed it without picking it."""
    blocks: list[BlockRow]
    """Those that match it today."""

    @property
    def answer(self) -> str:
        """Say whether it was sent, and where."""
        own = [each for each in self.sends if each.status != "imported"]
        said: dict[str, str] = {}  # the newest for each route, and a repeat hides no arrival
        for send in (each for each in own if each.status != "discarded"):
            went = "is meant for" if send.status in ("waiting", "dead") else "was sent to"
            said.setdefault(f"It {went} {send.route}", str(send.progress))
        if said:
            return " ".join(f"{where}: {progress}." for where, progress in said.items())
        if len(own) < len(self.sends):
            return "PixivFlow sent it, or may have."
        if own:
            return "It was picked, but discarded before it arrived."
        if self.imported or any(e.explanation.is_only_downloaded for e in self.encounters):
            return "It was downloaded, and never sent."
        return "It was never sent."


async def read_stories(
    log: EventLog, query: Query, config: Config, work_type: WorkType | None, work_id: int
) -> list[Story]:
    """Return none for an unknown work, and two if an illustration and a novel share a bare id."""
    sends = await sends_of(query, config, work_type, work_id)
    rows = await query("encounters", work_id=work_id, most=LATEST_LISTINGS)
    stories = []
    for type in (work_type,) if work_type else _TYPES:
        own = [row for row in rows if row["work_type"] == type]
        reads = (_encounter(log, row["slot_id"], row["target_id"], work_id) for row in own)
        encounters = sorted(filter(None, await asyncio.gather(*reads)), key=lambda each: each.at)
        imported = await last_event(log, subjects.imported_work(type, work_id), WorkImported)
        if encounters or imported:
            seen = [each.explanation.work for each in encounters if each.explanation.work.title]
            work = seen[-1] if seen else WorkSummary(id=work_id, type=type)
            story = Story(
                work=work,
                blocks=[each for each in await list_blocks(log, config) if each.matches(work)],
                url=link(type, work_id),
                sends=[each for each in sends if each.work_type == type],
                imported=imported,
                encounters=encounters,
                other_listings=own[0]["total"] - len(own) if own else 0,
            )
            stories.append(story)
    return stories


async def _encounter(log: EventLog, slot_id: str, target_id: str, work_id: int) -> Encounter | None:
    slot = await Slots(log).find(slot_id)
    if not (slot and (explained := await explain_work(log, slot, target_id, work_id))):
        return None
    opening, *_ = await log.read(subjects.slot(slot_id))
    return Encounter(
        actor=opening.actor,
        slot_id=slot.id,
        schedule_id=slot.opened.schedule_id,
        kind=slot.opened.kind,
        target_id=target_id,
        at=slot.opened.at,
        explanation=explained,
    )
