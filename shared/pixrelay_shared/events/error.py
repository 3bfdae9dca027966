"""Events on `error.<digest>`: one system error, and its resolution."""

from typing import ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event

ErrorType = Literal[
    "CONFIG_ERROR",
    "PIXIV_RATE_LIMITED",
    "PIXIV_CDN_FORBIDDEN",
    "PIXIV_AUTH_FAILED",
    "PIXIV_NOT_FOUND",
    "NETWORK_TIMEOUT",
    "DOWNLOAD_CORRUPTED",
    "IMAGE_PROCESS_FAILED",
    "TELEGRAM_UPLOAD_FAILED",
    "INTERNAL_ERROR",
]
ErrorStage = Literal["config", "pixiv_download", "image_process", "run", "delivery"]


class Origin(Struct, frozen=True, kw_only=True):
    """Where something happened. System errors and log lines share these names."""

    service: str
    component: str
    bot_id: str | None = None
    schedule_id: str | None = None
    slot_id: str
    target_id: str | None = None


class Diagnosis(Struct, frozen=True, kw_only=True):
    """The class of an error, with its message and its remedy."""

    error_type: ErrorType
    stage: ErrorStage
    retryable: bool
    message: str
    remedy: str = ""
    http_status: int | None = None


class ErrorRecorded(Event, frozen=True, kw_only=True):
    """A system error occurred. Its public id is this event's sequence."""

    stored_as: ClassVar[str] = "pixrelay.ErrorRecorded.v1"
    origin: Origin
    diagnosis: Diagnosis
    pixiv_id: int | None = None


class ErrorResolved(Event, frozen=True, kw_only=True):
    """An operator has dealt with a system error, or with the dead letter that it tells of."""

    stored_as: ClassVar[str] = "pixrelay.ErrorResolved.v1"
    error_id: int
