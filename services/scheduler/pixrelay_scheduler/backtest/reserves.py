"""Measures each target's reserve over time, in reality and in the trial."""

from collections import defaultdict
from datetime import date, datetime

from pixrelay_scheduler.backtest.ledger import Ledger, route_names
from pixrelay_scheduler.backtest.past import PastCell
from pixrelay_scheduler.backtest.results import (
    ReserveDay,
)
from pixrelay_scheduler.backtest.trial import Courses, Trial
from pixrelay_scheduler.selection import reserve
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.config import Target, resolve_date

_POINTS = 60


class ReserveSizes:
    """Both reserves' sizes until `end`, on few enough days that a long history stays quick."""

    def __init__(self, courses: Courses, end: datetime | None) -> None:
        self.days: defaultdict[str, list[ReserveDay]] = defaultdict(list)
        self._courses, self._end = courses, end

    def measure(self, trial: Trial) -> None:
        past, target = trial.past, (trial.now or trial.was).target
        days, today = self.days[past.id], resolve_date("TODAY", past.at)
        has_one = reserve.settings_of(target) or reserve.settings_of(trial.was.target)
        if not (has_one and self._end):
            return
        if days:
            span = (resolve_date("TODAY", self._end) - days[0].day).days
            if (today - days[-1].day).days <= span // _POINTS:
                return
        real = _size(self._courses.real, past, trial.was.target, today)
        size = _size(self._courses.trial, past, target, today)
        days.append(ReserveDay(today, real or 0, size))


def _size(ledger: Ledger, past: PastCell, target: Target, today: date) -> int | None:
    if (kept := reserve.settings_of(target)) is None:
        return 0
    if today <= ledger.unsure_reserves.get(past.id, (date.min, ""))[0]:
        return None
    records = ledger.reserve(
        past.id, normalize(target.topic_name or ""), reserve.horizon(kept, today)
    )
    routes, type, size = route_names(past.state.plan), target.type, 0
    for row in reserve.rows_of(records, target, today):
        id = row.work.id
        if ledger.who_may_have(routes, type, id, ledger.banked.get((type, id))):
            return None
        size += ledger.holder(routes, type, id) is None
    return size
