"""Calls JetStream's API directly, where nats-py is slow or drops part of the answer.

Its `get_msg` runs the headers through the e-mail parser, and raises for an absent message. Both
cost more than the round trip, and every handler reads this way.
"""

from datetime import datetime
from typing import Any

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js.api import DEFAULT_PREFIX
from nats.js.errors import APIError, ServiceUnavailableError

_NO_MESSAGE = 10037


class StoredMessage(msgspec.Struct):
    """A message of a stream."""

    seq: int
    subject: str
    data: bytes = b""
    time: datetime | None = None
    headers: bytes = msgspec.field(default=b"", name="hdrs")
    """As they were sent. A direct read leaves them out."""


class _MessageReply(msgspec.Struct):
    """The server's answer to a request for one message."""

    message: StoredMessage | None = None
    error: dict[str, Any] = {}


_decode = msgspec.json.Decoder(_MessageReply).decode


async def request(
    client: Client, endpoint: str, body: object = None, *, wait_s: float = 5
) -> dict[str, Any]:
    reply: dict[str, Any] = msgspec.json.decode((await _send(client, endpoint, body, wait_s)).data)
    if "error" in reply:
        raise APIError.from_error(reply["error"])
    return reply


async def get_message(
    client: Client, stream: str, *, direct: bool = False, **query: int | str
) -> StoredMessage | None:
    """Fetch a message by `seq`, by `last_by_subj`, or by `seq` and `next_by_subj`.

    The stream's leader answers, so the result is never stale. With `direct`, any replica is asked
    first, which spares the base64 and suits a message that cannot change.
    """
    if direct:
        found = await _send(client, f"DIRECT.GET.{stream}", query)
        if found.headers and (seq := found.headers.get("Nats-Sequence")):
            return StoredMessage(int(seq), found.headers["Nats-Subject"], found.data)
    reply = _decode((await _send(client, f"STREAM.MSG.GET.{stream}", query)).data)
    # A deleted stream is a 404 too, and must not pass for an empty subject.
    if reply.message is None and reply.error.get("err_code") != _NO_MESSAGE:
        raise APIError.from_error(reply.error)
    return reply.message


async def _send(client: Client, endpoint: str, body: object, wait_s: float = 5) -> Msg:
    payload = msgspec.json.encode(body) if body else b""
    try:
        return await client.request(f"{DEFAULT_PREFIX}.{endpoint}", payload, wait_s)
    except NoRespondersError:
        raise ServiceUnavailableError from None
