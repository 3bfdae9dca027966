"""Reads replies in the ways that all types of route share."""

from collections.abc import Callable

from pixrelay_delivery.senders.transport import NoReply, Reply
from pixrelay_shared.deliveries.results import Blocked, Failed
from pixrelay_shared.events.delivery import Answer

Redact = Callable[[str], str]


def no_answer(reply: NoReply, redact: Redact) -> Blocked | Failed:
    if not reply.connected:
        return unreachable(reply, redact)
    return Failed(Answer(code=reply.code, message=reply.message), may_have_arrived=True)


def reachability(reply: Reply | NoReply, redact: Redact) -> Blocked | None:
    """Judge a probe that only tests the connection."""
    if isinstance(reply, NoReply) and not reply.connected:
        return unreachable(reply, redact)
    return None


def unreachable(reply: NoReply, redact: Redact) -> Blocked:
    answer = Answer(code=reply.code, message=redact(reply.message))
    return not_ready(f"the receiver does not answer ({answer.message})", answer)


def not_ready(problem: str, answer: Answer) -> Blocked:
    remedy = "Start the receiver, or correct the route's URLs. The route resumes by itself."
    return Blocked(cause="not_ready", problem=problem, remedy=remedy, answer=answer)


def reports_failure(reply: Reply) -> bool:
    """Whether the body reports a failure, as chat gateways do even with a 2xx."""
    code = text_at(reply.json, "errcode").strip()
    return value_at(reply.json, "ok") is False or code not in ("", "0")


def error_message(reply: Reply) -> str:
    """Find the receiver's error message in the usual places."""
    places = ("error.message", "error", "message", "reason", "errmsg", "description")
    return next(filter(None, (text_at(reply.json, place) for place in places)), "")


def value_at(json: object, path: str) -> object:
    for key in filter(None, path.split(".")):
        json = json.get(key) if isinstance(json, dict) else None
    return json


def text_at(json: object, path: str) -> str:
    value = value_at(json, path)
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else ""
