"""Keeps one artist from being picked again too soon for the same route."""

from datetime import timedelta

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.history import PastPick


class Cooldown:
    """The cooldown of one scan, which queries earlier picks at most once."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        own = context.target.blocklist.artist_cooldown_days
        self._days = context.config.blocklist.artist_cooldown_days if own is None else own
        self._recent: list[PastPick] | None = None

    async def check(self, work: Work) -> str | None:
        """Say why the work must wait, if it must."""
        context = self._context
        if not (self._days and work.author_id):
            return None
        if self._recent is None:
            since = context.now - timedelta(days=self._days)
            self._recent = await context.history.picks_since(since)
        for pick in context.cell.state.sent:
            if pick.work.author_id == work.author_id and not pick.is_duplicate:
                return f"{pick.work.id} of the same artist is in this slot"
        for past in self._recent:
            if past.author_id == work.author_id and await context.cell.has_had(past.type, past.id):
                return f"{past.id} of the same artist was picked on {past.at:%Y-%m-%d}"
        return None
