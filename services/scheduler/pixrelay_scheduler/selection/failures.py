"""What a Pixiv error means for one work, and for the whole scan."""

from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.values import Failure, Reason, SkipCode

_LASTING: dict[type[errors.PixivError], SkipCode] = {
    errors.NotFound: "deleted",
    errors.Forbidden: "access_denied",
    errors.TooLarge: "unsupported_media",
}


def may_hit_every_work(error: errors.PixivError) -> bool:
    """Whether Pixiv gives this answer both for one broken work and in an outage."""
    return isinstance(error, errors.BadReply) or (isinstance(error, errors.Refused) and error.cdn)


def skip_for(error: errors.PixivError) -> Skip:
    """Turn an error into the skip of one work. An outage is raised again."""
    if error.is_outage:
        raise error
    # `unavailable` keeps the work in the reserve.
    code = None if may_hit_every_work(error) else _LASTING.get(type(error))
    return Skip(code or "unavailable", error.problem)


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
