"""Events on `feed.<target>.<mode>.<type>`: how far a target has followed new works."""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event

# Stands for the account's own feed where an artist's id is expected.
FOLLOWING = 0


class ListPosition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far one of Pixiv's lists has been read: an artist's works, or the account's feed."""

    list_id: int
    since: datetime
    """No work from before this is sent."""
    read_through: datetime
    """Every work up to this moment has been dealt with, or waits."""
    start_date: str | None = None
    """The target's `startDate` when `since` was worked out."""
    seen: tuple[int, ...] = ()
    """The latest entries that were dealt with, newest first."""
    is_refused: bool = False
    left_at: datetime | None = None
    """When it was first missing from the target's config."""


class WaitingWork(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A new work that has been neither sent nor ruled out."""

    id: int
    list_id: int
    author_id: int = 0
    created: datetime
    """A guess from its place in the list, if Pixiv gave no date."""
    misses: int = 0
    """How often it was hidden or could not be fetched, outages aside."""
    missed_at: datetime | None = None
    is_hidden: bool = False


class FeedAdvanced(Event, frozen=True, kw_only=True):
    """A target began to follow new works, or found or dealt with some. It holds all state."""

    stored_as: ClassVar[str] = "pixrelay.FeedAdvanced.v1"
    target_id: str
    ran_at: datetime
    """When it last ran, or else began. An artist who is added is followed from then."""
    positions: tuple[ListPosition, ...] = ()
    waiting: tuple[WaitingWork, ...] = ()
    """Oldest first."""
