"""Events about the log itself, on `seal.daily` and `restore.<time>`."""

from datetime import date, datetime
from typing import ClassVar

from pixrelay_shared.events.base import Event


class LogSealed(Event, frozen=True, kw_only=True):
    """The day's seal of the log. Kept elsewhere, it proves later that no event was changed."""

    stored_as: ClassVar[str] = "pixrelay.LogSealed.v1"
    day: date
    """In UTC."""
    through: int
    """The sequence of the last sealed event."""
    digest: str
    seal: str
    """Both as one line, for `pixrelay audit verify --seal`."""
    breaks_chain: bool = False
    """The log was restored, and the seal before this one no longer holds."""


class LogRestored(Event, frozen=True, kw_only=True):
    """An operator restored the log. The next scheduler to start appends this in their name."""

    stored_as: ClassVar[str] = "pixrelay.LogRestored.v1"
    at: datetime
    backup_of: datetime | None
    """When the backup was written, unless PostgreSQL alone was used."""
    events: int
    """The length of the log afterwards."""
    appended: int
    given_up: int
