"""Classifies a failure by its type, its status or its reason code. No message is ever read."""

from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.error import Diagnosis, ErrorStage, ErrorType
from pixrelay_shared.events.values import Failure, Reason

_LONGEST_MESSAGE = 5000

_OF_PIXIV: dict[type[Exception], ErrorType] = {
    errors.RateLimited: "PIXIV_RATE_LIMITED",
    errors.AuthFailed: "PIXIV_AUTH_FAILED",
    errors.Forbidden: "PIXIV_AUTH_FAILED",
    errors.NotFound: "PIXIV_NOT_FOUND",
    errors.Unreachable: "NETWORK_TIMEOUT",
    errors.Transient: "NETWORK_TIMEOUT",
    errors.Corrupted: "DOWNLOAD_CORRUPTED",
    errors.BadReply: "DOWNLOAD_CORRUPTED",
    errors.TooLarge: "IMAGE_PROCESS_FAILED",
}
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
    """Diagnose a failure that an event reports. `status`, the receiver's, is only recorded."""
    usual: ErrorType = "TELEGRAM_UPLOAD_FAILED" if stage == "delivery" else "INTERNAL_ERROR"
    error_type = _BY_REASON.get(failure.reason, usual)
    return _diagnosis(error_type, stage, failure.detail or failure.reason, failure.remedy, status)


def _class_of(error: Exception) -> tuple[ErrorType, ErrorStage]:
    match error:
        case UsageError():
            return "CONFIG_ERROR", "config"
        case ImageProcessingFailed():
            return "IMAGE_PROCESS_FAILED", "image_process"
        case errors.Forbidden(cdn=True):
            return "PIXIV_CDN_FORBIDDEN", "pixiv_download"
    for kind, error_type in _OF_PIXIV.items():
        if isinstance(error, kind):
            return error_type, "pixiv_download"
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
    retryable = error_type not in _FINAL
    if error_type == "PIXIV_AUTH_FAILED":
        retryable = status == 401
    elif error_type == "IMAGE_PROCESS_FAILED":
        retryable = stage == "image_process"
    return Diagnosis(
        error_type=error_type,
        stage=stage,
        retryable=retryable,
        message=message[:_LONGEST_MESSAGE],
        remedy=remedy,
        http_status=status,
    )
