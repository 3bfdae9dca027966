"""Says how far the memory of a list is trusted. No I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.memory import KEPT_FOR, KnownList
from pixrelay_shared.config import TOKYO

_HOUR = timedelta(hours=1)
_TAGS_SETTLE_IN = timedelta(days=3)


class Trust:
    """The usual rule: read the first page, and any other that holds a work which could be picked.

    It serves bookmarks, most of whose placeholders are works that are long gone.
    """

    may_skip_first_page = False

    def is_usable(self, known: KnownList, now: datetime) -> bool:
        return now - KEPT_FOR < known.read_at <= known.head_read_at <= now

    def skips_first_page(self, known: KnownList) -> bool:
        return False

    def doubts_page_of(self, work: Work, seen_at: datetime, now: datetime) -> bool:
        """Whether its page is read again although the work itself cannot be picked."""
        return False

    def rereads_for(self, work: Work, seen_at: datetime, now: datetime) -> bool:
        """Whether its page is read again if the work could be picked."""
        return True


class SearchTrust(Trust):
    """Also doubts a placeholder, and young works, among which late-tagged ones may appear."""

    def doubts_page_of(self, work: Work, seen_at: datetime, now: datetime) -> bool:
        return not (work.visible and work.created) or seen_at - work.created < _TAGS_SETTLE_IN


@dataclass(frozen=True, kw_only=True)
class DayTrust(Trust):
    """A topic's list of one day, which is trusted until its works are twice as old.

    Most of its works could be picked but only the best will be, so those are fetched one by one.
    """

    day: date
    is_own_tag: bool
    is_newest_day: bool
    is_relevant: Callable[[Work], bool]
    prefers_pages: bool
    """The day has so few pages that reading them costs no more than fetching its best works."""

    may_skip_first_page = True

    def is_usable(self, known: KnownList, now: datetime) -> bool:
        may_lack_late_tags = self.is_own_tag and self._has_aged(known.read_at, now)
        return super().is_usable(known, now) and not may_lack_late_tags

    def skips_first_page(self, known: KnownList) -> bool:
        is_complete = known.head_read_at >= self._end + _HOUR / 2  # Pixiv is slow to list a work
        return is_complete and not (self.is_own_tag and self.is_newest_day)

    def doubts_page_of(self, work: Work, seen_at: datetime, now: datetime) -> bool:
        return not work.visible and self._has_aged(seen_at, now)

    def rereads_for(self, work: Work, seen_at: datetime, now: datetime) -> bool:
        return (self.prefers_pages or self._has_aged(seen_at, now)) and self.is_relevant(work)

    @property
    def _end(self) -> datetime:
        return datetime.combine(self.day + timedelta(days=1), time(), TOKYO)

    def _has_aged(self, since: datetime, now: datetime) -> bool:
        """Tell whether the day had not ended then, or its works are twice as old by now."""
        noon = self._end - 12 * _HOUR
        return since < self._end or now - noon > 2 * (since - noon)


BOOKMARKS, SEARCH = Trust(), SearchTrust()
