"""What a Pixiv error means for one work, and for the whole scan."""

from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.selection.ports import Skip
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.values import Failure, Reason, SkipCode

_ABOUT_THE_WORK: dict[type[errors.PixivError], SkipCode] = {
    errors.NotFound: "deleted",
    errors.Forbidden: "access_denied",
    errors.TooLarge: "unsupported_media",
    errors.Transient: "unavailable",
    errors.Corrupted: "unavailable",
}


def skip_for(error: errors.PixivError) -> Skip | None:
    """None for an outage, which says nothing about the work and would fail the next one too."""
    if isinstance(error, errors.BadReply) or (isinstance(error, errors.Refused) and error.cdn):
        return Skip("unavailable", error.problem, is_doubtful=True)  # so the reserve keeps it
    codes = (code for kind, code in _ABOUT_THE_WORK.items() if isinstance(error, kind))
    return Skip(code, error.problem) if (code := next(codes, None)) else None


def failure_for(error: PixrelayError, *, downloading: bool = False) -> Failure:
    return Failure(_reason(error, downloading), error.problem, error.remedy)


def _reason(error: PixrelayError, downloading: bool) -> Reason:
    match error:
        case errors.AuthFailed():
            return "auth_failed"
        case errors.RateLimited():
            return "rate_limited"
        case errors.Unreachable():
            return "network_error"
        case errors.BadReply():
            return "metadata_failed"
        case errors.Transient(timed_out=True):
            return "download_timeout" if downloading else "network_error"
        case errors.PixivError():
            return "download_failed" if downloading else "remote_http_error"
        case UsageError():
            return "configuration_error"
        case _:
            return "network_error"  # our own database
