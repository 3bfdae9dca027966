"""Classifies a webhook's answer by its HTTP status and the `status` word in its body."""

from msgspec.structs import replace

from pixrelay_delivery.senders.replies import (
    Redact,
    error_message,
    no_answer,
    reports_failure,
    text_at,
    value_at,
)
from pixrelay_delivery.senders.transport import NoReply, Reply
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Duplicate,
    Failed,
    Rejected,
    Result,
    describe,
)
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.values import Failure

_FAILED = ("failed", "rejected", "invalid", "expired", "blocked")
_DUPLICATE = ("duplicate", "duplicate_existing", "already_exists", "replayed")
_PENDING = ("pending", "queued", "accepted_pending", "submitted", "processing")
_ACCEPTED = ("", "accepted", "ok", "success", "published", "sent", "delivered")


def classify(reply: Reply | NoReply, redact: Redact, token_remedy: str) -> Result:
    if isinstance(reply, NoReply):
        return no_answer(reply, redact)
    status = value_at(reply.json, "status")
    word = status.strip().lower() if isinstance(status, str) else ""
    answer = Answer(
        http_status=reply.status, code=redact(word), message=redact(error_message(reply))
    )
    id = redact(text_at(reply.json, "id") or text_at(reply.json, "message_id"))
    # These two concern the route, whatever the body says about the work.
    if reply.status == 401:
        problem = f"the receiver refused its token or signature ({describe(answer)})"
        remedy = f"{token_remedy} Check the signingSecret too, if the route has one."
        return Blocked(cause="unauthorized", problem=problem, remedy=remedy, answer=answer)
    if reply.status == 429:
        problem = f"the receiver's limit is reached ({describe(answer)})"
        remedy = "It resumes by itself. To send more slowly, set capabilities.minSendIntervalMs."
        return Blocked(cause="rate_limited", problem=problem, remedy=remedy, answer=answer)
    if word in _FAILED:
        return _refused(answer)
    if word in _DUPLICATE or reply.status == 409:
        return Duplicate(replace(answer, remote_id=id or None))
    if (word in _PENDING and not reports_failure(reply)) or reply.status >= 500:
        return Failed(answer, may_have_arrived=True)
    if not reply.is_success or reports_failure(reply):
        return _refused(answer)
    if word in _ACCEPTED:
        return Confirmed(replace(answer, remote_id=id or None))
    return Failed(answer, may_have_arrived=True)


def _refused(answer: Answer) -> Rejected:
    remedy = "Mend the cause and retry, or discard the delivery."
    if answer.http_status in (*range(300, 400), 404, 405):
        remedy = "Correct the route's url (no redirect is followed), then retry the delivery."
    detail = f"the receiver refused it ({describe(answer)})"
    return Rejected(Failure("delivery_failed", detail, remedy), answer)
