"""Follows a route's confirmed submissions to their verdicts.

The `settled.…` message stays unacknowledged as the timer, so a poll with no news writes nothing.
"""

from datetime import datetime, timedelta

import structlog

from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_delivery.senders.review_status import Unanswered, conclude, next_look
from pixrelay_shared.deliveries.results import Blocked
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import DeliveryOutcome, ReviewOutcome
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()


class ReviewFollower:
    """Handles the outcomes of one route's deliveries, by polling each review until it ends."""

    def __init__(self, runtime: Runtime, routes: RouteLookup) -> None:
        self._runtime = runtime
        self._routes = routes
        # By sequence. A new process looks once at every review, for the looks it may have missed.
        self._due: dict[int, datetime] = {}
        self._is_unanswered = False
        self._not_before = runtime.clock.now()

    async def __call__(self, record: Record) -> Handled:
        sent = record.event
        if not isinstance(sent, DeliveryOutcome):
            return DONE
        if sent.result != "confirmed" or sent.remote_id is None:
            return DONE
        now = self._runtime.clock.now()
        due = self._due.get(record.seq) or next_look(sent.settled_at, sent.settled_at)
        if now < (due := max(due, self._not_before)):
            return Later(due)
        if await self._look(record, sent, sent.remote_id):
            self._forget(record.seq, now)
            return DONE
        due = self._due[record.seq] = next_look(sent.settled_at, self._runtime.clock.now())
        return Later(due)

    async def _look(self, record: Record, sent: DeliveryOutcome, review_id: str) -> bool:
        """Ask about the review, and record its verdict. Return whether following has ended."""
        log, work = self._runtime.log, sent.work
        route = await self._routes.find(sent.route)
        if isinstance(route, Blocked) or not route.follow_days:
            return False  # switched off; switching it on again resumes here
        item = f"{work.type}-{work.id}"
        subject = subjects.verdict(sent.route, sent.slot_id, sent.target_id, item)
        if await log.last(subject):
            return True
        status = await self._routes.sender(route).review_status(route, review_id)
        if isinstance(status, Unanswered) and not self._is_unanswered:
            logger.warning("verdicts are delayed", route=sent.route, why=status.why)
        self._is_unanswered = isinstance(status, Unanswered)
        now = self._runtime.clock.now()
        if isinstance(status, Unanswered) and status.retry_after_s:
            self._not_before = now + timedelta(seconds=status.retry_after_s)
        ending = conclude(status, now - sent.settled_at, route.follow_days)
        if ending is None:
            return False
        verdict, detail = ending
        outcome = ReviewOutcome(
            slot_id=sent.slot_id,
            schedule_id=sent.schedule_id,
            target_id=sent.target_id,
            route=sent.route,
            work=work,
            review_id=review_id,
            verdict=verdict,
            detail=detail,
            submitted_at=sent.settled_at,
            seen_at=now,
        )
        await append_once(log, subject, outcome, record.as_cause)
        return True

    def _forget(self, seq: int, now: datetime) -> None:
        """Forget this review, and those long overdue, which another replica has ended."""
        stale = now - timedelta(days=1)
        self._due = {each: due for each, due in self._due.items() if each != seq and due > stale}
