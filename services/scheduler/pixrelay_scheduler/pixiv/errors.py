"""How a call to Pixiv fails. The type says what to do, so no caller needs to read a message."""

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.pacing.usage import SHORT_DAYS
from pixrelay_shared.text import count

RENEWAL = "midnight in Japan (15:00 UTC)"
_CDN_REMEDY = "If it refuses every file, try another address through network.proxy."


class BudgetExhausted(PixrelayError):
    """The day's requests are used up, so none was made.

    It is no `PixivError`, so that no caller takes it for an answer about a work or a source.
    """

    default_remedy = (
        f"It is renewed at {RENEWAL}, and waiting slots then go on by themselves. "
        "To go on now, raise network.dailyRequestBudget."
    )

    def __init__(self, budget: int) -> None:
        problem = f"the daily budget of {count(budget, 'Pixiv request')} is used up"
        super().__init__(problem, remedy=self.default_remedy)


class BudgetTooSmall(PixrelayError):
    """Day after day uses the budget up. It is only ever reported, since no slot fails of it."""

    default_remedy = (
        "`pixrelay requests` lists the slots that wait, and none is dropped. Raise "
        "network.dailyRequestBudget, or pause a schedule until they have caught up."
    )

    def __init__(self, budget: int) -> None:
        problem = (
            f"{SHORT_DAYS} days in a row have reached the budget of "
            f"{count(budget, 'Pixiv request')}, so slots may fall ever further behind"
        )
        super().__init__(problem, remedy=self.default_remedy)


class PixivError(PixrelayError):
    """A failed call. `status` is the HTTP status, if Pixiv answered."""

    default_remedy = ""
    file_url: str | None = None
    """The file of a work whose download failed."""

    def __init__(self, problem: str, *, status: int | None = None, remedy: str = "") -> None:
        super().__init__(problem, remedy=remedy or self.default_remedy)
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether it says nothing about the work, and would fail the next request too."""
        return not isinstance(self, Refused | Transient | BadReply | Corrupted | TooLarge)


class AuthFailed(PixivError):
    """The refresh token is missing or refused. Nothing works until it is replaced."""

    default_remedy = (
        "Get a refresh token with `pixrelay login`, and set it as PIXIV_REFRESH_TOKEN. "
        "In .env or in a secret file it needs no restart."
    )


class RateLimited(PixivError):
    """Pixiv wants fewer requests. This says nothing about the work that was asked for."""

    default_remedy = "Wait, and raise network.requestPacingMs if it happens again."


class Unreachable(PixivError):
    """An outage: no connection, a gateway error or a Cloudflare page."""

    default_remedy = "Check that this machine can reach Pixiv, or set network.proxy."


class Transient(PixivError):
    """A timeout, a reset, a 500 or an answer of unknown meaning. A later try may succeed."""

    def __init__(self, problem: str, *, status: int | None = None, timed_out: bool = False) -> None:
        super().__init__(problem, status=status)
        self.timed_out = timed_out


class Refused(PixivError):
    """Pixiv will not give it out. `cdn` says that the image host refused, not the API."""

    def __init__(self, problem: str, *, status: int | None = None, cdn: bool = False) -> None:
        super().__init__(problem, status=status, remedy=_CDN_REMEDY if cdn else "")
        self.cdn = cdn


class NotFound(Refused):
    """The work, user, series or file is gone."""


class Forbidden(Refused):
    """This account may not see it."""


class BadReply(PixivError):
    """The reply is oversized, cannot be decoded or names a URL that is not Pixiv's."""

    default_remedy = "If it happens for every work, Pixiv has changed its API: update pixrelay."


class Corrupted(PixivError):
    """A download was cut short, was empty, or was not the kind of file that was asked for."""


class TooLarge(PixivError):
    """A download exceeds the caller's limit."""


class TokenRejected(AuthFailed):
    """The API refused an access token. The account refreshes it and tries once more."""


class OffsetLimit(PixivError):
    """A listing was read past its 5000th work. Paging treats this as the end."""
