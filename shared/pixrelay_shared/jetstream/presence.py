"""Lets a command ask whether a service is running, on this machine or any other."""

from typing import Literal

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

Service = Literal["scheduler", "delivery"]


async def announce(client: Client, namespace: str, service: Service) -> None:
    async def answer(message: Msg) -> None:
        await message.respond(b"")

    await client.subscribe(_subject(namespace, service), cb=answer)


async def is_running(client: Client, namespace: str, service: Service) -> bool:
    try:
        await client.request(_subject(namespace, service), timeout=2)
    except nats.errors.Error:
        return False
    return True


def _subject(namespace: str, service: Service) -> str:
    return f"_PIXRELAY.{namespace}.{service}"  # outside the stream, so nothing is stored
