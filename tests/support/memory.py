"""The log, the file store and the consumers in memory, to run real handlers with no server."""

import asyncio
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.consumers import Done, Later, follows_reviews, posts_events
from pixrelay_shared.eventlog.files import FileEntry, FileLost
from pixrelay_shared.eventlog.log import Conflict, LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.runtime import Runtime
from tests.support.clock import FakeClock


class MemoryLog:
    """The event log as a list."""

    def __init__(self, clock):
        self.clock = clock
        self.records = []
        self._by_subject = {}
        self._grew = asyncio.Event()

    def events(self, kind=object):
        return [record.event for record in self.records if isinstance(record.event, kind)]

    async def append(self, subject, event, *, after, cause):
        history = self._by_subject.get(subject)
        last = history[-1].seq if history else 0
        if last > after:
            raise Conflict(subject)
        if last < after:
            raise LogUnavailable(f"wrong last sequence: {last}")
        raw = records.encode(
            event,
            event_id=f"event-{len(self.records) + 1}",
            source="/memory",
            subject=subject,
            time=self.clock.now(),
            cause=cause,
        )
        return self.append_raw(subject, raw)

    def append_raw(self, subject, raw):
        record = records.decode(len(self.records) + 1, subject, raw)
        self.records.append(record)
        self._by_subject.setdefault(subject, []).append(record)
        self._grew.set()
        return record

    async def read(self, subject, *, after=0):
        if "*" in subject or ">" in subject:
            return [r for r in self.records[after:] if subjects.matches(subject, r.subject)]
        return [record for record in self._by_subject.get(subject, ()) if record.seq > after]

    async def last(self, subject):
        found = await self.read(subject)
        return found[-1] if found else None

    async def get(self, seq):
        return self.records[seq - 1] if 0 < seq <= len(self.records) else None

    async def head(self):
        return len(self.records)

    async def batches(self, subject=">", *, after=0, follow=False):
        while True:
            if batch := await self.read(subject, after=after):
                yield batch
                after = batch[-1].seq
            elif follow:
                self._grew.clear()
                await self._grew.wait()
            else:
                return


class MemoryFiles:
    """The file store as a dict."""

    def __init__(self, clock):
        self.clock = clock
        self.contents = {}
        self._entries = {}
        self._keys = count(1)

    async def put(self, source, *, name, slot_id):
        source.seek(0)
        key, data = f"file-{next(self._keys)}", source.read()
        self.contents[key] = data
        self._entries[key] = FileEntry(
            key=key, slot_id=slot_id, size=len(data), stored_at=self.clock.now()
        )
        return StoredFile(name=name, key=key, size=len(data), sha256=sha256(data).hexdigest())

    async def read(self, file):
        data = self.contents.get(file.key)
        if data is None or sha256(data).hexdigest() != file.sha256:
            raise FileLost(f"the file {file.name!r} is lost")
        yield data

    async def exists(self, key):
        return key in self.contents

    async def delete(self, key):
        self.contents.pop(key, None)

    async def entries(self):
        return [self._entries[key] for key in self.contents]

    async def delete_orphans(self, *, before):
        return 0


@dataclass
class Queue:
    """A consumer's position, and when each of its unfinished messages is due."""

    consumer: object
    handler: object = None
    read_to: int = 0
    due: dict = field(default_factory=dict)


class MemoryConsumers:
    """Hands out one message at a time. A handler's exception reaches the test."""

    def __init__(self, log, clock):
        self.log, self.clock = log, clock
        self.queues = {}

    async def declare(self, consumer):
        self.queues.setdefault(consumer.name, Queue(consumer, read_to=consumer.after))

    async def serve(self, consumer, handler, *, workers=1):
        await self.declare(consumer)
        self.queues[consumer.name].handler = handler

    async def remove(self, consumer):
        self.queues.pop(consumer.name, None)

    async def positions(self):
        self._fill()
        return {name: min(q.due, default=q.read_to + 1) - 1 for name, q in self.queues.items()}

    async def declared_routes(self):
        return {queue.consumer.route for queue in self.queues.values() if queue.consumer.route}

    async def has_unread_requests(self):
        now = self.clock.now()
        return any(
            self.queues[name].consumer.route and at <= now and not posts_events(name)
            for at, _, name in self._waiting()
        )

    async def idle(self):
        self._fill()
        now = self.clock.now()
        return not any(
            at <= now or not posts_events(name)
            for name, queue in self.queues.items()
            if not follows_reviews(name)
            for at in queue.due.values()
        )

    async def drain(self):
        """Handle messages until none is due now."""
        while await self.step():
            pass

    async def settle(self, *, within=7 * 86400, reviews=False):
        """Handle messages and move the clock to each due time, for at most `within` seconds.

        The clock moves on for a followed review only with `reviews`.
        """
        while True:
            await self.drain()
            waiting = self._waiting()
            if not any(reviews or not follows_reviews(name) for _, _, name in waiting):
                return
            wait = (min(at for at, _, _ in waiting) - self.clock.now()).total_seconds()
            self.clock.advance(min(wait, within))
            if (within := within - wait) < 0:
                return

    async def step(self):
        """Handle the oldest message that is due. Returns False if there is none."""
        due = [(seq, name) for at, seq, name in self._waiting() if at <= self.clock.now()]
        if not due:
            return False
        seq, name = min(due)
        queue = self.queues[name]
        match await queue.handler(self.log.records[seq - 1]):
            case Done():
                del queue.due[seq]
            case Later(at):
                queue.due[seq] = at
        return True

    def _waiting(self):
        self._fill()
        return [
            (at, seq, name)
            for name, queue in self.queues.items()
            if queue.handler
            for seq, at in queue.due.items()
        ]

    def _fill(self):
        for queue in self.queues.values():
            for record in self.log.records[queue.read_to :]:
                if subjects.matches(queue.consumer.subject, record.subject):
                    queue.due[record.seq] = self.clock.now()
            queue.read_to = len(self.log.records)


def memory_runtime(config, env=None, clock=None):
    clock = clock or FakeClock()
    log = MemoryLog(clock)
    return Runtime(
        log=log,
        files=MemoryFiles(clock),
        consumers=MemoryConsumers(log, clock),
        clock=clock,
        config=config,
        env=env or {},
    )


class MemoryLists:
    """The `ListStore` in memory. With `is_away` set, it fails as a stopped PostgreSQL does."""

    def __init__(self):
        self.lists, self.works, self.is_away = {}, {}, False

    async def load(self, scope, request):
        self._answer()
        if (known := self.lists.get((scope, request))) is None:
            return None
        return known, [self.works[scope, id] for id in known.ids if (scope, id) in self.works]

    async def save(self, scope, lists, works, forgotten):
        self._answer()
        self.lists |= {(scope, request): each for request, each in lists.items()}
        self.works |= {(scope, work.id): work for work in works}
        for id in forgotten:
            self.works.pop((scope, id), None)

    def _answer(self):
        if self.is_away:
            raise DatabaseUnavailable("PostgreSQL is away", remedy="Start it.")
