"""After each scheduled slot, warns once of a target that is about to run dry."""

from datetime import timedelta

import structlog

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.selection.forecast import Forecast
from pixrelay_scheduler.selection.forecast_inputs import forecasts
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.slots import notices
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, request_once
from pixrelay_shared.config import Config, Target
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later
from pixrelay_shared.eventlog.log import update_last
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.supply import SupplyRanLow, SupplyRecovered
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

# The next slot brings the next forecast, so this one is not worth keeping a host awake for.
_STALE_AFTER = timedelta(minutes=10)
_DATABASE_RETRY = timedelta(seconds=30)


def threshold(config: Config, target: Target) -> int:
    own = target.supply_forecast.notify_under_days
    return (config.supply_forecast.notify_under_days if own is None else own) or 0


class SupplyWatch:
    """Handles slots' outcomes: it forecasts their targets' supply, and warns of a low one."""

    def __init__(self, runtime: Runtime, slots: Slots, history: SelectionHistory) -> None:
        self._runtime = runtime
        self._slots = slots
        self._history = history

    async def handle(self, record: Record) -> Handled:
        outcome, config, now = record.event, self._runtime.config, self._runtime.clock.now()
        if not isinstance(outcome, SlotOutcome) or outcome.kind != "scheduled":
            return DONE
        # A failed scan says nothing about the supply.
        scanned = {each.target_id for each in outcome.targets if each.status != "failed"}
        targets = config.targets_of(None)
        watched = {
            id: targets[id] for id in scanned & targets.keys() if threshold(config, targets[id])
        }
        if not watched or now - outcome.finished_at > _STALE_AFTER:
            return DONE
        try:
            found = await forecasts(config, watched, self._runtime.log, self._history, now)
        except DatabaseUnavailable:
            return Later(now + _DATABASE_RETRY)
        slot = await self._slots.load(outcome.slot_id)
        for each in found:
            await self._judge(record, slot, each, threshold(config, watched[each.target_id]))
        return DONE

    async def _judge(self, record: Record, slot: Slot, forecast: Forecast, under_days: int) -> None:
        log, days = self._runtime.log, forecast.days_until_dry

        async def change(last: Record | None) -> SupplyRanLow | SupplyRecovered | None:
            if last and isinstance(last.readable(), SupplyRanLow):
                # Twice the threshold, so that a supply which hovers about it warns only once.
                has_recovered = days is None or days >= 2 * under_days
                return SupplyRecovered(target_id=forecast.target_id) if has_recovered else None
            return None if days is None or days >= under_days else _ran_low(slot, forecast, days)

        subject = subjects.supply(forecast.target_id)
        before, after = await update_last(log, subject, change, record.as_cause)
        if after and isinstance(low := after.event, SupplyRanLow) and low.slot_id == slot.id:
            if after is not before:
                logger.warning("supply.low", target_id=forecast.target_id, days_until_dry=days)
            told = notices.of_low_supply(slot, low, self._runtime.clock.now())
            await request_once(log, told, record.as_cause)


def _ran_low(slot: Slot, forecast: Forecast, days: int) -> SupplyRanLow:
    return SupplyRanLow(
        target_id=forecast.target_id,
        slot_id=slot.id,
        days_until_dry=days,
        supply_per_day=forecast.supply_per_day or 0,
        demand_per_day=forecast.demand_per_day,
        reserve=forecast.reserve,
        top_filter=forecast.top_filter,
    )
