"""Opens slots: for a fire of a schedule, for an outside clock, and for a one-off run."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from secrets import token_hex
from zoneinfo import ZoneInfo

from msgspec import Struct

from pixrelay_scheduler.schedules.decider import Reconsider, earliest_start, refusal
from pixrelay_scheduler.schedules.occurrences import meant_by_trigger
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.slots.plan import (
    credentials,
    plan_slot,
    scheduled_slot_id,
)
from pixrelay_scheduler.slots.state import Slot, opened
from pixrelay_scheduler.slots.store import ImportedHistory, Slots, with_recorded_routes
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.history import SlotImported
from pixrelay_shared.events.schedule import MissCause
from pixrelay_shared.events.slot import SlotOpened, TriggerSource
from pixrelay_shared.runtime import Runtime


class NotOpened(Struct, frozen=True):
    """The schedule may not open this slot."""

    slot_id: str
    why: MissCause


class Expired(Struct, frozen=True):
    """The fire that the trigger means lies further back than the grace window."""

    fire: datetime | None


class Triggers:
    """Opens the slots of schedules, as far as their status allows."""

    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self._slots = slots
        self._statuses = ScheduleStatuses(runtime.log)
        self._imported = ImportedHistory(runtime.log)

    def occurrence(self, schedule: Schedule) -> datetime | Expired:
        now = self._runtime.clock.now()
        grace = timedelta(minutes=self._runtime.config.scheduler_runtime.trigger.grace_minutes)
        fire = meant_by_trigger(cron_of(schedule), now)
        return fire if fire and now - fire <= grace else Expired(fire)

    async def fire(
        self, schedule: Schedule, fire: datetime, source: TriggerSource, label: str | None = None
    ) -> Slot | SlotImported | NotOpened:
        """Return the occurrence's slot, whether this call, another or PixivFlow opened it."""
        slot_id = scheduled_slot_id(schedule, fire)
        if slot := await self._slots.find(slot_id) or await self._imported.slot(slot_id):
            return slot
        config = self._runtime.config
        reconsider = Reconsider(schedule, credentials(config))
        status = await self._statuses.execute(schedule.id, reconsider, Cause(schedule.id))
        if why := refusal(status, schedule, fire):
            # Another replica may have opened this very slot, and been counted, since we looked.
            return await self._slots.find(slot_id) or NotOpened(slot_id, why)
        plan = plan_slot(
            config,
            schedule,
            slot_id=slot_id,
            kind="scheduled",
            trigger=source,
            occurrence_at=fire,
            now=self._runtime.clock.now(),
            name=label,
            earliest_start=earliest_start(status, schedule),
        )
        if not plan.cells:
            return NotOpened(slot_id, "no_targets")
        plan = await with_recorded_routes(plan, self._runtime.log, config, self._runtime.env)
        return opened(plan) if await self._slots.open(plan) else await self._slots.load(slot_id)

    async def one_off(self, schedule: Schedule) -> SlotOpened:
        runtime = self._runtime
        return await open_one_off(
            runtime.log, schedule, runtime.config, runtime.env, runtime.clock.now()
        )


async def open_one_off(
    log: EventLog,
    schedule: Schedule,
    config: Config,
    env: Mapping[str, str],
    now: datetime,
    key: str | None = None,
) -> SlotOpened:
    """Open a slot that belongs to no occurrence, so it uses none up and meets no limit.

    A repeat with the same `key` names the same slot, and opens nothing.
    """
    if not config.targets_of(schedule):
        raise UsageError("there is no target to run", remedy="Add one to `targets`.")
    plan = plan_slot(
        config,
        schedule,
        slot_id=f"{schedule.id}@run-{extra_slot_name(schedule, now, key)}",
        kind="oneoff",
        trigger="manual",
        occurrence_at=now,
        now=now,
    )
    plan = await with_recorded_routes(plan, log, config, env)
    await Slots(log).open(plan)
    return plan


def extra_slot_name(schedule: Schedule, now: datetime, key: str | None) -> str:
    """Return the end of the id of a slot that a person opens: the same for a key, or else new."""
    if key:
        return sha256(key.encode(errors="surrogatepass")).hexdigest()[:22]
    return f"{now.astimezone(ZoneInfo(schedule.timezone)):%Y%m%dT%H%M%S}-{token_hex(3)}"


def schedule_for_all(config: Config) -> Schedule:
    """Return a schedule of all targets: a configured one, since TelePost expects each id daily."""
    complete = (s for s in config.schedules if len(config.targets_of(s)) == len(config.targets))
    return next(complete, Schedule(id="adhoc"))
