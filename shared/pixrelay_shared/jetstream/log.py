"""The event log on one JetStream stream, which never drops an event to make room."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Self
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.integrity import gaps_in
from pixrelay_shared.eventlog.log import Conflict, LogUnavailable
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.jetstream.account import limits_of_new_stream
from pixrelay_shared.jetstream.connection import CONTENT_TYPE
from pixrelay_shared.jetstream.cursor import Cursor, CursorLost
from pixrelay_shared.jetstream.failures import FENCE_ERRORS, nats_errors
from pixrelay_shared.jetstream.raw_api import StoredMessage, get_message

_PUBLISH_TRIES = 4
_CURSOR_TRIES = 4
_FENCE = "Nats-Expected-Last-Subject-Sequence"
_READING = "reading the event log"


class JetStreamLog:
    """An `EventLog` whose stream is named after the namespace."""

    def __init__(self, client: Client, namespace: str, clock: Clock) -> None:
        self._client = client
        self._js = client.jetstream()
        self._stream = namespace
        self._prefix = f"{namespace}."
        self._clock = clock
        self.before_append: Callable[[str], Awaitable[None]] | None = None
        """Gets the subject before each try of an append, and may hold it back or refuse it."""
        self.after_append: Callable[[Record], None] = lambda _: None
        self.newest_seen: Record | None = None
        """The latest event that this process has appended or fetched."""
        self.append_failed_at: datetime | None = None
        """Set while the latest append has failed. A server may fail them all and still read."""

    @classmethod
    async def open(cls, client: Client, namespace: str, clock: Clock, *, replicas: int = 1) -> Self:
        """Create the stream unless it exists. An existing one keeps its operator's settings."""
        js = client.jetstream()
        with nats_errors("opening the event log"):
            try:
                await js.stream_info(namespace)
            except NotFoundError:
                max_consumers, max_bytes = await limits_of_new_stream(client, replicas)
                await js.add_stream(
                    name=namespace,
                    subjects=[f"{namespace}.>"],
                    storage=api.StorageType.FILE,
                    num_replicas=replicas,
                    max_consumers=max_consumers,
                    max_bytes=max_bytes,
                    discard=api.DiscardPolicy.NEW,
                    # A fence at 0 holds only while the subject's first event exists.
                    deny_delete=True,
                    deny_purge=True,
                )
        return cls(client, namespace, clock)

    async def append(self, subject: str, event: AnyEvent, *, after: int, cause: Cause) -> Record:
        event_id = str(uuid4())
        raw = records.encode(
            event,
            event_id=event_id,
            source=f"/{self._stream}",
            subject=subject,
            time=self._clock.now(),
            cause=cause,
        )
        try:
            with nats_errors("appending an event"):
                seq = await self._publish(subject, raw, event_id, after)
        except LogUnavailable:
            self.append_failed_at = self._clock.now()
            raise
        self.append_failed_at = None
        record = self._note(self._record(seq, self._prefix + subject, raw))
        self.after_append(record)
        return record

    async def _publish(self, subject: str, raw: bytes, event_id: str, after: int) -> int:
        headers = {
            "Content-Type": CONTENT_TYPE,
            "Nats-Msg-Id": event_id,
            _FENCE: str(after),
        }
        tries = 0
        while True:
            tries += 1
            if self.before_append:
                await self.before_append(subject)
            try:
                return (await self._js.publish(self._prefix + subject, raw, headers=headers)).seq
            except (TimeoutError, NoStreamResponseError):
                if tries == _PUBLISH_TRIES:
                    raise
                await asyncio.sleep(0.25 * tries)
            except APIError as error:
                if error.err_code not in FENCE_ERRORS:
                    raise
                # The winner may be this very event, stored by a try whose ack was lost.
                winner = await self._next(subject, after)
                if winner and winner.id == event_id:
                    return winner.seq
                if winner:
                    raise Conflict(subject) from None
                if tries == _PUBLISH_TRIES:
                    raise
                await asyncio.sleep(0.02 * tries)

    async def refill(self, batch: Sequence[Record]) -> None:
        """Store records unchanged. A fence on the whole stream keeps their numbers."""

        async def store(record: Record) -> None:
            headers = {
                "Content-Type": CONTENT_TYPE,
                "Nats-Expected-Last-Sequence": str(record.seq - 1),
            }
            await self._js.publish(self._prefix + record.subject, record.raw, 60, headers=headers)

        with nats_errors("refilling the event log"):
            for result in await asyncio.gather(*map(store, batch), return_exceptions=True):
                if result:
                    raise result

    async def read(self, subject: str, *, after: int = 0) -> list[Record]:
        # The last event comes from an index. A search for a next one that does not exist would
        # read the rest of the stream, which takes a second at a million events.
        stored = await self._fetch(last_by_subj=self._prefix + subject)
        if stored is None or stored.seq <= after:
            return []
        last, found = self._noted(stored), []
        before_last = _fence_of(stored) if last.subject == subject else None
        while after not in (before_last, last.seq - 1):
            record = await self._next(subject, after)
            if record is None or record.seq >= last.seq:
                break
            found.append(record)
            after = record.seq
        return [*found, last]

    async def last(self, subject: str) -> Record | None:
        return await self._get(last_by_subj=self._prefix + subject)

    async def get(self, seq: int) -> Record | None:
        return await self._get(seq=seq) if seq > 0 else None

    async def head(self) -> int:
        with nats_errors(_READING):
            return (await self._js.stream_info(self._stream)).state.last_seq

    async def gaps(self, seqs: range) -> list[range]:
        """Find which of these events the server cannot read, by having it read each of them."""
        if not seqs:
            return []
        found: list[range] = []
        after = seqs.start - 1
        async with aclosing(self._messages(">", after, headers_only=True)) as batches:
            async for batch in batches:
                last = _seq_of(batch[-1])
                if last != after + len(batch):
                    found += gaps_in([_seq_of(each) for each in batch], after=after)
                if (after := last) >= seqs[-1]:
                    break
        found.append(range(after + 1, seqs.stop))
        return [within for gap in found if (within := range(gap.start, min(gap.stop, seqs.stop)))]

    async def is_damaged(self, subject: str) -> bool:
        """Whether the subject reads as empty although the server's index lists events on it."""
        return await self._is_listed(subject) and await self.last(subject) is None

    async def _is_listed(self, subject: str) -> bool:
        with nats_errors(_READING):
            info = await self._js.stream_info(self._stream, subjects_filter=self._prefix + subject)
        return bool(info.state.subjects)

    async def _has_more(self, subject: str, after: int) -> bool:
        """Whether an event past `after` can be read. The index may list one that cannot."""
        if subject == ">":
            is_listed = await self.head() > after
        elif last := await self.last(subject):
            return last.seq > after
        else:  # there is none, or the last one is damaged
            is_listed = await self._is_listed(subject)
        return is_listed and await self._next(subject, after) is not None

    async def _next(self, subject: str, after: int) -> Record | None:
        return await self._get(seq=after + 1, next_by_subj=self._prefix + subject)

    async def _get(self, **query: int | str) -> Record | None:
        return self._noted(stored) if (stored := await self._fetch(**query)) else None

    async def _fetch(self, **query: int | str) -> StoredMessage | None:
        with nats_errors(_READING):
            return await get_message(self._client, self._stream, direct=False, **query)

    def _noted(self, stored: StoredMessage) -> Record:
        return self._note(self._record(stored.seq, stored.subject, stored.data))

    def _note(self, record: Record) -> Record:
        if not self.newest_seen or record.seq > self.newest_seen.seq:
            self.newest_seen = record
        return record

    def record_of(self, message: Msg) -> Record:
        return self._record(_seq_of(message), message.subject, message.data)

    def _record(self, seq: int, subject: str, raw: bytes) -> Record:
        return records.decode(seq, subject.removeprefix(self._prefix), raw)

    async def batches(
        self, subject: str = ">", *, after: int = 0, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        async with aclosing(self._messages(subject, after, follow=follow)) as batches:
            async for batch in batches:
                yield [self.record_of(each) for each in batch]

    async def _messages(
        self, subject: str, after: int, *, follow: bool = False, headers_only: bool = False
    ) -> AsyncGenerator[list[Msg], None]:
        wanted, empty_tries = self._prefix + subject, 0
        with nats_errors(_READING):
            while follow or await self._has_more(subject, after):
                if (empty_tries := empty_tries + 1) > _CURSOR_TRIES:
                    raise LogUnavailable(
                        f"NATS holds events past {after}, but does not deliver them",
                        remedy="Look for the cause in nats-server's log, and restart it.",
                    )
                opening = Cursor.open(self._client, self._stream, wanted, after, headers_only)
                async with opening as cursor:
                    with suppress(CursorLost):
                        while True:
                            if batch := await cursor.next_batch():
                                after, empty_tries = _seq_of(batch[-1]), 0
                                yield batch
                                if not (follow or cursor.has_more):
                                    break
                            elif not follow or await self._has_more(subject, after):
                                break  # there may be an event that this cursor did not bring
                            else:
                                await asyncio.sleep(0.1)


def _fence_of(message: StoredMessage) -> int | None:
    """Return the sequence of the subject's previous event, which the server checked on appending.

    A restored event has no such fence.
    """
    fence = message.headers.partition(f"\n{_FENCE}: ".encode())[2].partition(b"\r")[0]
    return int(fence) if fence.isdigit() else None


def _seq_of(message: Msg) -> int:
    # `message.metadata` parses all of the reply subject, for a tenth of a replay's time.
    tokens = message.reply.split(".")
    return int(tokens[5 if len(tokens) == 9 else 7])
