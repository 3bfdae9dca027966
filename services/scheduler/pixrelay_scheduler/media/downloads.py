"""Downloads a work's files with bounded retries, through temporary files."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import BinaryIO, TypeVar

import structlog
from msgspec.structs import replace

from pixrelay_scheduler.media.containers import flaw
from pixrelay_scheduler.media.context import DownloadContext, MediaContext
from pixrelay_scheduler.media.disk import in_thread, temporary_file
from pixrelay_scheduler.media.library import Staging
from pixrelay_scheduler.media.names import sent_name
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.events.values import Parcel, StoredFile

logger = structlog.get_logger()

T = TypeVar("T")

_MOST_BACKOFF = 4  # times `retryDelay`
_RETRIED = (errors.Transient, errors.Corrupted, errors.RateLimited, errors.Unreachable)


class Downloads:
    """The downloads of one work."""

    def __init__(self, context: MediaContext, work: Work) -> None:
        self.context = context
        self.work = work
        self._staging = Staging(context, work) if context.downloads_only else None
        self._held = AsyncExitStack()
        self._picture: BinaryIO | None = None
        self._settings = context.config.download
        self._concurrency = max(self._settings.concurrency, 1)
        self._log = logger.bind(pixiv_id=work.id, stage="download")

    async def run(self, fetch: "Fetch") -> Parcel:
        """Run `fetch`. The download directory gets all the files that it keeps, or none."""
        async with self._held:
            if self._staging is None:
                parcel = await fetch(self)
                await self._make_thumbnail()
                return parcel
            self._held.push_async_callback(in_thread, self._staging.clear)
            await in_thread(self._staging.begin)
            parcel = await fetch(self)
            placed = await in_thread(self._staging.commit)
        files = [placed.pop(file.key) for file in parcel.files]
        return replace(parcel, files=(*files, *placed.values()))

    @asynccontextmanager
    async def open(
        self, url: str, *, max_bytes: int | None = None, is_picture: bool = False
    ) -> AsyncIterator[BinaryIO]:
        """Download a whole file, and yield it rewound. A broken picture is a failed attempt."""
        with temporary_file() as file:
            await self._download(url, file, max_bytes, is_picture)
            yield file

    async def hold(self, url: str, *, max_bytes: int, is_picture: bool = False) -> BinaryIO:
        """Download a file that stays open until `run` ends."""
        opened = self.open(url, max_bytes=max_bytes, is_picture=is_picture)
        return await self._held.enter_async_context(opened)

    async def keep(self, file: BinaryIO, name: str) -> StoredFile:
        """Stage a file for the download directory, or put it in the file store."""
        if self._staging:
            return await in_thread(self._staging.add, file, name)
        assert isinstance(self.context, DownloadContext)  # only a cell has routes
        files, slot = self.context.runtime.files, self.context.slot
        return await files.put(file, name=sent_name(name), slot_id=slot.slot_id)

    def stands_for_the_work(self, picture: BinaryIO) -> None:
        """Make the thumbnail from this file, unless another follows. The caller may close it."""
        with suppress(OSError):
            picture.flush()
            self._picture = self._held.enter_context(os.fdopen(os.dup(picture.fileno()), "rb"))

    async def _make_thumbnail(self) -> None:
        made = self.context.thumbnails if isinstance(self.context, DownloadContext) else None
        if made and self._picture and self.context.config.storage.thumbnails:
            await made.add(self.work.type, self.work.id, self._picture)

    async def each(self, fetches: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        """Run a few at a time, and return the results in order. An error stops them all."""
        results: dict[int, T] = {}
        waiting = list(enumerate(fetches))[::-1]

        async def worker(number: int) -> None:
            while waiting and number < self._concurrency:
                index, fetch = waiting.pop()
                results[index] = await fetch()

        try:
            async with asyncio.TaskGroup() as group:
                for number in range(self._concurrency):
                    group.create_task(worker(number))
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None
        return [results[index] for index in range(len(fetches))]

    async def _download(
        self, url: str, file: BinaryIO, max_bytes: int | None, is_picture: bool
    ) -> None:
        attempts, seconds = max(self._settings.max_retries, 1), self._settings.timeout / 1000
        pixiv = self.context.pixiv
        for attempt in range(1, attempts + 1):
            log = self._log.bind(attempt=attempt)
            log.info("download_started")
            try:
                size = await pixiv.download(url, file, seconds=seconds, max_bytes=max_bytes)
                if is_picture and (why := await in_thread(flaw, file)):
                    raise errors.Corrupted(why, status=200)
            except errors.PixivError as error:
                log = log.bind(http_status=error.status, error=error.problem)
                may_pass = isinstance(error, _RETRIED)
                if not may_pass or attempt == attempts:
                    refused = error.status and not may_pass
                    log.warning("download_http_failed" if refused else "download_failed")
                    error.file_url = url
                    raise
                if isinstance(error, errors.RateLimited):
                    self._slow_down()
                delay = self._settings.retry_delay * min(2 ** (attempt - 1), _MOST_BACKOFF)
                log.warning("download_retry", retry_delay_ms=delay)
                await self.context.clock.sleep(delay / 1000)
            else:
                log.info("download_completed", bytes=size)
                return

    def _slow_down(self) -> None:
        if self._settings.dynamic_concurrency:
            floor = min(max(self._settings.min_concurrency, 1), self._concurrency)
            self._concurrency = max(self._concurrency // 2, floor)


Fetch = Callable[[Downloads], Awaitable[Parcel]]
"""Downloads and keeps one work's files. May raise `Unusable` or a `PixivError`."""
