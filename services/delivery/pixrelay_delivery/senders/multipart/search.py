"""Finds the review that an attempt opened in TelePost, when its answer was lost.

A resend would find it too, but TelePost forgets the key of a review that was rejected, replaced
or is being published, and opens a second one.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
import structlog
from msgspec import Meta, Struct

from pixrelay_delivery.senders.multipart.form import Form
from pixrelay_shared.config.telepost_limits import REVIEW_MARKS

logger = structlog.get_logger()

T = TypeVar("T")
Get = Callable[[str, Mapping[str, str]], Awaitable[object]]
"""Returns the `data` at a path of TelePost's API, given a query."""

_Time = Annotated[datetime, Meta(tz=True)]
_MOST_PAGES = 20
_MOST_UNLISTED = 50
_LONGEST_GAP = 3  # TelePost deletes a review whose key is sent again


class _Entry(Struct):
    """A review in a list."""

    review_id: int
    created_at: _Time
    updated_at: _Time | None = None


class _Page(Struct):
    """A page of a list of reviews."""

    items: list[dict[str, object]]
    next_cursor: str | None = None


def marks_of(form: Form, work_id: int) -> dict[str, str] | None:
    """Return the fields that identify this submission's review, as TelePost stores them."""
    marks = {name: form.field(name)[:longest] for name, longest in REVIEW_MARKS.items()}
    # A link that does not name the work would match its siblings, and the work would be lost.
    return marks if all(marks.values()) and str(work_id) in marks["link"] else None


async def find_review(get: Get, marks: Mapping[str, str], since: datetime) -> str | None:
    """Return the id of the newest review from `since` on that has all the marks."""
    # The queue first, so that a review which is decided meanwhile is in the second list.
    listed = [
        *await _entries(get, "reviews", since),
        *await _entries(get, "reviews/history", since),
    ]
    older = {entry.review_id for entry in listed if entry.created_at < since}
    newer = {entry.review_id for entry in listed} - older
    found = None
    async for id, review in _reviews(get, newer, after=max(older, default=0)):
        if isinstance(review, dict) and marks.items() <= review.items():
            created = _converted(review.get("created_at"), _Time)
            if created and created >= since:
                found = str(id)
    return found


async def _reviews(get: Get, listed: set[int], *, after: int) -> AsyncIterator[tuple[int, object]]:
    """Yield each listed review, and the unlisted ones past `after`, oldest first.

    No list has a review that is being prepared or published, but ids are given out in order.
    """
    waiting, unlisted = listed | _following(after), 0
    while waiting:
        waiting.remove(id := min(waiting))
        unlisted += id not in listed
        if id in listed or unlisted <= _MOST_UNLISTED:
            review = await get(f"reviews/{id}", {})
            if review:
                waiting |= _following(id) if id > after else set()
                yield id, review


def _following(id: int) -> set[int]:
    return set(range(id + 1, id + 1 + _LONGEST_GAP))


async def _entries(get: Get, path: str, since: datetime) -> list[_Entry]:
    """Read a list, newest first, up to the page that reaches back before `since`."""
    entries: list[_Entry] = []
    query = {"limit": "100"}
    for _ in range(_MOST_PAGES):
        page = _converted(await get(path, query), _Page)
        if page is None:
            logger.warning(f"TelePost has no {path}, so the review of a lost answer may be missed")
        items = ({k: v for k, v in item.items() if v} for item in page.items) if page else ()
        entries += filter(None, (_converted(item, _Entry) for item in items))
        if not (page and page.next_cursor and entries):
            break
        if (entries[-1].updated_at or entries[-1].created_at) < since:
            break
        query = query | {"cursor": page.next_cursor}
    return entries


def _converted(value: object, kind: type[T]) -> T | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, kind)
    return None
