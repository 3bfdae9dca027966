"""Reads and changes the status of schedules in the log."""

from pixrelay_scheduler.schedules.decider import Command, decide
from pixrelay_shared.eventlog.log import EventLog, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.schedule import ScheduleStatus, StatusEvent


class ScheduleStatuses:
    """Loads a schedule's status from its last event alone, since the subject grows for ever."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

    async def load(self, schedule_id: str) -> ScheduleStatus:
        return status_in(await self._log.last(subjects.schedule(schedule_id)))

    async def execute(self, schedule_id: str, command: Command, cause: Cause) -> ScheduleStatus:
        async def next_event(last: Record | None) -> StatusEvent | None:
            return decide(schedule_id, status_in(last), command)

        _, after = await update_last(self._log, subjects.schedule(schedule_id), next_event, cause)
        return status_in(after)


def status_in(record: Record | None) -> ScheduleStatus:
    event = record.readable() if record else None
    return event.status if isinstance(event, StatusEvent) else ScheduleStatus()
