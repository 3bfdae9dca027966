"""The judgement of a run, and its figures."""

import re
from collections import Counter
from dataclasses import dataclass

from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.catalogue import PUBLIC_TYPES
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.feed import FOLLOWING, FeedAdvanced
from pixrelay_shared.events.findings import LookalikeFound
from pixrelay_shared.events.outcome import ReviewOutcome, SlotOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from tests.chaos.scene import BY_HAND
from tests.support.promise import violations

# INTERNAL_ERROR alone is no sign of one, since it also stands for an outage of PostgreSQL.
_BUG = re.compile(r"^unexpected |violates .* constraint")


@dataclass(frozen=True)
class Report:
    figures: dict
    violations: list

    def __str__(self):
        kinds = Counter(each.partition(":")[0] for each in self.violations)
        rows = self.figures | {"Lost": kinds["lost"], "Doubled": kinds["doubled"]}
        lines = [f"{name:<24}{_shown(value)}" for name, value in rows.items()]
        return "\n".join([*lines, "", *(self.violations or ["The promise held."])])


def judge(records, seen, due, blocked):
    found = violations(records, seen, due)
    opened = (each for each in _of(records, slot.SlotOpened) if each.kind == "scheduled")
    scheduled = Counter(
        f"{each.schedule_id} on {each.local_date}"
        if each.schedule_id == BY_HAND
        else each.schedule_id
        for each in opened
    )
    found += [f"doubled: {id} has {n} slots" for id, n in scheduled.items() if n > 1]
    found += [f"blocked: work {work} has a review" for _, work in seen.reviews if work in blocked]
    diagnoses = (each.diagnosis for each in _of(records, ErrorRecorded))
    return found + [f"bug: {each.message}" for each in diagnoses if _BUG.search(each.message)]


def unheard(records, heard):
    public = {record.id: record.seq for record in records if record.type in PUBLIC_TYPES}
    return [f"lost: the subscriber lacks event {public[id]}" for id in public.keys() - set(heard)]


def forgotten(records, posted):
    """List the works that a feed has read past, and are neither judged, sent nor waiting."""
    found = []
    for feed in {each.target_id: each for each in _of(records, FeedAdvanced)}.values():
        scans = (
            each for each in _of(records, CandidatesScanned) if each.target_id == feed.target_id
        )
        judged = (each for scan in scans for each in scan.candidates)
        met = {each.work.id for each in judged if each.fate not in ("passed_over", "unavailable")}
        # The feeds share a route, so what one has sent the other is done with.
        met |= {each.work_id for each in _of(records, slot.FilesStored)}
        met |= {each.id for each in feed.waiting}
        found += [
            f"lost: target {feed.target_id} has forgotten new work {work.id}"
            for position in feed.positions
            for work in posted
            if position.list_id in (work.author_id, FOLLOWING)
            if work.created <= position.read_through and work.id not in met
        ]
    return found


def left_out(records, commands):
    """Name the feeds and the owner's commands that never worked, and so were not tried."""
    feeds = {each.target_id for each in _of(records, FeedAdvanced) if each.positions}
    found = [
        f"no `{name}` succeeded" for name in ("send", "block", "backfill") if not commands[name]
    ]
    found += [f"only {len(feeds)} of 2 feeds ran"] if len(feeds) < 2 else []
    return [f"inconclusive: {each}" for each in found]


def too_few_deliveries(records, due):
    """A run in which every slot fails keeps the promise too."""
    delivered = sum(
        any(each.status == "submitted" for each in outcome.targets)
        for outcome in _of(records, SlotOutcome)
        if outcome.slot_id in due
    )
    if 2 * delivered < len(due):
        return [f"inconclusive: only {delivered} of {len(due)} slots delivered a work"]
    return []


def figures(records, seen):
    outcomes = _of(records, SlotOutcome)
    failures = (each.failure for outcome in outcomes for each in outcome.targets)
    claims = Counter(r.subject for r in records if isinstance(r.event, slot.SlotClaimed))
    passes = Counter(r.subject for r in records if isinstance(r.event, slot.PassEnded))
    return {
        "Events": len(records),
        "Slots by kind": Counter(each.kind for each in outcomes),
        "Slots by outcome": Counter(each.business_status for each in outcomes),
        "Targets without a work": Counter(each.reason for each in failures if each),
        "Runs taken over": (claims - passes).total(),
        "Repeated attempts": sum(each.tries > 1 for each in _of(records, delivery.AttemptStarted)),
        "Dead letters": len(_of(records, delivery.DeliveryDeadLettered)),
        "Messages in doubt": Counter(
            each.answer.code or each.answer.http_status
            for each in _of(records, delivery.DeliveryDeadLettered)
            if each.uncertain
        ),
        "Messages in chats": Counter({route: len(posts) for route, posts in seen.posts.items()}),
        "Near-duplicates found": len(_of(records, LookalikeFound)),
        "Reviews": len(seen.reviews),
        "Verdicts followed": Counter(each.verdict for each in _of(records, ReviewOutcome)),
    }


def _of(records, kind):
    return [record.event for record in records if isinstance(record.event, kind)]


def _shown(value):
    if not isinstance(value, Counter):
        return value
    parts = ", ".join(f"{count} {name}" for name, count in value.most_common())
    return f"{value.total()}: {parts}" if value else 0
