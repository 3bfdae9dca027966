"""Fetches one stored message from a stream's leader.

The client's `get_msg` runs the headers through the e-mail parser, and raises for an absent message.
Both cost more than the round trip, and every handler reads this way.
"""

from typing import Any

import msgspec
from nats.errors import NoRespondersError
from nats.js import JetStreamContext
from nats.js.errors import APIError, ServiceUnavailableError

_NO_MESSAGE = 10037


class Stored(msgspec.Struct):
    seq: int
    subject: str
    data: bytes = b""


class _Answer(msgspec.Struct):
    message: Stored | None = None
    error: dict[str, Any] = {}


_decode = msgspec.json.Decoder(_Answer).decode


async def get_stored(js: JetStreamContext, stream: str, **query: int | str) -> Stored | None:
    """`query` holds `seq`, `last_by_subj`, or `seq` and `next_by_subj`."""
    subject = f"{js._prefix}.STREAM.MSG.GET.{stream}"
    try:
        reply = await js._nc.request(subject, msgspec.json.encode(query), js._timeout)
    except NoRespondersError:
        raise ServiceUnavailableError from None
    answer = _decode(reply.data)
    # A deleted stream is a 404 too, and must not pass for an empty subject.
    if answer.message is None and answer.error.get("err_code") != _NO_MESSAGE:
        raise APIError.from_error(answer.error)
    return answer.message
