"""Keeps one artist from being picked again too soon for the same route."""

from datetime import timedelta

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import PastPick, Skip


class Cooldown:
    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._cell = context.cell
        own = context.target.blocklist.artist_cooldown_days
        self._days = (context.config.blocklist.artist_cooldown_days if own is None else own) or 0
        self._recent: list[PastPick] | None = None

    async def refusal(self, work: Work) -> Skip | None:
        if not (self._days and work.author_id):
            return None
        if self._recent is None:
            since = self._context.now - timedelta(days=self._days)
            self._recent = await self._context.history.picks_since(since)
        for pick in self._cell.state.sent:
            if pick.work.author_id == work.author_id and not pick.is_duplicate:
                return _too_soon(f"{pick.work.id} of the same artist is in this slot")
        for past in self._recent:
            if past.author_id == work.author_id and await self._cell.has_had(past.type, past.id):
                return _too_soon(f"{past.id} of the same artist was picked on {past.at:%Y-%m-%d}")
        return None


def _too_soon(why: str) -> Skip:
    return Skip("filtered", why, "blocklist.artistCooldownDays", free=True)
