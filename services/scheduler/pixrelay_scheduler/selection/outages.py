"""Tells a work's own fault from an outage, so that an outage never passes for an empty day."""

from typing import Literal

from pixrelay_scheduler.media.disk import temporary_file, using_temporary_files
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import refresh
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.scan import Fate
from pixrelay_shared.events.values import Failure, Reason

# Pixiv may fail all requests of one kind and serve the others.
_Request = Literal["reply", "picture", "archive"]

_MOST_PROBES = 3
_PROBE_BYTES = 64 * 1024
_REASONS: dict[type[PixrelayError], Reason] = {
    errors.AuthFailed: "auth_failed",
    errors.BudgetExhausted: "budget_exhausted",
    errors.RateLimited: "rate_limited",
    errors.Unreachable: "network_error",
    errors.BadReply: "metadata_failed",
    UsageError: "configuration_error",
}


class OutageCheck:
    """Collects one scan's faults, and probes other listed works if they are ambiguous."""

    def __init__(self, context: ScanContext) -> None:
        self.listed: list[Work] = []
        self.fates: set[Fate] = set()
        self.transient: Failure | None = None
        """The latest fault that a later try may not meet."""
        self._context = context
        self._ambiguous: dict[int, errors.PixivError] = {}

    def note_fault(self, work_id: int, error: errors.PixivError) -> None:
        """Note an error that left a work `unavailable`."""
        # The image host answers 403 alike for one file and for a blocked address. An unreadable
        # reply may be one broken work, or a change in the API.
        if isinstance(error, errors.BadReply | errors.Refused):
            self._ambiguous[work_id] = error
        else:
            self.transient = failure_for(error, downloading=True)

    async def failure(self) -> Failure | None:
        """Say what kept the cell from being filled, unless each fault was its work's own."""
        if self.fates == {"invalid_metadata"}:
            return failure_for(errors.BadReply("none of the works that Pixiv listed can be read"))
        if self.transient or not self._ambiguous:
            return self.transient
        faults = list(self._ambiguous.values())
        if self._context.wanted < self._context.limit:
            # Works got through, so a single fault is that work's. Several may be a short outage.
            return failure_for(faults[-1], downloading=True) if len(faults) > 1 else None
        for request, error in {_request_of(each): each for each in faults}.items():
            if not await self._are_their_own(request):
                return failure_for(error, downloading=True)
        return None

    async def _are_their_own(self, request: _Request) -> bool:
        """Whether the faults of this kind of request concern only those works."""
        others = [work for work in self.listed if work.visible and work.id not in self._ambiguous]
        if request != "picture":
            others = [work for work in others if work.type == "novel" or work.is_ugoira]
        look_again = self._are_unreadable_again if request == "reply" else self._are_refused_again
        for work in others[-_MOST_PROBES:]:
            if await self._probe(work, request):
                return await look_again()  # an outage may have ended just before the probe
        return False

    async def _probe(self, work: Work, request: _Request) -> bool:
        """Whether the same kind of request succeeds for this work."""
        try:
            if request == "reply" or work.type == "novel":
                return (await self._read_afresh(work.id)).visible  # a placeholder proves nothing
            if request == "archive":
                url = (await self._context.pixiv.ugoira(work.id)).zip_url
            elif (work := await refresh.current(self._context, work)).visible:
                url = work.pages[0].best_first[0]
            else:
                return False
        except errors.PixivError as error:
            return isinstance(error, errors.TooLarge)
        return await self._fault_of(url) is None

    async def _read_afresh(self, work_id: int) -> Work:
        """Ask for a work's detail, and its text or frames. A cached answer would prove nothing."""
        pixiv, type = self._context.pixiv, self._context.plan.work_type
        pixiv.forget(type, work_id)
        work = await pixiv.detail(type, work_id)
        if type == "novel":
            await pixiv.novel_text(work_id)
        elif work.is_ugoira:
            await pixiv.ugoira(work_id)
        return work

    async def _are_refused_again(self) -> bool:
        """Whether each refused file meets the same refusal again, and no other fault."""
        for error in self._ambiguous.values():
            if error.file_url and not isinstance(await self._fault_of(error.file_url), type(error)):
                return False
        return True

    async def _are_unreadable_again(self) -> bool:
        """Whether each work with an unreadable reply has one again, and no other fault."""
        self._context.pixiv.forget_bad_replies()
        for id, error in self._ambiguous.items():
            if _request_of(error) == "reply" and not await self._is_unreadable(id):
                return False
        return True

    async def _is_unreadable(self, work_id: int) -> bool:
        try:
            await self._read_afresh(work_id)
        except errors.PixivError as error:
            return isinstance(error, errors.BadReply)
        return False

    async def _fault_of(self, url: str) -> errors.PixivError | None:
        """Fetch the start of a file, and return the error unless it is served."""
        pixiv, seconds = self._context.pixiv, self._context.config.download.timeout / 1000
        try:
            with using_temporary_files(), temporary_file() as file:
                await pixiv.download(url, file, seconds=seconds, max_bytes=_PROBE_BYTES)
        except errors.PixivError as error:
            return None if isinstance(error, errors.TooLarge) else error
        return None


def _request_of(error: errors.PixivError) -> _Request:
    if isinstance(error, errors.BadReply) and not error.file_url:
        return "reply"
    return "archive" if ".zip" in (error.file_url or "") else "picture"


def skip_for(error: errors.PixivError) -> Skip:
    """Turn an error into the skip of one work. An outage is raised again."""
    match error:
        case _ if error.is_outage:
            raise error
        case errors.NotFound(cdn=False):
            return Skip("deleted", error.problem)
        case errors.Forbidden(cdn=False):
            return Skip("access_denied", error.problem)
        case errors.TooLarge():
            return Skip("unsupported_media", error.problem)
        case _:  # the reserve keeps such a work
            return Skip("unavailable", error.problem, failure=failure_for(error))


def failure_for(error: PixrelayError, *, downloading: bool = False) -> Failure:
    return Failure(_reason(error, downloading), error.problem, error.remedy)


def _reason(error: PixrelayError, downloading: bool) -> Reason:
    for kind, reason in _REASONS.items():
        if isinstance(error, kind):
            return reason
    if isinstance(error, errors.Transient) and error.timed_out:
        return "download_timeout" if downloading else "network_error"
    if isinstance(error, errors.PixivError):
        return "download_failed" if downloading else "remote_http_error"
    return "network_error"  # our own database
