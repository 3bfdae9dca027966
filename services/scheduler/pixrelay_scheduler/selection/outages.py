"""Tells a work's own fault from one that hits every work, by trying Pixiv on other works.

The image host answers 403 alike for one file and for a blocked address, and an unreadable novel
page may be one novel's or a new viewer's.
"""

from pixrelay_scheduler.media.disk import temporary_file, using_temporary_files
from pixrelay_scheduler.pixiv.errors import PixivError, Refused, TooLarge
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.failures import failure_for
from pixrelay_shared.events.values import Failure

_MOST_TRIALS = 3
_ENOUGH_BYTES = 64 * 1024


class OutageCheck:
    """The faults of one scan that may be Pixiv-wide, and the listed works to test that on."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._faults: dict[int, PixivError] = {}
        self._listed: list[Work] = []

    def note_listed(self, work: Work) -> None:
        if work.visible:
            self._listed.append(work)

    def note_fault(self, work_id: int, error: PixivError) -> None:
        self._faults[work_id] = error

    async def outage(self) -> Failure | None:
        """The failure of a cell that is not filled, unless the faults were the works' own."""
        if not self._faults:
            return None
        error = list(self._faults.values())[-1]
        if self._context.cell.state.wanted < self._context.limit:
            # Works got through, so a single fault is that work's. Several may be a short outage.
            return failure_for(error, downloading=True) if len(self._faults) > 1 else None
        is_of_a_file = isinstance(error, Refused)
        others = [
            work
            for work in self._listed
            if work.id not in self._faults
            and (is_of_a_file or work.type == "novel" or work.is_ugoira)
        ]
        for work in others[-_MOST_TRIALS:]:
            if await self._gets_through(work, is_of_a_file=is_of_a_file):
                return None
        return failure_for(error, downloading=True)

    async def _gets_through(self, work: Work, *, is_of_a_file: bool) -> bool:
        pixiv = self._context.pixiv
        try:
            if work.type == "novel":
                return bool((await pixiv.novel_text(work.id)).text.strip())
            if not is_of_a_file:
                return bool(await pixiv.ugoira(work.id))
            page, timeout = work.pages[0], self._context.config.download.timeout / 1000
            url = page.original or page.large or page.medium or ""
            with using_temporary_files(), temporary_file() as file:
                await pixiv.download(url, file, timeout=timeout, max_bytes=_ENOUGH_BYTES)
        except PixivError as error:
            return isinstance(error, TooLarge)
        return True
