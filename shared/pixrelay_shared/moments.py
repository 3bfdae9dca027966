"""Reads the bounds of a time filter, as people type them."""

from datetime import UTC, datetime, tzinfo

from pixrelay_shared.errors import UsageError


def parse_moment(text: str | None, *, name: str, zone: tzinfo | None) -> datetime | None:
    """A date is its midnight. A time with no offset is in `zone`, or local if that is None."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{name} is not an ISO 8601 date or time",
            remedy="Write it as 2026-03-01 or 2026-03-01T10:00:00Z.",
        ) from None
