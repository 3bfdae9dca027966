"""Classifies a webhook's answer by its HTTP status and the `status` word in its body."""

from msgspec.structs import replace

from pixrelay_delivery.senders.replies import NoReply, Redact, Reply
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Duplicate,
    Failed,
    Rejected,
    Result,
    describe,
    rejected,
)
from pixrelay_shared.events.delivery import Answer

_FAILED = ("failed", "rejected", "invalid", "expired", "blocked")
_DUPLICATE = ("duplicate", "duplicate_existing", "already_exists", "replayed")
_PENDING = ("pending", "queued", "accepted_pending", "submitted", "processing")
_ACCEPTED = ("", "accepted", "ok", "success", "published", "sent", "delivered")


def classify(reply: Reply | NoReply, redact: Redact, token_remedy: str) -> Result:
    if isinstance(reply, NoReply):
        return reply.as_result(redact)
    status = reply.value("status")
    word = status.strip().lower() if isinstance(status, str) else ""
    answer = reply.answer(redact(word), redact(reply.error_message))
    id = redact(reply.text("id", "message_id"))
    # These two concern the route, whatever the body says about the work.
    if reply.status == 401:
        problem = f"the receiver refused its token or signature ({describe(answer)})"
        remedy = f"{token_remedy} Check the signingSecret too, if the route has one."
        return Blocked("unauthorized", problem, remedy, answer)
    if reply.status == 429:
        problem = f"the receiver's limit is reached ({describe(answer)})"
        remedy = "It resumes by itself. To send more slowly, set capabilities.minSendIntervalMs."
        return Blocked("rate_limited", problem, remedy, answer)
    # These ask for the request again, even if the body calls this one failed.
    if reply.status == 408 or reply.retry_after_s:
        return Failed(answer, may_have_arrived=True)
    if word in _FAILED:
        return _refused(answer)
    if word in _DUPLICATE or reply.status == 409:
        return Duplicate(replace(answer, remote_id=id or None))
    if (word in _PENDING and not reply.reports_failure) or reply.is_temporary:
        return Failed(answer, may_have_arrived=True)
    if not reply.is_success or reply.reports_failure:
        return _refused(answer)
    if word in _ACCEPTED:
        return Confirmed(replace(answer, remote_id=id or None))
    return Failed(answer, may_have_arrived=True)


def _refused(answer: Answer) -> Rejected:
    remedy = "Mend the cause and retry, or discard the delivery."
    if answer.http_status in (*range(300, 400), 404, 405):
        remedy = "Correct the route's url (no redirect is followed), then retry the delivery."
    return rejected("the receiver refused it", answer, remedy)
