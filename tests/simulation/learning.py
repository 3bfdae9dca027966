"""The verdicts as one scheduler reads them, and the check that a replay ranks as it did."""

import asyncio
from itertools import groupby

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import SlotOpened
from tests.simulation.outside import FIRST_PAGE


class Verdicts:
    """Stands in for the projection, which answers slowly, and during the storm often not at all."""

    def __init__(self, log, chance):
        self._log, self._chance, self._learner = log, chance, Learner()

    async def learner(self):
        await asyncio.sleep(self._chance.random.random())
        if not self._chance.calm and self._chance.random.random() < 0.25:
            raise DatabaseUnavailable("PostgreSQL is away")
        for record in self._log.records[self._learner.through :]:
            self._learner.read(record.seq, record.event)
        return self._learner


def misranked(records, *, is_paged):
    """Yield each scan whose chances are not those that the log gives at its position."""
    opened = [record.event for record in records if isinstance(record.event, SlotOpened)]
    plans = {(slot.slot_id, plan.target_id): plan for slot in opened for plan in slot.cells}
    for record in records:
        if not (isinstance(scan := record.event, CandidatesScanned) and scan.ranking):
            continue
        plan = plans[scan.slot_id, scan.target_id]
        ranked = (each for each in scan.candidates if each.chance)
        for _, page in groupby(ranked, lambda each: is_paged and each.work.id > FIRST_PAGE):
            if not _is_replayed(records, plan, scan.ranking, list(page)):
                yield f"bug: a replay ranks the scan of event {record.seq} otherwise"


def _is_replayed(records, plan, ranking, page):
    usual, learner = sorted(page, key=lambda each: each.usual_place), Learner()
    for earlier in records[: usual[0].chance.through or ranking.through]:
        learner.read(earlier.seq, earlier.event)
    seen = [(each.work, each.seen_at or ranking.at) for each in usual]
    again = learner.rank(seen, plan, target_of(plan), ranking.at)
    recorded = [(each.work.id, each.chance.value) for each in page]
    return [(work.id, chance and chance.value) for work, chance in again] == recorded
