"""Checks the alert URLs and the heartbeat's, without calling any."""

from pixrelay.alerts.courier import alert_urls, objections
from pixrelay.alerts.heartbeat import heartbeat_url
from pixrelay.alerts.stores import LogStore
from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.alert import AlertFailed

_REMEDY = "Correct it. Apprise's manual gives the form of each service's URL."


async def check_alerts(settings: Settings) -> Section:
    section, urls = Section("alerts"), alert_urls(settings)
    with section.trying():
        unusable = await objections(urls, settings)
        for url in urls:
            if error := url.unset(settings.env):
                section.fail(f"{url}: {error.problem}", error.remedy)
            elif url in unusable:
                section.fail(f"{url}: {unusable[url]}", _REMEDY)
            else:
                section.ok(f"Apprise can use {url}; `pixrelay alerts test` sends a message")
    with section.trying():
        if heartbeat_url(settings):
            section.ok("alerts.heartbeatUrl is a URL")
    return section


async def check_alerts_arrive(section: Section, log: EventLog, settings: Settings) -> None:
    for url in alert_urls(settings):
        last, _ = await LogStore(log, url.number).load()
        if isinstance(last, AlertFailed):
            remedy = "The services keep trying. Check it with `pixrelay alerts test`."
            section.fail(f"an alert is waiting for {url}: {last.why}", remedy)
