"""Lets a command ask which services are running, on this machine or any other."""

from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Literal

import msgspec
from msgspec import Struct
from nats.aio.client import NO_RESPONDERS_STATUS, Client
from nats.aio.msg import Msg
from nats.js.api import Header

from pixrelay_shared.jetstream.connection import awaiting_answers
from pixrelay_shared.jetstream.failures import nats_errors

Service = Literal["scheduler", "delivery"]

ANSWER_TIMEOUT_S = 2
_NEXT_ANSWER_S = 0.5


class Process(Struct, frozen=True, kw_only=True):
    """What a running process says of itself. An older version leaves it all empty."""

    name: str = ""
    config_digest: str = ""
    refused_reload: str = ""
    """Why it refused its last reload, if it did."""
    cannot_append: bool = False
    faults: tuple[str, ...] = ()
    """The keys of the faults that its alerts see."""
    denial: str = ""
    """The permission that NATS has denied it within the last minute, if any."""


async def announce(
    client: Client, namespace: str, service: Service, describe: Callable[[], Process]
) -> None:
    async def answer(message: Msg) -> None:
        await message.respond(msgspec.json.encode(describe()))

    with nats_errors("announcing the service"):
        await client.subscribe(_subject(namespace, service), cb=answer)


async def is_running(client: Client, namespace: str, service: Service) -> bool:
    """Return False only if NATS says that no such service is connected.

    One that gives no answer may be slow or suspended, and can write again at any moment.
    """
    return await processes(client, namespace, service, most=1) is not None


async def processes(
    client: Client, namespace: str, service: Service, *, most: float = inf
) -> list[Process] | None:
    """Return the processes of the service that answer, or None if none is connected."""
    found: list[Process] = []
    subject = _subject(namespace, service)
    with nats_errors("asking for the running services"):
        inbox = await client.subscribe(client.new_inbox())
        try:
            with awaiting_answers(client, subject):
                await client.publish(subject, reply=inbox.subject)
                with suppress(TimeoutError):
                    while len(found) < most:
                        answer = await inbox.next_msg(_NEXT_ANSWER_S if found else ANSWER_TIMEOUT_S)
                        if (answer.headers or {}).get(Header.STATUS) == NO_RESPONDERS_STATUS:
                            return None
                        found.append(_decode(answer.data))
        finally:
            await inbox.unsubscribe()
    return sorted(found, key=lambda process: process.name)


def _decode(answer: bytes) -> Process:
    try:
        return msgspec.json.decode(answer, type=Process)
    except msgspec.DecodeError:
        return Process()


def _subject(namespace: str, service: Service) -> str:
    return f"_PIXRELAY.{namespace}.{service}"  # outside the stream, so nothing is stored
