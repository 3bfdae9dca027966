"""Opens slots: for a fire of a schedule, for an outside clock, and for a one-off run."""

from datetime import datetime, timedelta
from secrets import token_hex
from zoneinfo import ZoneInfo

from msgspec import Struct

from pixrelay_scheduler.slots.occurrences import meant_by_trigger
from pixrelay_scheduler.slots.plan import plan_slot, scheduled_slot_id
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.store import Slots
from pixrelay_shared.config import Schedule
from pixrelay_shared.cron import Cron
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.schedule import MissCause
from pixrelay_shared.events.slot import SlotOpened, TriggerSource
from pixrelay_shared.runtime import Runtime


class Refused(Struct, frozen=True):
    slot_id: str
    why: MissCause


class Expired(Struct, frozen=True):
    """The fire that the trigger means lies further back than the grace window."""

    fire: datetime | None


def cron_of(schedule: Schedule) -> Cron:
    return Cron(schedule.cron or "", schedule.timezone)


class Triggers:
    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self._slots = slots

    def occurrence(self, schedule: Schedule) -> datetime | Expired:
        now = self._runtime.clock.now()
        grace = timedelta(minutes=self._runtime.config.scheduler_runtime.trigger.grace_minutes)
        fire = meant_by_trigger(cron_of(schedule), now)
        return fire if fire and now - fire <= grace else Expired(fire)

    async def fire(
        self, schedule: Schedule, fire: datetime, source: TriggerSource, label: str | None = None
    ) -> Slot | Refused:
        """The occurrence's slot, whether this call or an earlier one opened it."""
        slot_id = scheduled_slot_id(schedule, fire)
        if slot := await self._slots.find(slot_id):
            return slot
        plan = plan_slot(
            self._runtime.config,
            schedule,
            slot_id=slot_id,
            kind="scheduled",
            trigger=source,
            occurrence_at=fire,
            now=self._runtime.clock.now(),
            name=label,
        )
        if not plan.cells:
            return Refused(slot_id, "no_targets")
        await self._slots.open(plan)
        return await self._slots.load(slot_id)

    async def one_off(self, schedule: Schedule) -> SlotOpened:
        """A new slot that belongs to no occurrence, so it uses none up."""
        now = self._runtime.clock.now()
        local = now.astimezone(ZoneInfo(schedule.timezone))
        plan = plan_slot(
            self._runtime.config,
            schedule,
            slot_id=f"{schedule.id}@run-{local:%Y%m%dT%H%M%S}-{token_hex(3)}",
            kind="oneoff",
            trigger="manual",
            occurrence_at=now,
            now=now,
        )
        if not plan.cells:
            raise UsageError("there is no target to run", remedy="Add one to `targets`.")
        await self._slots.open(plan)
        return plan
