"""Translates single rows of PixivFlow's tables. Each guess is explained in `remarks`.

An unclear row counts as sent, because missing a work is better than sending it twice.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from pixrelay_scheduler.pixiv import lenient
from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.config import TOKYO, Target
from pixrelay_shared.events.history import ReserveImported, SlotImported
from pixrelay_shared.events.slot import DISK, SlotStatus
from pixrelay_shared.events.values import WorkSummary, WorkType

_TYPES: dict[str, WorkType] = {
    "illustration": "illustration",
    "illust": "illustration",
    "manga": "illustration",
    "ugoira": "illustration",
    "novel": "novel",
}
_STATUSES: dict[str, SlotStatus] = {
    "success": "success",
    "partial": "partial",
    "failed": "failed",
    "expired": "failed",
}
_OCCURRENCE = re.compile(r"(.+)@[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{4}")


class LeftOut(Exception):
    """The row is not imported, for this reason."""


class WorkMention(Struct, frozen=True):
    """A row's evidence that a work was downloaded, or was meant for a route."""

    work_types: tuple[WorkType, ...]
    work_id: int
    route: str | None
    """None if it could have been any route."""
    arrived: bool = True


def download(pixiv_id: str, kind: str, remarks: list[str]) -> WorkMention:
    work_id = _work_id(pixiv_id, remarks)
    return WorkMention(_work_types(kind, remarks), work_id, route=DISK)


def delivery(
    pixiv_id: str, kind: str, route: str, status: str, routes: Collection[str], remarks: list[str]
) -> WorkMention:
    work_id, work_types = _work_id(pixiv_id, remarks), _work_types(kind, remarks)
    if status.lower() == "failed":
        if remarks:  # it must not free a downloaded work that it may not be about
            raise LeftOut("it failed, and does not say clearly which work it was")
        return WorkMention(work_types, work_id, route=None, arrived=False)
    if status.lower() == "pending":
        remarks.append("it is pending and may have arrived, so it counts as sent")
    elif status.lower() not in ("delivered", "duplicate"):
        remarks.append("its status is unknown, so it counts as sent")
    if route not in routes:
        remarks.append("its route is not in the config, so the work is blocked on every route")
    return WorkMention(work_types, work_id, route if route in routes else None)


def slot(slot_id: str, occurrence_at: str, status: str, remarks: list[str]) -> SlotImported:
    occurrence = _OCCURRENCE.fullmatch(slot_id)
    if occurrence is None:
        raise LeftOut("no clock can name it: it is a refetch, a recovery or of an old format")
    if status.lower() not in _STATUSES:
        remarks.append("its status is unknown, so it counts as failed")
    if (moment := _moment(occurrence_at)) is None:
        remarks.append("its time cannot be read, so catching up does not start from it")
    return SlotImported(
        slot_id=slot_id,
        schedule_id=occurrence[1],
        occurrence_at=moment,
        status=_STATUSES.get(status.lower(), "failed"),
    )


class ReserveRow(NamedTuple):
    """A row of `candidate_inventory`, by the names of its columns."""

    pixiv_id: str
    work_type: str
    topic: str
    target_id: str
    status: str
    snapshot_json: str
    first_seen_date: str


def reserve(
    row: ReserveRow, targets: Mapping[str, Target], today: date, remarks: list[str]
) -> list[ReserveImported]:
    if row.status.lower() != "pending":
        raise LeftOut("it is not pending")
    work_id, work_type = lenient.natural(row.pixiv_id), _TYPES.get(row.work_type.lower())
    if not (work_id and work_type):
        raise LeftOut("it does not say clearly which work it is")
    work = _summary(work_id, work_type, row.snapshot_json, remarks)
    first_seen = _day(row.first_seen_date) or (
        work.created and work.created.astimezone(TOKYO).date()
    )
    if not first_seen:
        raise LeftOut("its date cannot be read")
    ages = _max_ages(row, work_type, targets)
    if not ages:
        raise LeftOut("no target of the config keeps a reserve of this id, type and topic")
    events = [
        ReserveImported(
            target_id=id,
            topic=normalize(targets[id].topic_name or ""),
            work=work,
            first_seen=first_seen,
        )
        for id, max_age in ages.items()
        if today - first_seen <= max_age
    ]
    if not events:
        raise LeftOut("it is older than maxAgeDays")
    return events


def _max_ages(
    row: ReserveRow, work_type: WorkType, targets: Mapping[str, Target]
) -> dict[str, timedelta]:
    """Find the targets whose reserve the row belongs to, each with its `maxAgeDays`."""
    is_id = any(target.id == row.target_id for target in targets.values())
    ages = {}
    for id, target in targets.items():
        profile = target.topic_profile
        if not (profile and profile.inventory.enabled and target.type == work_type):
            continue
        # For a target with no id, PixivFlow wrote either of these in its place.
        topics = {normalize(name) for name in (target.topic, *profile.primary[:1]) if name}
        is_meant = target.id == row.target_id if is_id else normalize(row.target_id) in topics
        if is_meant and normalize(row.topic) in topics:
            ages[id] = timedelta(days=profile.inventory.max_age_days)
    return ages


def _summary(work_id: int, work_type: WorkType, snapshot: str, remarks: list[str]) -> WorkSummary:
    try:
        work = lenient.parse(snapshot)
    except BadReply:
        remarks.append("its snapshot is not JSON, so only its id is kept")
        return WorkSummary(id=work_id, type=work_type)
    if "\ufffd" in snapshot:
        remarks.append("its snapshot is not valid UTF-8, so some characters are replaced")
    author = lenient.fields(work.get("user"))
    tags = (lenient.fields(tag).get("name", tag) for tag in lenient.items(work.get("tags")))
    return WorkSummary(
        id=work_id,
        type=work_type,
        title=lenient.text(work.get("title")),
        author=lenient.text(author.get("name")),
        author_id=lenient.natural(author.get("id")) or 0,
        tags=tuple(filter(None, map(lenient.text, tags))),
        created=_moment(lenient.text(work.get("create_date"))),
        bookmarks=lenient.natural(work.get("total_bookmarks")) or 0,
        views=lenient.natural(work.get("total_view")) or 0,
    )


def _work_id(text: str, remarks: list[str]) -> int:
    number = re.search(r"[0-9]+", text)
    work_id = number and lenient.natural(number[0])
    if not (number and work_id):
        raise LeftOut("it has no work id")
    if number[0] != text:
        remarks.append("its id is not a plain number, so the first number in it is blocked")
    return work_id


def _work_types(text: str, remarks: list[str]) -> tuple[WorkType, ...]:
    if known := _TYPES.get(text.lower()):
        return (known,)
    remarks.append("its type is unknown, so the illustration and the novel of that id are blocked")
    return ("illustration", "novel")


def _moment(text: str) -> datetime | None:
    """Parse milliseconds since 1970, or ISO 8601. SQLite's times have no zone, and are UTC."""
    with suppress(ValueError, OverflowError, OSError):
        if text.isdigit():
            moment = datetime.fromtimestamp(int(text) / 1000, UTC)
        else:
            moment = datetime.fromisoformat(text)
        if 2007 <= moment.year < 3000:  # Pixiv opened in 2007
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def _day(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text[:10])
    return None
