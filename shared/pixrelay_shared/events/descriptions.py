"""Describes each event in one line, for people."""

from collections import Counter
from datetime import tzinfo
from typing import assert_never

from pixrelay_shared.events import (
    alert,
    delivery,
    findings,
    history,
    job,
    request,
    routes,
    schedule,
    slot,
    supply,
    words,
    work,
)
from pixrelay_shared.events.audit import LogRestored, LogSealed
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.block import BlockAdded, BlockLifted
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved
from pixrelay_shared.events.feed import FeedAdvanced
from pixrelay_shared.events.outcome import DeliveryOutcome, ReviewOutcome, SlotOutcome
from pixrelay_shared.events.pacing import PaceRecorded
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.subscription import SubscriptionMoved
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.text import count, printable


def describe(event: AnyEvent | Unreadable, zone: tzinfo | None = None) -> str:
    """Return one printable line. Times are in `zone`, or else in that of the process."""
    return printable(_describe(event, zone))


def _describe(event: AnyEvent | Unreadable, zone: tzinfo | None) -> str:  # noqa: C901 (flat cases)
    if isinstance(event, slot.CellEvent):
        return f"{event.target_id}: {_cell(event, zone)}"
    if isinstance(event, delivery.DeliveryEvent):
        return f"{_name(event.delivery)}: {_delivery(event, zone)}"
    if isinstance(event, schedule.StatusEvent):
        status, stop = event.status, words.STOPS.get(event.status.stopped or "")
        return f"{event.schedule_id}: {stop or count(status.failures, 'failure')}"
    match event:
        case slot.SlotOpened():
            targets = ", ".join(cell.target_id for cell in event.cells)
            again = "".join(
                f"; {each.work_id} again to {each.route}" for c in event.cells for each in c.repeats
            )
            return f"{event.slot_id}, by {words.TRIGGERS[event.trigger]}, for {targets}{again}"
        case slot.SlotClaimed():
            return f"pass {event.pass_number}, by {event.worker}"
        case slot.PassEnded():
            return f"pass {event.pass_number}"
        case slot.SlotInterrupted():
            return words.cause(event.failure)
        case slot.SlotFinished():
            return words.SLOTS[event.business_status].text
        case slot.RunRequested():
            return f"pass {event.pass_number} waits for the Pixiv account"
        case CandidatesScanned(candidates=candidates):
            tally = words.tallied(Counter(candidate.fate for candidate in candidates))
            return f"{event.target_id}: {words.source(event.source)}: {tally or 'nothing listed'}"
        case FeedAdvanced():
            return f"{event.target_id}: {count(len(event.waiting), 'new work')} waiting"
        case work.WorkClaimed(by) | work.WorkClaimedAgain(by) | work.WorkReleased(by):
            return f"{by.work_type} {by.work_id} on {by.route or 'disk'}"
        case BlockAdded(block) | BlockLifted(block):
            return str(block)
        case _ if isinstance(event, request.Request):
            return _name(event.delivery)
        case request.RetryRequested() | request.RequestWithdrawn():
            return _name(event.delivery)
        case delivery.RoutePaused():
            return f"{event.route} ({event.lane}): {event.problem}"
        case delivery.RouteResumed():
            return f"{event.route} ({event.lane})"
        case SubscriptionMoved():
            return f"{event.subscription_id}: {event.why}, from event {event.after + 1} on"
        case SlotOutcome():
            return f"{event.slot_id}: {words.SLOTS[event.business_status]}"
        case DeliveryOutcome(work=sent):
            tries = count(event.attempts, "attempt")
            result = words.DELIVERIES[event.result]
            return f"{sent.type}-{sent.id} to {event.route}: {result} after {tries}"
        case ReviewOutcome(work=sent):
            ended = f"{sent.type}-{sent.id} on {event.route}: {words.VERDICTS[event.verdict]}"
            return f"{ended} (review {event.review_id}) {event.detail}".rstrip()
        case schedule.OccurrenceMissed():
            return f"{event.schedule_id}: {count(event.count, 'fire')}, {words.MISSES[event.why]}"
        case schedule.ClockStarted() | schedule.OccurrenceFired():
            return f"{event.schedule_id}: {event.through.astimezone(zone):%Y-%m-%d %H:%M:%S}"
        case job.JobAccepted():
            return f"{event.slot.kind} of {event.slot.cells[0].target_id}"
        case job.JobEventsAcked():
            return count(event.count, "event")
        case history.WorkImported():
            where = (
                "every route" if event.everywhere else ", ".join(r or "disk" for r in event.routes)
            )
            return f"{event.work_type} {event.work_id} on {where}"
        case history.ImportStarted() | history.ImportEnded():
            return event.source.path
        case routes.RoutesRecorded():
            return "; ".join(
                " then ".join(each.names)
                + (" (held)" if each.is_undecided else "")
                + "".join(f" (moved to {move.to})" for move in each.moves)
                for each in event.destinations
            )
        case routes.ConsumerRetired():
            return f"{event.route} ({event.duty}), after event {event.through}"
        case PaceRecorded(holder=holder):
            spent = count(len(event.spends), "recent request")
            return f"{spent}, the last for {_name(holder)}" if holder else spent
        case history.SlotImported():
            return f"{event.slot_id} is {event.status}"
        case history.ReserveImported():
            return f"{event.target_id}: {event.work.type} {event.work.id}"
        case findings.LookalikeFound():
            return f"illustration {event.work_id} looks like {event.original_id}"
        case findings.SettingsUsed():
            return f"scans use the shared settings {event.digest}"
        case supply.SupplyRanLow():
            return f"{event.target_id} runs dry in {count(event.days_until_dry, 'day')}"
        case supply.SupplyRecovered():
            return event.target_id
        case findings.TagsDiscovered():
            return f"{event.topic}: {', '.join(tag.name for tag in event.tags[:8]) or 'no tags'}"
        case findings.LanguageDetected():
            return f"novel {event.work_id}: {event.code or 'too short to tell'}"
        case findings.AiMetadataFound():
            return f"illustration {event.work_id}: {event.marker}"
        case ErrorRecorded(diagnosis=diagnosis, pixiv_id=pixiv_id):
            about = f" for {pixiv_id}" if pixiv_id else ""
            return f"{words.ERROR_TYPES[diagnosis.error_type]}{about}: {diagnosis.message}"
        case ErrorResolved():
            return f"error {event.error_id}"
        case LogSealed():
            return event.seal + (", and the seal before it is broken" if event.breaks_chain else "")
        case LogRestored(backup_of=saved):
            source = f", with a backup of {saved.astimezone(zone):%Y-%m-%d %H:%M}" if saved else ""
            return f"{count(event.appended, 'event')} restored, {event.given_up} given up{source}"
        case alert.AlertClaimed(news=news):
            told = [*(fault.key for fault in news.started), *(f"{k} over" for k in news.ended)]
            return ", ".join(told)
        case alert.AlertFailed():
            return f"{event.why}; again at {event.due_at.astimezone(zone):%H:%M:%S}"
        case alert.AlertSent():
            return f"{count(len(event.told.standing), 'fault')} standing"
        case Unreadable(why):
            return why
        case _:
            assert_never(event)


def _cell(event: slot.CellEvent, zone: tzinfo | None) -> str:
    match event:
        case slot.WorkLocked(work=locked):
            return f'{locked.type} {locked.id} "{locked.title}" by {locked.author}'
        case slot.WorkDropped():
            return f"{event.work_id} is {words.FATES[event.code]}: {event.why}"
        case slot.FilesStored(parcel=parcel):
            size = sum(file.size for file in parcel.files) / 1000
            stored = f"{count(len(parcel.files), 'file')} of {event.work_id}, {size:,.0f} kB"
            return "; ".join([stored, *parcel.remarks])
        case slot.SelectionEnded(scan=scan):
            ended = f"stage {event.stage}, {count(scan.api_requests, 'Pixiv request')}"
            return f"{ended}; {words.cause(event.failure)}" if event.failure else ended
        case slot.SelectionDeferred():
            return (
                f"{words.cause(event.failure)}; again at {event.retry_at.astimezone(zone):%H:%M:%S}"
            )
        case slot.FallbackAdvanced():
            return f"to stage {event.stage}; {words.cause(event.because)}"
        case slot.DeliverySettled(failure=why) if why and why.reason == "filter_exhausted":
            return f"{event.work_id} on {event.route}: {why.detail}"
        case slot.DeliverySettled():
            return f"{event.work_id} on {event.route} is {event.result}"
        case slot.OutcomeApplied(failure=failure):
            status = words.CELLS[event.status].text
            return f"{status}; {words.cause(failure)}" if failure else status
        case _:
            assert_never(event)


def _delivery(event: delivery.DeliveryEvent, zone: tzinfo | None) -> str:
    match event:
        case delivery.AttemptStarted():
            return f"attempt {event.tries}" + (f", message {event.message}" * bool(event.message))
        case delivery.MessagesPlanned(messages=messages):
            return f"{count(len(messages), 'message')}: {'; '.join(m.label for m in messages)}"
        case delivery.MessageStarted():
            return f"message {event.message} is leaving"
        case delivery.MessagePosted():
            return f"message {event.message} arrived as {', '.join(event.ids)}"
        case delivery.AttemptFailed():
            return f"{_answer(event.answer)}; again at {event.retry_at.astimezone(zone):%H:%M:%S}"
        case delivery.DeliveryConfirmed() | delivery.DeliveryDuplicate():
            return _answer(event.answer)
        case delivery.DeliveryDeadLettered():
            return ("uncertain, " if event.uncertain else "") + words.cause(event.failure)
        case delivery.DeliveryDiscarded():
            return event.why
        case delivery.DeliveryRetried(arrived=delivery.Arrival(message)):
            return f"open again, since message {message} did arrive"
        case delivery.DeliveryRetried():
            return "open again"
        case _:
            assert_never(event)


def _name(id: DeliveryId) -> str:
    return f"{id.item} to {id.route}"


def _answer(answer: delivery.Answer) -> str:
    review = answer.remote_id and f"(review {answer.remote_id})"
    return words.answer(answer.http_status, answer.code, answer.message, review)
