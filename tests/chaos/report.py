"""The judgement of a run, and its figures."""

import re
from collections import Counter
from dataclasses import dataclass

from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.findings import LookalikeFound
from pixrelay_shared.events.outcome import ReviewOutcome, SlotOutcome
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
    scheduled = Counter(e.schedule_id for e in _of(records, SlotOutcome) if e.kind == "scheduled")
    found += [f"doubled: {id} has {n} slots" for id, n in scheduled.items() if n > 1]
    found += [f"blocked: work {work} has a review" for _, work in seen.reviews if work in blocked]
    diagnoses = (each.diagnosis for each in _of(records, ErrorRecorded))
    return found + [f"bug: {each.message}" for each in diagnoses if _BUG.search(each.message)]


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
