"""Classes a failure by its type, its status or its reason code. No message is ever read."""

from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.error import Diagnosis, ErrorStage, ErrorType
from pixrelay_shared.events.values import Failure, Reason

_LONGEST_MESSAGE = 5000

# The first match wins.
_BY_TYPE: tuple[tuple[type[Exception], ErrorType, ErrorStage], ...] = (
    (UsageError, "CONFIG_ERROR", "config"),
    (errors.RateLimited, "PIXIV_RATE_LIMITED", "pixiv_download"),
    (errors.AuthFailed, "PIXIV_AUTH_FAILED", "pixiv_download"),
    (errors.Forbidden, "PIXIV_AUTH_FAILED", "pixiv_download"),
    (errors.NotFound, "PIXIV_NOT_FOUND", "pixiv_download"),
    (errors.Unreachable, "NETWORK_TIMEOUT", "pixiv_download"),
    (errors.Transient, "NETWORK_TIMEOUT", "pixiv_download"),
    (errors.Corrupted, "DOWNLOAD_CORRUPTED", "pixiv_download"),
    (errors.BadReply, "DOWNLOAD_CORRUPTED", "pixiv_download"),
    (errors.TooLarge, "IMAGE_PROCESS_FAILED", "pixiv_download"),
    (ImageProcessingFailed, "IMAGE_PROCESS_FAILED", "image_process"),
)
_BY_REASON: dict[Reason, ErrorType] = {
    "configuration_error": "CONFIG_ERROR",
    "execution_timeout": "NETWORK_TIMEOUT",
    "queued_too_long": "NETWORK_TIMEOUT",
}
_FINAL: frozenset[ErrorType] = frozenset(
    {"CONFIG_ERROR", "PIXIV_CDN_FORBIDDEN", "PIXIV_NOT_FOUND", "TELEGRAM_UPLOAD_FAILED"}
)


def of_exception(error: Exception) -> Diagnosis:
    status = error.status if isinstance(error, errors.PixivError) else None
    return _diagnosis(*_class_of(error), *_words_for(error), status)


def of_failure(failure: Failure, stage: ErrorStage, status: int | None = None) -> Diagnosis:
    """For a failure that an event reports. `status` is the receiver's, so it classes nothing."""
    usual: ErrorType = "TELEGRAM_UPLOAD_FAILED" if stage == "delivery" else "INTERNAL_ERROR"
    error_type = _BY_REASON.get(failure.reason, usual)
    return _diagnosis(error_type, stage, failure.detail or failure.reason, failure.remedy, status)


def _class_of(error: Exception) -> tuple[ErrorType, ErrorStage]:
    if isinstance(error, errors.Forbidden) and error.cdn:
        return "PIXIV_CDN_FORBIDDEN", "pixiv_download"
    for kind, error_type, stage in _BY_TYPE:
        if isinstance(error, kind):
            return error_type, stage
    return "INTERNAL_ERROR", "run"


def _words_for(error: Exception) -> tuple[str, str]:
    match error:
        case PixrelayError():
            return error.problem, error.remedy
        case ImageProcessingFailed():
            return error.skip.why, ""
        case _:  # the text of an unforeseen exception may quote anything, a token included
            return f"unexpected {type(error).__name__}", "The scheduler's log has the traceback."


def _diagnosis(
    error_type: ErrorType, stage: ErrorStage, message: str, remedy: str, status: int | None
) -> Diagnosis:
    return Diagnosis(
        error_type=error_type,
        stage=stage,
        retryable=_is_retryable(error_type, stage, status),
        message=message[:_LONGEST_MESSAGE],
        remedy=remedy,
        http_status=status,
    )


def _is_retryable(error_type: ErrorType, stage: ErrorStage, status: int | None) -> bool:
    match error_type:
        case "PIXIV_AUTH_FAILED":
            return status == 401
        case "IMAGE_PROCESS_FAILED":
            return stage == "image_process"
        case _:
            return error_type not in _FINAL
