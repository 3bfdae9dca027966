"""Lists the faults that stand now. Most of them record no system error."""

import asyncio

from pixrelay.alerts.faults import parts_of
from pixrelay.alerts.log_faults import LogFaults
from pixrelay.alerts.messages import headline
from pixrelay.alerts.process_faults import faults_of_processes
from pixrelay.doctor.alerts import check_alerts_arrive
from pixrelay.doctor.findings import Finding, Section
from pixrelay.doctor.services import check_services
from pixrelay.hosting.backend import Backend
from pixrelay_scheduler.reports.attention import MOST_COUNTED, backlog_counts
from pixrelay_shared.text import count

_SEEN_ONLY_INSIDE = ("disk", "stuck", "nats", "postgres")


async def standing_faults(backend: Backend) -> list[Finding]:
    section, settings = Section("faults"), backend.settings
    survey = await LogFaults(backend.log, backend.usage, settings, backend.clock).look()
    for fault in survey.present:
        section.fail(fault.problem, fault.remedy)
    # From the tables, since the log would have to be read whole.
    if dead := (await backlog_counts(backend.query)).get("dead"):
        letters = (
            f"over {MOST_COUNTED} dead letters"
            if dead > MOST_COUNTED
            else count(dead, "dead letter")
        )
        section.fail(f"the routes have {letters}", "`pixrelay deliveries` lists them.")
    with section.trying():
        await check_alerts_arrive(section, backend.log, settings)
    _, keys = await asyncio.gather(
        check_services(section, backend.nats, settings),
        faults_of_processes(backend.nats, settings.namespace),
    )
    for key in sorted(keys):
        if parts_of(key)[0] in _SEEN_ONLY_INSIDE:
            section.fail(headline(key), "Its alert gives the cause, and so may `pixrelay doctor`.")
    return [each for each in section.findings if each.status == "failure"]
