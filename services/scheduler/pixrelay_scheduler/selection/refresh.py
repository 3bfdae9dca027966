"""Fetches a remembered work again where its age could alter the pick, and before it is sent."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import attempts, rules, scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_shared.eventlog.records import UnreadableEvent

_YOUNGEST_S = 3600


async def current(context: ScanContext, work: Work) -> Work:
    """Return the work as Pixiv has it now. Only a remembered one costs a request.

    One that cannot be had is forgotten. Its lists are then read again, and show whether it is gone.
    """
    if work.seen_at is None or (memory := context.memory) is None:
        return work
    if (latest := memory.work(work.id)) and latest.seen_at is None:
        return latest
    try:
        work = await context.pixiv.detail(work.type, work.id)
    except PixivError as error:
        if not error.is_outage:
            memory.forget(work.id)
        raise
    if work.visible:
        memory.note_works([work])
    else:
        memory.forget(work.id)
    return work


async def before_sending(context: ScanContext, work: Work) -> Work:
    """Like `current`, but also for a work that this slot itself may have read long ago."""
    if context.stale_before is None:
        return await current(context, work)
    context.pixiv.forget(work.type, work.id, before=context.stale_before)
    return await context.pixiv.detail(work.type, work.id)


async def refresh_best(
    context: ScanContext, ranked: Sequence[Work], tier: Callable[[Work], int]
) -> None:
    """Fetch the remembered works that would be picked, and one rival that may have overtaken them.

    With nothing to pick, the rivals are works that may have reached `minBookmarks`.
    """
    if context.target.random or context.config.learns(context.target):
        return  # their picks are not the most popular, and an attempt fetches what it needs

    def standing(work: Work) -> tuple[int, float]:
        return -tier(work), scoring.appeal(_at_best(context, work), context.target)

    spare, best = context.wanted + 1, list[Work]()
    for work in ranked:
        if len(best) == context.wanted or not spare:
            break
        if rules.screen(work, context.criteria) or not await could_be_picked(context, work):
            continue
        spare -= _is_still_old(context, work)
        if (now := await _or_none(context, work)) and not rules.screen(now, context.criteria):
            best.append(now)
    rivals = [work for work in ranked if _is_still_old(context, work)]
    for rival in sorted(rivals, key=standing, reverse=True):
        is_outranked = len(best) == context.wanted and standing(rival) <= min(map(standing, best))
        if is_outranked or not spare:
            return
        if await could_be_picked(context, rival):
            spare -= 1
            await _or_none(context, rival)


async def could_be_picked(context: ScanContext, work: Work) -> bool:
    """Tell whether nothing known rules a work out, given all the bookmarks it may have by now."""
    if rules.screen(_at_best(context, work), context.criteria):
        return False
    try:
        is_taken = await context.cell.is_duplicate(work.id)
    except UnreadableEvent:
        return False  # the scan meets it too, and says so
    return not (is_taken or await attempts.known_objection(context, work))


def _at_best(context: ScanContext, work: Work) -> Work:
    """Suppose that bookmarks went on at their average rate, although they mostly slow down."""
    if not (work.seen_at and work.created):
        return work
    age = max((work.seen_at - work.created).total_seconds(), _YOUNGEST_S)
    growth = max((context.now - work.seen_at).total_seconds(), 0) / age
    return replace(work, bookmarks=work.bookmarks + int((work.bookmarks + 1) * growth))


def _is_still_old(context: ScanContext, work: Work) -> bool:
    latest = context.memory and context.memory.work(work.id)
    return bool(latest and latest.seen_at)


async def _or_none(context: ScanContext, work: Work) -> Work | None:
    try:
        return await current(context, work)
    except PixivError as error:
        if error.is_outage:
            raise
        return None
