"""Classifies a subscriber's answer by its HTTP status alone, as Standard Webhooks does."""

from pixrelay_delivery.senders.replies import NoReply, Redact, Reply
from pixrelay_shared.deliveries.results import Blocked, Confirmed, Failed, describe
from pixrelay_shared.events.delivery import PauseCause

_WRONG_URL = (*range(300, 400), 404, 405)
_RESUMES = "The subscription resumes by itself."


def classify(reply: Reply | NoReply, redact: Redact) -> Confirmed | Failed | Blocked:
    """Never reject at once: receivers answer 400 to a wrong secret as well as to a bad event."""
    if isinstance(reply, NoReply):
        return reply.as_result(redact)
    answer = reply.answer("", redact(reply.error_message))

    def blocked(cause: PauseCause, what: str, remedy: str) -> Blocked:
        return Blocked(cause, f"{what} ({describe(answer)})", remedy, answer)

    if reply.is_success:
        return Confirmed(answer)
    if reply.status in (401, 403):
        remedy = f"Give both sides the same secret, and check their clocks. {_RESUMES}"
        return blocked("unauthorized", "the subscriber refused the signature", remedy)
    if reply.status == 429:
        return blocked("rate_limited", "the subscriber's limit is reached", _RESUMES)
    if reply.status == 410:
        remedy = "Correct the url, or remove the subscription from the config."
        return blocked("misconfigured", "the subscriber wants no more events", remedy)
    if reply.status in _WRONG_URL:
        remedy = f"Correct the url (no redirect is followed). {_RESUMES}"
        return blocked("misconfigured", "nothing takes events at its url", remedy)
    return Failed(answer, may_have_arrived=reply.is_temporary)
