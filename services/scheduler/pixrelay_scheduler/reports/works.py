"""Lists and finds the works that were sent."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct, convert

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_scheduler.slots.variables import link
from pixrelay_shared.config import Config
from pixrelay_shared.config.addresses import KIND_NAMES, parse_address
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events import words
from pixrelay_shared.events.outcome import Verdict
from pixrelay_shared.events.values import WorkType

VerdictOrPending = Literal["pending", Verdict]
WorkStatus = Literal[
    "waiting", "confirmed", "duplicate", "dead", "discarded", "unconfirmed", "imported"
]

LONGEST_SEARCH = 2000
_CONDITIONS = (
    *("since", "until", "target", "route", "verdict", "slot_ids", "before", "limit"),
    *("artist_id", "artist_name", "work_type", "ids", "sought_artist", "any_id", "patterns"),
)
_ID = re.compile(r"[0-9]{1,18}")


class SentWork(Struct, frozen=True, kw_only=True):
    """One work on one route. Of one that PixivFlow sent, the log knows only the id and route."""

    id: int
    """The id of its delivery, and the cursor of a list."""
    work_type: WorkType
    work_id: int
    title: str | None
    author: str | None
    author_id: int | None
    r18: bool | None
    route: str | None
    slot_id: str | None
    target_id: str | None
    sent_at: datetime | None
    status: WorkStatus
    """Of its delivery. An `unconfirmed` one was discarded, but may have arrived."""
    review_id: str | None
    verdict: VerdictOrPending | None
    """None unless it was delivered on a route that follows reviews."""
    verdict_at: datetime | None
    has_thumbnail: bool

    @property
    def url(self) -> str:
        return link(self.work_type, self.work_id)

    @property
    def progress(self) -> words.Label:
        return words.progress(self.status, self.verdict)


class WorkFilter(Struct, frozen=True, kw_only=True):
    """Which works to list. None matches all, and the period includes its start but not its end."""

    since: datetime | None = None
    until: datetime | None = None
    target: str | None = None
    route: str | None = None
    artist: str | None = None
    """An id, an address or a part of a name."""
    verdict: VerdictOrPending | None = None
    search: str | None = None
    """The id or address of a work or an artist, or words of a title and an artist's name."""


class WorkPage(Struct, frozen=True):
    """Some works, newest first. `next` is the `before` of the following page, if there is one."""

    works: list[SentWork]
    next: int | None


async def list_works(
    query: Query,
    config: Config,
    wanted: WorkFilter,
    *,
    before: int | None = None,
    limit: int | None,
) -> WorkPage:
    """List what was sent or is on its way, with ids below `before`. A discarded work is neither."""
    conditions = {name: getattr(wanted, name) for name in ("since", "until", "verdict")}
    conditions |= {"target": _storable(wanted.target), "route": _storable(wanted.route)}
    conditions |= _by_artist(wanted.artist) | _by_search(wanted.search)
    works = await _select(query, config, before=before, limit=limit and limit + 1, **conditions)
    has_more = limit is not None and len(works) > limit
    return WorkPage(works[:limit], works[-2].id if has_more else None)


async def works_of_slots(query: Query, config: Config, slot_ids: list[str]) -> list[SentWork]:
    """List every work of these slots, also the discarded ones."""
    return await _select(query, config, slot_ids=slot_ids, with_discarded=True)


async def sends_of(
    query: Query, config: Config, work_type: WorkType | None, *ids: int
) -> list[SentWork]:
    """List every delivery of these works, also the discarded ones."""
    return await _select(query, config, work_type=work_type, ids=list(ids), with_discarded=True)


async def read_thumbnail(query: Query, work_type: WorkType, work_id: int) -> bytes | None:
    """Return a work's JPEG, unless it never had one or newer ones have taken its room."""
    rows = await query("thumbnail", work_type=work_type, work_id=work_id)
    return rows[0]["jpeg"] if rows else None


def named_work(text: str) -> tuple[WorkType | None, int] | None:
    """Return the type and id that `text` names. Only an address tells the type."""
    if _ID.fullmatch(id := normalize(text)):
        return None, int(id)
    match parse_address(text):
        case ("illustration" | "novel" as work_type, work_id):
            return work_type, work_id
    return None


def parse_work(text: str) -> tuple[WorkType | None, int]:
    """Return what `named_work` does, or raise an error that says what `text` is instead."""
    if work := named_work(text):
        return work
    address = parse_address(text)
    found = f": it is the address of {KIND_NAMES[address.kind]}" if address else ""
    raise UsageError(
        f"{text[:200]!r} names no work{found}",
        remedy="Give its id, or a URL such as https://www.pixiv.net/artworks/123.",
    )


async def _select(query: Query, config: Config, **conditions: object) -> list[SentWork]:
    given = dict.fromkeys(_CONDITIONS) | {"with_discarded": False} | conditions
    rows = await query("works", followed=list(config.delivery.followed), **given)
    return convert(rows, list[SentWork])


def _by_artist(text: str | None) -> dict[str, object]:
    if not (name := _key(text)):
        return {}
    if address := parse_address(name):
        if address.kind != "user":
            raise UsageError(
                f"that is the address of {KIND_NAMES[address.kind]}, not of an artist",
                remedy="Give a name, an id, or a URL such as https://www.pixiv.net/users/123.",
            )
        return {"artist_id": address.id}
    return {"artist_id": int(name)} if _ID.fullmatch(name) else {"artist_name": name}


def _by_search(text: str | None) -> dict[str, object]:
    if not (key := _key(text)):
        return {}
    match parse_address(key):
        case None:
            patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in key.split()]
            return {"patterns": patterns, "any_id": int(key) if _ID.fullmatch(key) else None}
        case ("user", id):
            return {"sought_artist": id}
    work_type, work_id = parse_work(key)
    return {"work_type": work_type, "ids": [work_id]}


def _key(text: str | None) -> str:
    if text and len(text) > LONGEST_SEARCH:
        raise UsageError(
            f"the text to look for has over {LONGEST_SEARCH} characters",
            remedy="Give an id, an address, or a few words of a title or a name.",
        )
    return normalize(_storable(text) or "")


def _storable(text: str | None) -> str | None:
    """Spell a text as the tables would, which can hold neither a NUL nor a lone surrogate."""
    return (text and re.sub("[\0\ud800-\udfff]", "\ufffd", text)) or None
