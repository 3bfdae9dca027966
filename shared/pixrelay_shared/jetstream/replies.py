"""Makes requests over NATS, and hands each reply to the task that waits for it.

nats-py's own `request` takes half as much CPU time again, and every append and read is a request.
"""

import asyncio
from itertools import count
from typing import Any

import nats.errors
from nats.aio.client import NO_RESPONDERS_STATUS, Client
from nats.aio.msg import Msg


class Replies:
    """The inbox of one connection."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._inbox: str | None = None
        self._subscribing = asyncio.Lock()
        self._numbers = count()
        self._awaited: dict[str, asyncio.Future[Msg]] = {}

    async def request(
        self,
        subject: str,
        payload: bytes = b"",
        timeout: float = 0.5,  # noqa: ASYNC109 - nats-py's
        headers: dict[str, Any] | None = None,
    ) -> Msg:
        """Send a request and return its reply, or raise what nats-py's `request` would."""
        address = f"{self._inbox or await self._subscribe()}.{next(self._numbers)}"
        loop = asyncio.get_running_loop()
        coming: asyncio.Future[Msg] = loop.create_future()
        self._awaited[address] = coming
        try:
            await self._client.publish(subject, payload, address, headers=headers)
            deadline = loop.call_later(timeout, _time_out, coming)
            try:
                reply = await coming
            finally:
                deadline.cancel()
        finally:
            del self._awaited[address]
        if reply.headers and reply.headers.get("Status") == NO_RESPONDERS_STATUS:
            raise nats.errors.NoRespondersError
        return reply

    async def _subscribe(self) -> str:
        async with self._subscribing:
            if self._inbox is None:
                inbox = self._client.new_inbox()
                await self._client.subscribe(f"{inbox}.*", cb=self._receive)
                self._inbox = inbox
        return self._inbox

    async def _receive(self, reply: Msg) -> None:
        if (coming := self._awaited.get(reply.subject)) and not coming.done():
            coming.set_result(reply)


def _time_out(coming: asyncio.Future[Msg]) -> None:
    if not coming.done():
        coming.set_exception(nats.errors.TimeoutError())
