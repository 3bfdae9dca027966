"""Lists the faults that stand now. Most of them record no system error."""

from pixrelay.alerts.log_faults import LogFaults
from pixrelay.doctor.alerts import check_alerts_arrive
from pixrelay.doctor.findings import Finding, Section
from pixrelay.doctor.local import check_disks
from pixrelay.doctor.services import check_services
from pixrelay.hosting.backend import Backend
from pixrelay_scheduler.reports.attention import MOST_COUNTED, backlog_counts
from pixrelay_shared.text import count


async def standing_faults(backend: Backend) -> list[Finding]:
    section, settings = Section("faults"), backend.settings
    for fault in (await LogFaults(backend.log, settings, backend.clock).look()).present:
        section.fail(fault.problem, fault.remedy)
    # From the tables, since the log would have to be read whole.
    if dead := (await backlog_counts(backend.query)).get("dead"):
        letters = (
            f"over {MOST_COUNTED} dead letters"
            if dead > MOST_COUNTED
            else count(dead, "dead letter")
        )
        section.fail(f"the routes have {letters}", "`pixrelay deliveries` lists them.")
    await check_alerts_arrive(section, backend.log, settings)
    await check_services(section, backend.nats, settings)
    findings = [*section.findings, *check_disks(settings).findings]
    return [each for each in findings if each.status == "failure"]
