"""Reads a stream in bulk through an ephemeral consumer.

nats-py's own `fetch` makes two tasks for every message, which would be most of a replay's time.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError

from pixrelay_shared.jetstream.connection import awaiting_answers

_BATCH = 1000
# A batch is parsed in one turn of the event loop. The search for gaps runs beside a service's
# requests, each of which waits for many turns. This size spares them, for a tenth more time.
_BATCH_OF_HEADERS = 80
# Within the server's limit on what it buffers for one client, however large the events are.
_BATCH_BYTES = 8 * 2**20
_WAIT_S = 5
_TOO_MANY_CONSUMERS = 10026
_TURN_WAITS_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_NO_MORE = ("404", "408")
_OVER_THE_LIMIT = "Exceeded MaxRequestBatch of "


class CursorLost(Exception):
    """The cursor missed a message or died, as it does when the server restarts."""


class Cursor:
    """A position in a stream, from which messages are pulled in batches."""

    def __init__(self, client: Client, request_subject: str, batch_limit: int) -> None:
        self._client = client
        self._request_subject = request_subject
        self._inbox = client.new_inbox()
        self._received: list[Msg] = []
        self._delivered = 0
        self._waiting = 0
        self._wanted = 0
        self._batch_limit = batch_limit
        self._is_drained = False
        self._answered = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, client: Client, stream: str, subject: str, after: int, headers_only: bool
    ) -> AsyncIterator[Self]:
        config = api.ConsumerConfig(
            filter_subject=subject,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=4 * _WAIT_S,  # the server then forgets that of a dead process
            headers_only=headers_only,
            mem_storage=True,
            num_replicas=1,
        )
        info = await _add_consumer(client, stream, config)
        request_subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{stream}.{info.name}"
        cursor = cls(client, request_subject, _BATCH_OF_HEADERS if headers_only else _BATCH)
        cursor._waiting = info.num_pending or 0
        subscription = await client.subscribe(cursor._inbox, cb=cursor._receive)
        try:
            yield cursor
        finally:
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()
                # It counts against the account's limit. Nobody needs to wait for the answer.
                delete = f"{api.DEFAULT_PREFIX}.CONSUMER.DELETE.{stream}.{info.name}"
                await client.publish(delete, reply=cursor._inbox)

    @property
    def has_more(self) -> bool:
        """Whether messages were still waiting after the last batch."""
        return self._waiting > 0

    async def next_batch(self) -> list[Msg]:
        """Return the next messages, or none if nothing comes for a few seconds."""
        with awaiting_answers(self._client, self._request_subject):
            if not self._wanted:
                await self._pull()
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_S + 1):
                    await self._answered.wait()
        batch, self._received, self._wanted = self._received, [], 0
        if batch:
            newest = batch[-1].metadata
            self._delivered += len(batch)
            if newest.sequence.consumer != self._delivered:
                raise CursorLost
            self._waiting = 0 if self._is_drained else newest.num_pending
        if self._waiting and batch:
            await self._pull()  # the server reads on while the caller works
        return batch

    async def _pull(self) -> None:
        self._wanted, self._is_drained = min(self._waiting or 1, self._batch_limit), False
        self._answered.clear()
        request = {"batch": self._wanted, "max_bytes": _BATCH_BYTES, "expires": _WAIT_S * 10**9}
        # The count of waiting messages includes damaged ones, which never come.
        request["no_wait"] = self._wanted > 1
        await self._client.publish(self._request_subject, msgspec.json.encode(request), self._inbox)

    async def _receive(self, message: Msg) -> None:
        if message.reply:  # the server's status messages have none
            self._received.append(message)
            if len(self._received) >= self._wanted:
                self._answered.set()
            return
        status = message.headers or {}
        if (why := status.get(api.Header.DESCRIPTION, "")).startswith(_OVER_THE_LIMIT):
            self._batch_limit = int(why.removeprefix(_OVER_THE_LIMIT))
            await self._pull()
        else:
            self._is_drained = status.get(api.Header.STATUS) in _NO_MORE
            self._answered.set()


async def _add_consumer(
    client: Client, stream: str, config: api.ConsumerConfig
) -> api.ConsumerInfo:
    """Add the consumer. At the limit on consumers, wait a few seconds for another read to end."""
    for wait_s in _TURN_WAITS_S:
        try:
            return await client.jetstream().add_consumer(stream, config)
        except APIError as error:
            if error.err_code != _TOO_MANY_CONSUMERS:
                raise
        await asyncio.sleep(wait_s)
    return await client.jetstream().add_consumer(stream, config)
