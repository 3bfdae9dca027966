"""Classifies TelePost's answers by their codes. A 2xx alone confirms nothing."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from pixrelay_delivery.senders.replies import NoReply, Redact, Reply, busy, not_ready
from pixrelay_delivery.senders.review_status import Gone, ReviewStatus, Unanswered
from pixrelay_shared.config.routes.multipart import Ack
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Duplicate,
    Failed,
    Preparing,
    Rejected,
    Result,
    ReviewResult,
    describe,
    rejected,
)
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.values import Failure

_FAILED = ("failed", "rejected", "invalid", "expired")
_ACCEPTED = ("accepted", "idempotent_replay", "pending_review", "pending", "published")
# A TelePost with no history takes "history" for a malformed id.
_NO_SUCH_THING = (400, 404, 405)
_REMOTE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
# TelePost has no code for this one.
_REFETCH_IS_OVER = "refetch attempt is"

_FIX_FIELDS = "Correct the route's fields, then retry the delivery."
_MEND = "Mend the cause and retry, or discard the delivery."
_DISCARD = "Discard the delivery."
_REMEDIES = {
    "permanent_failure": "Check that the bot can post in the review chat, then retry the delivery.",
    "invalid_tags": _FIX_FIELDS,
    "invalid_link": _FIX_FIELDS,
    "invalid_refetch_provenance": _FIX_FIELDS,
    "missing_files": "Set the route's fileField to files, then retry the delivery.",
    "blocked_file_type": "Change TelePost's BLOCKED_FILE_TYPES and retry, or discard the delivery.",
    "too_many_files": _DISCARD,
    "file_too_large": _DISCARD,
    "request_too_large": _DISCARD,
    "unknown_attempt": "TelePost knows no such refetch. Discard the delivery.",
}


@dataclass(frozen=True)
class Classifier:
    """Turns one endpoint's replies into results, with a method for each kind of request."""

    ack: Ack
    redact: Redact
    token_remedy: str = ""
    needs_envelope: bool = True
    """False for a receiver whose 2xx is its whole answer, unless the body says that it failed."""
    is_telepost: bool = True

    def submission(self, reply: Reply | NoReply, key: str) -> Result:
        if isinstance(reply, NoReply):
            return reply.as_result(self.redact)
        data, answer = self._data(reply), self._answer(reply)
        business, status = data.text("business_status"), data.text(self.ack.status_field)
        if not reply.is_success:
            if business != "permanent_failure":
                return self._refusal(reply, answer)
            if data.text("reason").startswith(_REFETCH_IS_OVER):
                failure = Failure("telepost_rejected", f"the refetch is over ({answer.message})")
                return Rejected(failure, answer, final=True)
            return _telegram_failed(answer)
        if not self.is_telepost and (reply.reports_failure or status in _FAILED):
            return self._reported_failure(reply, answer)
        if status in _FAILED:
            return _telegram_failed(answer)
        if reply.reports_failure:
            return _unconfirmed(answer)
        if business == "duplicate_existing" or self._is_another_keys(data, key):
            return Duplicate(answer)
        if status == "preparing":
            return Preparing(answer) if answer.remote_id else Failed(answer, may_have_arrived=True)
        if answer.remote_id or business in _ACCEPTED or status in _ACCEPTED:
            return Confirmed(answer)
        return _unconfirmed(answer) if self.needs_envelope else Confirmed(answer)

    def notification(self, reply: Reply | NoReply) -> Result:
        """Read the answer to a notice, or to a schedule's or a refetch's outcome."""
        if isinstance(reply, NoReply):
            return reply.as_result(self.redact)
        answer = replace(self._answer(reply), remote_id=None)
        if not reply.is_success:
            return self._refusal(reply, answer)
        data = self._data(reply)
        delivered = data.value("delivered")
        is_named = data.text(self.ack.status_field) in ("notified", "duplicate")
        has_failed = reply.reports_failure or delivered is False
        if has_failed and not self.is_telepost:
            return self._reported_failure(reply, answer)
        says_yes = True in (reply.value("ok"), delivered)
        has_envelope = says_yes or is_named or data.text("attempt_state")
        if not has_failed and (has_envelope or not self.needs_envelope):
            return Confirmed(answer)
        return _unconfirmed(answer)

    def review(self, reply: Reply | NoReply, id: str) -> ReviewResult | None:
        """Read `GET /reviews/{id}`. None: it failed or is gone, so send again."""
        if isinstance(reply, NoReply):
            return reply.as_fault(self.redact)
        status = reply.text("data.status") if reply.is_success else ""
        if status == "failed" or reply.text("error.code") == "review_not_found":
            return None
        answer = reply.answer(self.redact(status), "", id)
        # Whatever a reviewer has since done with the card, the work arrived.
        if status and status != "preparing":
            return Confirmed(answer)
        return self._route_fault(reply) or _asks_to_wait(answer) or Preparing(answer)

    def status(self, reply: Reply | NoReply) -> ReviewStatus:
        """Read `GET /reviews/{id}`, for following a review that is known to exist."""
        if isinstance(reply, NoReply):
            return Unanswered(reply.as_fault(self.redact).problem)
        if reply.is_success and (status := reply.text("data.status")):
            return self.redact(status)
        if reply.text("error.code") == "review_not_found":
            return Gone()
        why = f"TelePost tells no status ({describe(self._answer(reply))})"
        return Unanswered(why, reply.retry_after_s)

    def readiness(self, reply: Reply | NoReply) -> Blocked | None:
        if isinstance(reply, NoReply):
            return reply.as_fault(self.redact)
        if reply.is_success:
            return None
        return not_ready(f"its readinessUrl answers {reply.status}{reply.via}", self._answer(reply))

    def account(self, reply: Reply | NoReply, *, submitting: bool) -> Blocked | None:
        """Read `GET /me`, which does not count against the limit or prolong it."""
        if isinstance(reply, NoReply):
            return reply.as_fault(self.redact)
        used, limit = hourly_quota(reply) or (0, 0)
        if submitting and 0 < limit <= used:
            return _rate_limited(Answer(code="rate_limited", message=f"{limit} an hour"))
        return self._route_fault(reply) or _asks_to_wait(self._answer(reply))

    def unanswered(self, reply: Reply | NoReply) -> Blocked | None:
        """Say why a query about reviews failed. None for data, and for "no such thing"."""
        if isinstance(reply, NoReply):
            return reply.as_fault(self.redact)
        if reply.status in _NO_SUCH_THING or (reply.is_success and reply.value("data")):
            return None
        if reply.status == 401:
            return self._route_fault(reply)
        problem = f"its reviews cannot be read ({reply.status}), so a resend could be a repeat"
        remedy = "Let GET requests to /reviews reach TelePost. The route resumes by itself."
        return Blocked("not_ready", problem, remedy, self._answer(reply))

    def _reported_failure(self, reply: Reply, answer: Answer) -> Rejected:
        code = answer.code or self.redact(reply.text("errcode"))
        message = answer.message or self.redact(reply.error_message)
        answer = replace(answer, code=code, message=message, remote_id=None)
        return rejected("the receiver says that it failed", answer, _MEND)

    def _is_another_keys(self, data: Reply, key: str) -> bool:
        if reason := data.text(self.ack.reason_field):
            return reason == "duplicate_existing"
        # TelePost echoes a key behind a prefix of its own.
        matched = data.text(self.ack.key_field)
        return data.value(self.ack.reused_field) is True and not (matched or key).endswith(key)

    def _refusal(self, reply: Reply, answer: Answer) -> Blocked | Failed | Rejected:
        if fault := self._route_fault(reply):
            return fault
        if reply.is_temporary:
            # Even after a 503, TelePost may keep the review and post its card later.
            return Failed(answer, may_have_arrived=True)
        remedy = _REMEDIES.get(answer.code, _MEND)
        if not answer.code and (reply.status < 400 or reply.status in (404, 405)):
            remedy = "Correct the route's URLs (no redirect is followed), then retry the delivery."
        return rejected("the receiver refused it", answer, remedy, "telepost_rejected")

    def _route_fault(self, reply: Reply) -> Blocked | None:
        answer = self._answer(reply)
        label = describe(replace(answer, message=""))
        if reply.status in (401, 403):
            new_token = "Send /gen_token to the bot. " if self.is_telepost else ""
            remedy = f"{new_token}{self.token_remedy} Waiting deliveries then go by themselves."
            problem = f"the receiver refused its token ({label})"
            return Blocked("unauthorized", problem, remedy, answer)
        if reply.text("error.code") == "review_chat_not_configured":
            problem = f"TelePost has no review chat ({label})"
            remedy = "Set REVIEW_CHAT_ID for TelePost and restart it."
            return Blocked("misconfigured", problem, remedy, answer)
        return _rate_limited(answer) if reply.status == 429 else None

    def _data(self, reply: Reply) -> Reply:
        """Narrow the reply to the part that the route's `ack` describes."""
        return Reply(reply.status, reply.value(self.ack.data_path))

    def _answer(self, reply: Reply) -> Answer:
        data = self._data(reply)
        code = reply.text("error.code") or data.text("business_status")
        message = reply.text("error.message", "error") or data.text("reason", self.ack.status_field)
        # The id goes into a URL.
        id = data.text(self.ack.id_field)
        is_id = _REMOTE_ID.fullmatch(id) and (id.isdigit() or self.redact(id) == id)
        return reply.answer(self.redact(code), self.redact(message), id if is_id else None)


def hourly_quota(reply: Reply) -> tuple[int, int] | None:
    """Return the submissions used and the limit, from an answer to `GET /me`."""
    used, limit = reply.value("data.submissions_last_hour"), reply.value("data.rate_limit_per_hour")
    return (used, limit) if isinstance(used, int) and isinstance(limit, int) else None


def _telegram_failed(answer: Answer) -> Rejected:
    what, remedy = "Telegram refused it", _REMEDIES["permanent_failure"]
    if answer.remote_id:
        what = f"review {answer.remote_id} failed in TelePost"
        remedy = "Retry the delivery: that looks at the review first, which TelePost may revive."
    return rejected(what, answer, remedy, "telegram_failed")


def _unconfirmed(answer: Answer) -> Failed:
    message = answer.message or "the answer lacks the confirmation that the route's ack describes"
    answer = replace(answer, code=answer.code or "unconfirmed", message=message)
    return Failed(answer, may_have_arrived=True)


def _asks_to_wait(answer: Answer) -> Blocked | None:
    return busy(answer) if answer.retry_after_s else None


def _rate_limited(answer: Answer) -> Blocked:
    problem = f"the receiver's limit is reached ({describe(answer)})"
    remedy = "It resumes by itself. To send more, raise TelePost's SUBMIT_LIMIT_PER_HOUR."
    return Blocked("rate_limited", problem, remedy, answer)
