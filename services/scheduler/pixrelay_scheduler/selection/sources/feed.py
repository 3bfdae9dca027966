"""Lists the candidates of a target in `artists` or `following` mode: its new works."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import BadReply, PixivError, Refused
from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_scheduler.selection import feeds, rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config import TOKYO
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import append_once, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.feed import FOLLOWING, FeedAdvanced, ListPosition, WaitingWork
from pixrelay_shared.events.scan import Candidate
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.text import count

_TOO_OLD = Skip("filtered", "it is from before the target began", "dates", free=True)


async def begin_feeds(runtime: Runtime) -> None:
    """Note when each scheduled feed began, so that its first slot has the works since then."""
    config, now = runtime.config, runtime.clock.now()
    scheduled = (config.targets_of(each) for each in config.schedules if each.enabled)
    for id, target in {id: t for each in scheduled for id, t in each.items() if t.is_feed}.items():
        subject = subjects.feed(id, target.mode, target.type)
        await append_once(runtime.log, subject, FeedAdvanced(target_id=id, ran_at=now), Cause(id))


class Feed:
    """One scan of a feed: it reads Pixiv's lists, offers what waits, and records what is done."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        target, target_id = context.target, context.plan.target_id
        self._subject = subjects.feed(target_id, target.mode, target.type)
        self._feed = FeedAdvanced(target_id=target_id, ran_at=context.slot.at)
        self._listed: dict[int, Work] = {}
        self._malformed: dict[int, str] = {}
        self._faults: dict[int, PixivError] = {}
        self._unwanted: list[WaitingWork] = []
        self._has_read_all = False

    async def pool(self) -> Pool:
        context, log = self._context, self._context.runtime.log
        if await log.last(self._subject) is None:
            # Before Pixiv is asked, so that an outage cannot move the beginning.
            await append_once(log, self._subject, self._feed, context.cause)
        await update_last(log, self._subject, self._read, context.cause)
        due = list(filter(self._is_offered, self._feed.waiting))
        candidates: list[Candidate] = []
        return Pool(
            source=self._description(),
            pages=self._pages(due, candidates),
            window=len(due) + 1,
            tries=pool.tries_of_a_queue(context),
            candidates=candidates,
            may_be_quiet=self._has_read_all,
            fault=self._fault(),
            queued=[self._summary(each) for each in due],
            probes=list(self._listed.values()),
            settle=self._settle,
        )

    async def _read(self, last: Record | None) -> FeedAdvanced:
        """Read the lists as far back as the feed needs. A repeat finds the pages in the cache."""
        context = self._context
        # A slot's cached pages may be as old as the slot, so it vouches for nothing later.
        opened_at = context.slot.at
        feed = feeds.configured(self._state(last), context.target, opened_at)
        room, lists, self._faults = feeds.room(feed, context.limit), {}, {}
        for position in feed.positions if room else ():
            if position.left_at is None and (pages := await self._try_list(position)):
                lists[position.list_id] = pages
        before = len(feed.waiting)
        feed, self._unwanted = feeds.admit(
            feed,
            lists,
            read_at=opened_at,
            least_age=feeds.least_age(context.target),
            room=room,
            is_wanted=lambda id: not self._ruling(id),
        )
        self._has_read_all = len(feed.waiting) - before < room
        refused = {id for id, error in self._faults.items() if isinstance(error, Refused)}
        positions = (
            replace(each, is_refused=each.list_id in refused) if room else each
            for each in feed.positions
        )
        self._feed = replace(feed, positions=tuple(positions))
        return self._feed

    async def _try_list(self, position: ListPosition) -> list[Listing]:
        """Read one list. A fault of that list alone leaves its position, and spares the others."""
        try:
            return await self._list(position)
        except PixivError as error:
            if error.is_outage:
                raise
            if position.list_id != FOLLOWING:
                error.problem = f"cannot list the works of user {position.list_id}: {error.problem}"
                if isinstance(error, Refused):
                    error.remedy = "If the account is gone, remove it from userIds."
            if not (position.is_refused and isinstance(error, Refused)):
                await self._context.errors.record(error, position.list_id or None)
            self._faults[position.list_id] = error
            return []

    async def _list(self, position: ListPosition) -> list[Listing]:
        context, target, pixiv = self._context, self._context.target, self._context.pixiv
        if position.list_id == FOLLOWING:
            listings = pixiv.followed_works(target.type)
        else:
            listings = pixiv.user_works(target.type, position.list_id, manga=target.include_manga)
        pages = []
        async for page in pool.paced(context, listings):
            if page.malformed and not page.works:
                raise BadReply("none of the works that Pixiv listed can be read")
            pages.append(page)
            self._listed |= {work.id: work for work in page.works}
            self._malformed |= {id: why for id, why in page.malformed if id}
            if page.next_url is None or feeds.is_far_enough(position, page):
                return pages
        await context.errors.record(_out_of_reach(position))
        return pages

    def _ruling(self, work_id: int) -> Skip | None:
        """Return the skip of a listed work that the target will never want."""
        work = self._listed.get(work_id)
        skip = work and work.visible and rules.screen(work, self._context.criteria)
        return skip if skip and _is_for_good(skip.rule) else None

    def _fault(self) -> PixivError | None:
        """Return what makes this no quiet day. A user who is gone does not, unless all are."""
        faults = list(self._faults.values())
        if len(faults) < len(feeds.list_ids(self._context.target)):
            faults = [each for each in faults if not isinstance(each, Refused)]
        return next(iter(faults), None)

    def _is_offered(self, waiting: WaitingWork) -> bool:
        context, work = self._context, self._listed.get(waiting.id)
        is_of_this_slot = waiting.missed_at is not None and waiting.missed_at >= context.slot.at
        has_appeared = waiting.is_hidden and work is not None and work.visible
        is_due = feeds.is_due(waiting, context.now) or is_of_this_slot or has_appeared
        return is_due and self._position(waiting).left_at is None

    async def _pages(
        self, due: Sequence[WaitingWork], judged: Sequence[Candidate]
    ) -> AsyncIterator[Page]:
        rulings = ((self._summary(each), self._ruling(each.id)) for each in self._unwanted)
        yield Page(skipped=tuple((work, skip) for work, skip in rulings if skip))
        for waiting in due:
            known = self._summary(waiting)
            resting = {each.work.author_id for each in judged if each.rule == rules.COOLDOWN_RULE}
            if waiting.id in self._listed:
                page = Page((self._listed[waiting.id],))
            elif why := self._malformed.get(waiting.id):
                page = Page(skipped=((known, Skip("invalid_metadata", why, free=True)),))
            elif waiting.author_id in resting:
                continue  # not worth a request
            else:
                page = await anext(pool.detailed(self._context, [known]))
            since = self._position(waiting).since
            if any(work.created and work.created < since for work in page.works):
                page = Page(skipped=((page.works[0].summary, _TOO_OLD),))  # it was a placeholder
            yield page

    async def _settle(self, judged: Sequence[Candidate], is_outage: bool) -> None:
        context, slots = self._context, Slots(self._context.runtime.log)
        done, hidden, unavailable = set(), set(), set()
        for each in judged:
            id = each.work.id
            match each.fate:
                case "picked" if context.slot.kind != "refetch":  # a refetch can be withdrawn
                    done.add(id)
                case "duplicate" if await slots.is_sent(context.plan, id):
                    done.add(id)
                case "filtered" | "unsupported_media" if _is_for_good(each.rule):
                    done.add(id)
                case "access_denied":
                    hidden.add(id)
                # Pixiv may answer 404 by a fault of its own, and a work is new only once.
                case "unavailable" | "invalid_metadata" | "deleted" if not is_outage:
                    unavailable.add(id)

        async def change(last: Record | None) -> FeedAdvanced | None:
            feed = self._state(last)
            settled = feeds.settle(
                feed, done=done, hidden=hidden, unavailable=unavailable, now=context.now
            )
            return None if settled == feed else settled

        await update_last(context.runtime.log, self._subject, change, context.cause)

    def _state(self, last: Record | None) -> FeedAdvanced:
        event = last and last.readable()
        return event if isinstance(event, FeedAdvanced) else self._feed

    def _position(self, waiting: WaitingWork) -> ListPosition:
        return next(each for each in self._feed.positions if each.list_id == waiting.list_id)

    def _summary(self, waiting: WaitingWork) -> WorkSummary:
        if work := self._listed.get(waiting.id):
            return work.summary
        type = self._context.target.type
        return WorkSummary(id=waiting.id, type=type, author_id=waiting.author_id)

    def _description(self) -> str:
        positions = [each for each in self._feed.positions if each.left_at is None]
        is_following = self._context.target.mode == "following"
        who = "those followed" if is_following else count(len(positions), "artist")
        since = _in_words(min(each.since for each in positions))
        text = f"new works of {who} (followed since {since}), oldest first"
        if feeds.least_age(self._context.target):
            text += ", once they have had a day to gather bookmarks"
        missing = ", ".join(str(id) for id in self._faults if id != FOLLOWING)
        return f"{text}; Pixiv did not list those of {missing}" if missing else text


def _is_for_good(rule: str) -> bool:
    return rule not in (rules.COOLDOWN_RULE, rules.JOB_RULE)


def _in_words(moment: datetime) -> str:
    return f"{moment.astimezone(TOKYO):%Y-%m-%d %H:%M} JST"


def _out_of_reach(position: ListPosition) -> UsageError:
    whose = f"user {position.list_id}" if position.list_id else "those followed"
    return UsageError(
        f"Pixiv lists only the newest 5,000 works of {whose}, and they do not reach back to "
        f"{_in_words(max(position.read_through, position.since))}, so older ones are not sent",
        remedy="Raise the target's limit, run it more often, or set a later startDate.",
    )
