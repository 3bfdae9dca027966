"""Finds what TelePost would refuse, since a refusal counts against its hourly limit."""

import unicodedata
from collections.abc import Iterator
from itertools import chain
from uuid import UUID

from pixrelay_delivery.senders.multipart.form import KEY_FIELD, Form
from pixrelay_shared.config.telepost_limits import (
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_KEY_LENGTH,
    MAX_REQUEST_BYTES,
)
from pixrelay_shared.events.values import Failure

_MIB = 1024 * 1024
_REFETCH_ADVICE = "Set it to exactly {{refetchRequestId}}"


def objection(form: Form, *, telepost: bool) -> Failure | None:
    """Return the first reason not to send the form. TelePost's limits apply only to it."""
    if "{{" in form.field("refetch_request_id"):
        return _bad_field("refetch_request_id", "holds an unknown placeholder", _REFETCH_ADVICE)
    if form.dropped and not form.files:
        return Failure(
            "delivery_failed",
            "each of its files is over the route's maxUploadBytes",
            "Raise the limit and retry, or discard the delivery.",
        )
    return next(chain(_file_faults(form), _field_faults(form)), None) if telepost else None


def _file_faults(form: Form) -> Iterator[Failure]:
    count, uploads = len(form.files), (*form.files, *form.previews)
    if not 1 <= count <= MAX_FILES:
        yield _bad_files(f"it has {count} files to send, and TelePost takes 1 to {MAX_FILES}")
    if len(form.previews) not in (0, count):
        yield _bad_files(f"it has {len(form.previews)} previews for {count} files")
    for file in uploads:
        if file.size == 0:
            yield _bad_files(f"{file.name!r} is empty")
        if file.size > MAX_FILE_BYTES:
            yield _bad_files(f"{file.name!r} is over TelePost's {MAX_FILE_BYTES // _MIB} MiB")
    if sum(file.size for file in uploads) > MAX_REQUEST_BYTES:
        yield _bad_files(f"its files are over TelePost's {MAX_REQUEST_BYTES // _MIB} MiB in all")


def _field_faults(form: Form) -> Iterator[Failure]:
    if not any(
        char == "_" or unicodedata.category(char)[0] in "LMN" for char in form.field("tags")
    ):
        advice = 'Give it a fixed tag, as in ["Pixiv", "{{workTags}}"]'
        yield _bad_field("tags", "has no letter or digit, and TelePost requires a tag", advice)
    if (link := form.field("link")) and not link.startswith(("http://", "https://")):
        yield _bad_field("link", "does not start with http:// or https://", "Set it to {{link}}")
    if (refetch := form.field("refetch_request_id")) and not _is_uuid(refetch):
        yield _bad_field("refetch_request_id", "is not a lower-case UUID", _REFETCH_ADVICE)
    if len(form.field(KEY_FIELD)) > MAX_KEY_LENGTH:
        yield Failure(
            "configuration_error",
            f"its idempotency key is over {MAX_KEY_LENGTH} characters, and TelePost would cut it",
            "Shorten the key's template or the ids in it, and discard this delivery.",
        )


def _is_uuid(text: str) -> bool:
    try:
        return str(UUID(text)) == text
    except ValueError:
        return False


def _bad_files(detail: str) -> Failure:
    return Failure("delivery_failed", detail, "Discard the delivery: its files cannot change.")


def _bad_field(name: str, fault: str, advice: str) -> Failure:
    return Failure(
        "configuration_error",
        f"the field {name} {fault}",
        f"{advice}, then retry the delivery. If the target sets the field, discard it instead.",
    )
