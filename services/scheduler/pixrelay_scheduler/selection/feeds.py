"""Decides which works are new for a target in `artists` or `following` mode.

A new work is recorded as waiting before anything is done with it, and stops waiting only once it
is sent or ruled out. Whether it was sent is for the work's owner to say, so seeing one twice is
harmless.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_shared.config import TOKYO, Target, resolve_date
from pixrelay_shared.events.feed import FOLLOWING, FeedAdvanced, ListPosition, WaitingWork

# A work may be listed some time after its date, and Pixiv's clock is not ours.
_OVERLAP = timedelta(days=1)
_MOST_SEEN = 60  # two pages, so that some page ends on one of them
_MOST_WAITING = 300  # every event holds them all; later works wait in Pixiv's list
_RETRY_DELAYS = (timedelta(minutes=15), timedelta(days=1), timedelta(days=6))
_REMEMBERED = timedelta(days=30)
_TIME_FOR_BOOKMARKS = timedelta(days=1)


def list_ids(target: Target) -> list[int]:
    return list(dict.fromkeys(target.user_ids)) if target.mode == "artists" else [FOLLOWING]


def configured(feed: FeedAdvanced, target: Target, now: datetime) -> FeedAdvanced:
    """Give each list of the target a position, and apply a changed `startDate`.

    A list that has left the config is kept for 30 days, since a rollout runs two configs.
    """
    known = {each.list_id: each for each in feed.positions}
    positions = []
    for id in list_ids(target):
        fresh = ListPosition(list_id=id, since=feed.ran_at, read_through=feed.ran_at)
        position = replace(known.pop(id, fresh), left_at=None)
        if target.start_date and target.start_date != position.start_date:
            position = _starting(position, target.start_date, feed.ran_at)
        positions.append(position)
    for position in known.values():
        if now - (left_at := position.left_at or now) < _REMEMBERED:
            positions.append(replace(position, left_at=left_at))
    since = {each.list_id: each.since for each in positions}
    waiting = (w for w in feed.waiting if w.list_id in since and w.created >= since[w.list_id])
    ran_at = max(feed.ran_at, now)
    return replace(feed, ran_at=ran_at, positions=tuple(positions), waiting=tuple(waiting))


def _starting(position: ListPosition, start_date: str, now: datetime) -> ListPosition:
    day = max(resolve_date(start_date, now), datetime.fromtimestamp(0, TOKYO).date())
    since = datetime.combine(day, time(), TOKYO)
    if since < position.since:
        position = replace(position, read_through=since, seen=())
    elif not start_date[0].isdigit():  # only a date of the calendar gives works up
        since = position.since
    return replace(position, since=since, start_date=start_date)


def least_age(target: Target) -> timedelta:
    """Say how old a work must be. It is judged only once, and none is born with bookmarks."""
    return _TIME_FOR_BOOKMARKS if target.min_bookmarks else timedelta()


def room(feed: FeedAdvanced, limit: int) -> int:
    """Say how many more works may wait. It is 0 while many do, which saves reading the lists."""
    most = max(_MOST_WAITING, 2 * limit)
    active = {each.list_id for each in feed.positions if each.left_at is None}
    queued = sum(each.list_id in active and not each.misses for each in feed.waiting)
    return most - queued if queued < most // 2 else 0


def is_far_enough(position: ListPosition, page: Listing) -> bool:
    """Tell whether the page reaches back to what earlier slots have read."""
    if page.works and page.works[-1].id in position.seen:
        return True
    if dated := [work for work in page.works if work.created]:
        return _is_old(dated[-1], position)
    # An artist whose every work is hidden would otherwise be read to the end at first sight.
    is_first = position.read_through == position.since and not position.start_date
    return is_first and position.list_id != FOLLOWING


def admit(
    feed: FeedAdvanced,
    lists: Mapping[int, Sequence[Listing]],
    *,
    read_at: datetime,
    least_age: timedelta,
    room: int,
    is_wanted: Callable[[int], bool],
) -> tuple[FeedAdvanced, list[WaitingWork]]:
    """Let the oldest new works wait, as many as there is room for, and advance past them.

    Also return the new works that are not wanted, which take no room.
    """
    positions = {each.list_id: each for each in feed.positions}
    recent = {id: list(_recent(positions[id], pages)) for id, pages in lists.items()}
    known = {each.id for each in feed.waiting}.union(*(positions[id].seen for id in lists))
    new = {each.id: each for entries in recent.values() for each in entries if each.id not in known}
    admitted: list[WaitingWork] = []
    unwanted: list[WaitingWork] = []
    through = read_at - least_age
    for each in sorted(new.values(), key=_age):
        if len(admitted) == room or (least_age and each.created > through):
            through = min(through, each.created)
            break
        (admitted if is_wanted(each.id) else unwanted).append(new.pop(each.id))
    for id, entries in recent.items():
        # Pixiv answers for a suspended user with an empty list, so that proves nothing.
        if not all(page.is_empty for page in lists[id]):
            dealt_with = [each.id for each in entries if each.id not in new]
            positions[id] = _advanced(positions[id], dealt_with, through)
    waiting = tuple(sorted((*feed.waiting, *admitted), key=_age))
    return replace(feed, positions=tuple(positions.values()), waiting=waiting), unwanted


def _advanced(position: ListPosition, dealt_with: list[int], through: datetime) -> ListPosition:
    seen = tuple(dict.fromkeys((*dealt_with, *position.seen))) if dealt_with else ()
    read_through = max(position.read_through, through)
    return replace(position, read_through=read_through, seen=seen[:_MOST_SEEN])


def _recent(position: ListPosition, pages: Sequence[Listing]) -> Iterator[WaitingWork]:
    """Yield the entries that may be new, newest first. Those with no date go by their place."""
    works = [work for page in pages for work in page.works]
    list_id, oldest = position.list_id, _horizon(position)
    undated: list[int] = []
    is_past = False
    for work in works:
        if work.created is None:
            undated += [] if is_past else [work.id]
            continue
        is_past = _is_old(work, position)
        created = max(work.created, oldest)
        yield from (WaitingWork(id=id, list_id=list_id, created=created) for id in undated)
        undated = []
        if not is_past:
            yield WaitingWork(
                id=work.id, list_id=list_id, author_id=work.author_id, created=created
            )
    # A malformed entry has lost its place too, but ids rise with time.
    newest_old = max((work.id for work in works if _is_old(work, position)), default=0)
    undated += [id for page in pages for id, _ in page.malformed if id and id > newest_old]
    yield from (WaitingWork(id=id, list_id=list_id, created=oldest) for id in undated)


def _horizon(position: ListPosition) -> datetime:
    return max(position.since, position.read_through - _OVERLAP)


def _is_old(work: Work, position: ListPosition) -> bool:
    return work.created is not None and work.created < _horizon(position)


def _age(work: WaitingWork) -> tuple[datetime, int]:
    return work.created, work.id


def is_due(work: WaitingWork, now: datetime) -> bool:
    return work.missed_at is None or now >= work.missed_at + _RETRY_DELAYS[work.misses - 1]


def settle(
    feed: FeedAdvanced,
    *,
    done: Collection[int],
    hidden: Collection[int],
    unavailable: Collection[int],
    now: datetime,
) -> FeedAdvanced:
    """Remove the works that are done with, and put off the others. The fourth miss is the last."""

    def left(works: Iterable[WaitingWork]) -> Iterator[WaitingWork]:
        for work in works:
            if work.id in hidden or work.id in unavailable:
                work = replace(work, is_hidden=work.id in hidden)
                if is_due(work, now):
                    work = replace(work, misses=work.misses + 1, missed_at=now)
            if work.id not in done and work.misses <= len(_RETRY_DELAYS):
                yield work

    return replace(feed, waiting=tuple(left(feed.waiting)))
