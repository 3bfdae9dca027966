"""Checks that a run lost and doubled nothing, by its log and by what the receivers hold."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby

from pixrelay_shared.deliveries.decider import Delivery, evolve
from pixrelay_shared.events import delivery, request, slot, work
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.job import JobAccepted
from pixrelay_shared.events.outcome import SlotOutcome

_ONCE = (slot.SlotOpened, slot.SlotFinished, SlotOutcome, request.DeliveryRequested)
_SCAN_LIMIT = 5
_SETTLED = (delivery.DeliveryConfirmed, delivery.DeliveryDuplicate, delivery.DeliveryDiscarded)


@dataclass(frozen=True)
class Seen:
    """What the receivers hold."""

    reviews: list
    """(route, work id) for each review that was ever opened."""
    summaries: list
    """The slot id of each summary that was taken."""
    refetch_outcomes: list
    """The request id of each refetch outcome that was taken."""
    former_names: dict = field(default_factory=dict)
    """The name that `reviews` has for each renamed route."""
    usable_works: frozenset = frozenset()
    """The ids that Pixiv lists and that no filter removes, if the run knows them."""
    posts: dict = field(default_factory=dict)
    """The `Post`s of each route to a chat, in order."""


def violations(records, seen, due_slots):
    """List what went wrong in a finished run, as `lost`, `doubled`, `leaked`, and so on."""
    return [
        *_doubled(records, seen),
        *_lost(records, seen, due_slots),
        *_in_chats(records, seen),
        *_leaked(records),
        *_short(records, seen),
    ]


def _of(records, kind):
    return [record.event for record in records if isinstance(record.event, kind)]


def _repeats(records, seen):
    # Decisions to send a work again are one decision if they were made on the same history.
    decisions = {
        (seen.former_names.get(each.route, each.route), each.work_id, max(each.earlier.values()))
        for cell in _plans(records).values()
        for each in cell.repeats
    }
    return Counter((route, work_id) for route, work_id, _ in decisions)


def _doubled(records, seen):
    repeats = _repeats(records, seen)
    for (route, work_id), times in Counter(seen.reviews).items():
        if times > 1 + repeats[route, work_id]:
            yield f"doubled: work {work_id} has {times} reviews on {route}"
    facts = Counter(
        (record.subject, record.name, getattr(record.event, "target_id", ""))
        for record in records
        if isinstance(record.event, (*_ONCE, slot.OutcomeApplied))
    )
    for (subject, name, _), times in facts.items():
        if times > 1:
            yield f"doubled: {subject} has {name} {times} times"


def _lost(records, seen, due_slots):
    outcomes = {outcome.slot_id: outcome for outcome in _of(records, SlotOutcome)}
    opened = {each.slot_id: each for each in _of(records, slot.SlotOpened)}
    accepted = {job.slot.slot_id for job in _of(records, JobAccepted)}
    for slot_id in sorted({*due_slots, *opened, *accepted} - outcomes.keys()):
        yield f"lost: {slot_id} has no outcome"
    last = {record.subject: record.event for record in records}
    for each in _of(records, request.Request):
        end = last.get(each.delivery.subject)
        if not isinstance(end, (*_SETTLED, delivery.DeliveryDeadLettered)):
            yield f"lost: {each.delivery.subject} has not ended"
        is_work = isinstance(each, request.DeliveryRequested)
        is_confirmed = isinstance(end, delivery.DeliveryConfirmed)
        route = seen.former_names.get(each.delivery.route, each.delivery.route)
        is_reviewed = is_work and route not in seen.posts
        if is_reviewed and is_confirmed and (route, each.work.id) not in seen.reviews:
            yield f"lost: {each.delivery.subject} is confirmed, and has no review"
    for slot_id, outcome in outcomes.items():
        is_a_run = outcome.kind not in ("refetch", "send")
        has_summary = is_a_run and outcome.business_status != "nothing_new"
        if has_summary and slot_id not in seen.summaries:
            yield f"lost: TelePost has no summary of {slot_id}"
        is_fruitless = outcome.business_status not in ("success", "cancelled")
        if (
            outcome.kind == "refetch"
            and is_fruitless
            and opened[slot_id].request.key not in seen.refetch_outcomes
        ):
            yield f"lost: {slot_id} has neither a replacement nor a refetch outcome"
    for record in records:
        if isinstance(record.event, Unreadable):
            yield f"lost: event {record.seq} cannot be read"


def _in_chats(records, seen):
    """Compare each chat with what the log says is known of every work's messages."""
    histories, states = defaultdict(list), defaultdict(list)
    for event in _of(records, delivery.DeliveryEvent):
        histories[event.delivery].append(event)
    for each in _of(records, request.DeliveryRequested):
        route = seen.former_names.get(each.delivery.route, each.delivery.route)
        states[route, each.work.id].append(reduce(evolve, histories[each.delivery], Delivery()))
    repeats = _repeats(records, seen)
    for route, posts in seen.posts.items():
        runs = Counter(work_id for work_id, _ in groupby(post.work_id for post in posts))
        for work_id in sorted({*runs, *(id for name, id in states if name == route)}):
            own, where = states[route, work_id], f"work {work_id} in {route}"
            shown = Counter(post.content for post in posts if post.work_id == work_id)
            if max(shown.values(), default=0) > 1 + repeats[route, work_id]:
                yield f"doubled: a message of {where}"
            yield from _misreported(where, shown.total(), own)
            if runs[work_id] > sum(1 + state.dead_letters for state in own):
                yield f"mingled: another work came between the messages of {where}"


def _misreported(where, shown, states):
    arrived = sum(len(state.progress.posted) for state in states if state.progress)
    in_doubt = sum(state.message_in_doubt is not None for state in states)
    if shown < arrived:
        yield f"lost: {where} has {shown} messages, and the log says that {arrived} arrived"
    if shown > arrived + in_doubt:
        yield f"untold: {where} has {shown} messages, and the log knows of {arrived + in_doubt}"
    for state in states:
        is_whole = state.progress and len(state.progress.posted) == len(state.progress.messages)
        if state.status == "confirmed" and not is_whole:
            yield f"lost: {where} is confirmed without all its messages"
    if shown and not any(state.may_have_arrived or state.status == "confirmed" for state in states):
        yield f"untold: {where} was posted, and may be picked again"


def _leaked(records):
    """Find picks that own a work and never stored it, which would hide that work for ever."""
    owners = {}
    for each in _of(records, work.WorkEvent):
        where = (each.by.route, each.by.work_id)
        if isinstance(each, work.WorkClaimed):
            owners[where] = each.by
        elif owners.get(where) == each.by:
            del owners[where]
    plans = _plans(records)
    stored = {
        (record.correlation_id, record.event.target_id, record.event.pick, name)
        for record in records
        if isinstance(record.event, slot.FilesStored)
        for route in record.event.routes
        for name in plans[record.correlation_id, record.event.target_id].owned_under(route)
    }
    for by in owners.values():
        if by.route and (by.slot_id, by.target_id, by.pick, by.route) not in stored:
            yield f"leaked: {by.slot_id} owns work {by.work_id} on {by.route}, and never sent it"


def _plans(records):
    opened = _of(records, slot.SlotOpened)
    return {(each.slot_id, cell.target_id): cell for each in opened for cell in each.cells}


def _short(records, seen):
    """Find cells that stay below their limit while works go unused, and name no outside fault."""
    plans, stored, attempted = _plans(records), Counter(), {}
    for record in records:
        if isinstance(event := record.event, slot.FilesStored):
            stored[record.correlation_id, event.target_id] += 1
        elif isinstance(event, slot.SelectionEnded):
            attempted[record.correlation_id, event.target_id] = event.scan.attempted
    unused = seen.usable_works - {each.work_id for each in _of(records, slot.FilesStored)}
    for outcome in _of(records, SlotOutcome):
        for target in outcome.targets:
            cell, reason = (
                (outcome.slot_id, target.target_id),
                target.failure and target.failure.reason,
            )
            is_silent = reason is None and attempted.get(cell, 0) < _SCAN_LIMIT
            is_wrong = is_silent or target.status == "no_candidate" or reason == "internal_error"
            if unused and is_wrong and outcome.kind != "send" and stored[cell] < plans[cell].limit:
                yield f"short: {' '.join(cell)} has {stored[cell]} of {plans[cell].limit} works"
