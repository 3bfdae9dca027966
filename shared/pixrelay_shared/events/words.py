"""What people read for each stored code, on the command line and on the pages alike.

JSON keeps the codes. A label is in lower case, and `Label.title` suits a badge or a table's cell.
"""

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

from pixrelay_shared.events.error import ErrorStage, ErrorType
from pixrelay_shared.events.slot import SlotKind, TriggerSource
from pixrelay_shared.events.values import Failure, Reason

# Each has a shape of its own on the pages, so that none is told by colour alone.
Mark = Literal["good", "partial", "empty", "bad", "open", "missed", "paused"]


class Label(NamedTuple):
    """The mark and the words for a stored code."""

    mark: Mark
    text: str

    @property
    def title(self) -> str:
        return self.text[:1].upper() + self.text[1:]

    def __str__(self) -> str:
        return self.text


SLOTS: dict[str | None, Label] = {
    None: Label("open", "open"),
    "pending": Label("open", "queued"),
    "running": Label("open", "running"),
    "success": Label("good", "success"),
    "nothing_new": Label("good", "nothing new"),
    "partial": Label("partial", "partial"),
    "partial_success": Label("partial", "partial"),
    "no_candidate": Label("empty", "no candidate"),
    "duplicate_only": Label("empty", "only duplicates"),
    "cancelled": Label("empty", "cancelled"),
    "failed": Label("bad", "failed"),
}
"""By business status, which an open slot lacks, or by status."""

CELLS = {
    "pending": Label("open", "selecting"),
    "selected": Label("open", "downloading"),
    "delivery_pending": Label("open", "delivering"),
    "submitted": Label("good", "submitted"),
    "nothing_new": Label("good", "nothing new"),
    "no_candidate": Label("empty", "no candidate"),
    "duplicate": Label("empty", "duplicate"),
    "failed": Label("bad", "failed"),
}

FATES = {
    "picked": Label("good", "picked"),
    "passed_over": Label("empty", "passed over"),
    "duplicate": Label("missed", "already taken"),
    "deleted": Label("missed", "deleted"),
    "access_denied": Label("missed", "hidden"),
    "unsupported_media": Label("missed", "unusable"),
    "invalid_metadata": Label("missed", "unreadable"),
    "filtered": Label("missed", "filtered"),
    "unavailable": Label("missed", "unavailable"),
}

DELIVERIES = {
    "waiting": Label("open", "waiting"),
    "sending": Label("open", "sending"),
    "confirmed": Label("good", "delivered"),
    "duplicate": Label("empty", "already there"),
    "dead": Label("bad", "dead letter"),
    "discarded": Label("missed", "discarded"),
    "unconfirmed": Label("partial", "may have arrived"),
    "imported": Label("empty", "sent by PixivFlow"),
}
"""By status. Only a sent work has the last two."""

VERDICTS = {
    "pending": Label("open", "in review"),
    "published": Label("good", "published"),
    "rejected": Label("bad", "rejected"),
    "refetched": Label("partial", "refetched"),
    "expired": Label("empty", "expired"),
    "given_up": Label("missed", "verdict unknown"),
}

KINDS: dict[SlotKind, str] = {
    "scheduled": "scheduled",
    "oneoff": "one-off",
    "refetch": "refetch",
    "recovery": "recovery",
    "send": "sent by hand",
}

TRIGGERS: dict[TriggerSource, str] = {
    "cron": "the clock",
    "http": "an HTTP trigger",
    "catchup": "the catch-up after downtime",
    "manual": "a person",
    "backfill": "a backfill",
}
"""To follow "opened by"."""

MISSES = {
    "downtime": "no scheduler was running",
    "paused": "the schedule was paused",
    "stopped": "the schedule had stopped at a limit",
    "min_interval": "it came sooner than minInterval allows",
    "no_targets": "the schedule had no target",
    "other_cron": "the schedule ran by another cron",
}

REASONS: dict[Reason, str] = {
    "no_candidate": "no work was found",
    "duplicate_exhausted": "every work was already taken",
    "filter_exhausted": "no work passed the filters",
    "metadata_failed": "Pixiv's answer could not be read",
    "remote_http_error": "Pixiv answered with an error",
    "rate_limited": "Pixiv limited the rate of requests",
    "auth_failed": "Pixiv refused the login",
    "download_timeout": "a download took too long",
    "download_failed": "a download failed",
    "delivery_failed": "the delivery failed",
    "telegram_failed": "Telegram did not take the work",
    "telepost_rejected": "the receiver refused the work",
    "delivery_abandoned": "the delivery was given up",
    "network_error": "the network failed",
    "execution_timeout": "the slot ran out of time",
    "queued_too_long": "the slot waited too long for its turn",
    "stalled_no_heartbeat": "the slot made no progress",
    "internal_error": "pixrelay met an error of its own",
    "cancelled_by_consumer": "its caller cancelled it",
    "configuration_error": "the config cannot run",
    "budget_exhausted": "the daily budget of Pixiv requests is used up",
}

ERROR_TYPES: dict[ErrorType, str] = {
    "CONFIG_ERROR": "wrong config",
    "PIXIV_RATE_LIMITED": "Pixiv's rate limit",
    "PIXIV_CDN_FORBIDDEN": "Pixiv refused a file",
    "PIXIV_AUTH_FAILED": "Pixiv refused the login",
    "PIXIV_NOT_FOUND": "not found on Pixiv",
    "NETWORK_TIMEOUT": "network fault",
    "DOWNLOAD_CORRUPTED": "damaged download",
    "IMAGE_PROCESS_FAILED": "unusable picture",
    "TELEGRAM_UPLOAD_FAILED": "failed delivery",
    "INTERNAL_ERROR": "internal error",
}

ERROR_STAGES: dict[ErrorStage, str] = {
    "config": "config",
    "pixiv_download": "download",
    "image_process": "conversion",
    "run": "run",
    "delivery": "delivery",
}

STOPS = {
    "max_executions": "stopped by maxExecutions",
    "max_consecutive_failures": "stopped by maxConsecutiveFailures",
}

# TelePost's receipts. They tell how things stood at that moment, so none may read like a verdict.
_RECEIPTS = {"pending_review": "for review", "idempotent_replay": "accepted before"}
_SORTS = {"date_desc": "newest first", "date_asc": "oldest first", "popular_desc": "popular first"}
_COUNTED_FATE = re.compile(rf"(?<=[:,] )(\d+) ({'|'.join(FATES)})(?=,|$)")


def progress(status: str, verdict: str | None) -> Label:
    """Say how far a sent work has come: its verdict if it has one, else its delivery's status."""
    return VERDICTS[verdict] if verdict else DELIVERIES[status]


def cause(failure: Failure) -> str:
    """Say why something failed. A detail says it in full, unless it only counts an empty scan."""
    detail = _COUNTED_FATE.sub(lambda found: f"{found[1]} {FATES[found[2]]}", failure.detail)
    if detail.startswith("skipped: "):
        counts = f" ({detail.removeprefix('skipped: ')})"
        return REASONS[failure.reason] + counts * (failure.reason != "duplicate_exhausted")
    return detail or REASONS[failure.reason]


def answer(*parts: object) -> str:
    """Join the parts of a receiver's answer. Its error codes stay, since its manual lists them."""
    return " ".join(_RECEIPTS.get(str(part), str(part)) for part in parts if part)


def source(recorded: str) -> str:
    """Spell out the `sort` with which a search's recorded source ends."""
    start, _, sort = recorded.rpartition(", ")
    return f"{start}, {_SORTS[sort]}" if sort in _SORTS else recorded


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def tallied(counts: Mapping[str, int]) -> str:
    """Put counts by fate, or by the name of a filter, in words."""
    return ", ".join(
        f"{number} {FATES[code]}" if code in FATES else f"{number} removed by {code}"
        for code, number in counts.items()
    )


def moment(time: datetime, zone: tzinfo | None = None, layout: str = "%Y-%m-%d %H:%M") -> str:
    """Write a time with its offset, in `zone` or else in that of the process."""
    local = time.astimezone(zone)
    return f"{local:{layout}} {zone_name(local)}"


def zone_name(local: datetime) -> str:
    """Return `UTC+8` or `UTC`. An abbreviation such as CST would name several zones."""
    offset = f"{local:%z}"
    sign, hours, minutes = offset[0], int(offset[1:3]), offset[3:5]
    return f"UTC{sign}{hours}:{minutes}".removesuffix(":00").removesuffix("+0")
