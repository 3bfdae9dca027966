"""Shows a one-off slot's progress, for `run` and `demo`."""

from rich.console import Console

from pixrelay.commands.output import plain, timeline_line
from pixrelay.doctor.durability import server_warnings
from pixrelay.hosting.backend import Backend
from pixrelay.hosting.host import hosting
from pixrelay.hosting.oneoff import OneOff
from pixrelay_shared.config import Schedule
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.delivery import RoutePaused
from pixrelay_shared.events.outcome import SlotOutcome


async def run_with_progress(
    backend: Backend, schedule: Schedule, out: Console, *, timeline: bool
) -> SlotOutcome:
    def on_event(record: Record) -> None:
        if timeline:
            out.print(timeline_line(record))

    def on_pause(pause: RoutePaused) -> None:
        out.print(plain(f"waiting: {pause.problem}\n  {pause.remedy}"))

    for warning in server_warnings(backend):
        out.print(plain(f"warning: {warning.message}\n  {warning.remedy}"))
    with out.status("Running. Ctrl-C leaves the slot to be resumed."):
        async with hosting(backend) as host:
            return await host.tasks.until(OneOff(host, on_event, on_pause).run(schedule))
