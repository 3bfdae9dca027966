"""Work that may outlast the request which started it. Later requests find its progress."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from pixrelay_shared.background import result_of

T = TypeVar("T")


class Progress(Struct, frozen=True):
    """How many of the log's events have been read. Both are 0 while the work waits its turn."""

    done: int = 0
    total: int = 0


@dataclass(eq=False)
class Unfinished(Exception):
    """The answer is being worked out, and the same request will get it later."""

    progress: Progress


class LongWork(Generic[T]):
    """A task that goes on when the request that waits for it has ended."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.task = asyncio.create_task(work)
        # An error is for the next request, and must not be logged as lost if none comes.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def ends_within(self, seconds: float) -> bool:
        await asyncio.wait([self.task], timeout=seconds)
        return self.task.done()

    def result(self) -> T:
        return result_of(self.task)
