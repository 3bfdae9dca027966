"""Examines an httpMultipart route for `pixrelay doctor`: its receiver, token and wiring."""

from collections.abc import Iterator, Mapping

import httpx
from msgspec.structs import replace

from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.multipart.answers import hourly_quota
from pixrelay_delivery.senders.multipart.endpoint import Endpoint, resolve_urls
from pixrelay_delivery.senders.replies import Reply, reachability
from pixrelay_shared.config import Target
from pixrelay_shared.config.routes.multipart import MultipartRoute

_TELEPOST_PATHS = {
    "notificationUrl": ("notifications", "no notice reaches the reviewers"),
    "scheduleOutcomeUrl": ("schedule/outcomes", "TelePost shows no outcome and no recover button"),
    "refetchOutcomeUrl": ("refetch/outcomes", "TelePost's refetch button does not work"),
}
_REFETCH_FIELDS = {"refetch_request_id": "{{refetchRequestId}}", "target_id": "{{targetId}}"}


async def examine(route: MultipartRoute, checkup: Checkup) -> None:
    urls = resolve_urls(route, route.urls(), checkup.setup.env)
    endpoint = Endpoint(route, "url", checkup.setup)
    classifier = endpoint.classifier
    if ready := endpoint.readiness_url:
        checkup.passes(classifier.readiness(await checkup.ask("GET", ready)), "it is ready")
    if route.notifies_elsewhere(checkup.setup.env):
        await _examine_notifier(Endpoint(route, "notificationUrl", checkup.setup), checkup)
    if not endpoint.is_telepost:
        await checkup.connect(endpoint.url, classifier.redact)
        return
    reply = await checkup.ask("GET", endpoint.beside("me"), endpoint.headers)
    if checkup.passes(classifier.account(reply, submitting=True)) and isinstance(reply, Reply):
        _report_quota(reply, checkup)
    # Notices and outcomes go to a target's first route only.
    if targets := [t for t in checkup.setup.config.targets if t.routes[:1] == (checkup.name,)]:
        faults = list(_wiring_faults(route, endpoint, urls, targets))
        for message, remedy in faults:
            checkup.report("warning", message, remedy)
        if not faults:
            checkup.report("ok", "it is wired for notices, outcomes and refetches", "")


async def _examine_notifier(notifier: Endpoint, checkup: Checkup) -> None:
    fault = reachability(await checkup.ask("HEAD", notifier.url), notifier.classifier.redact)
    named = fault and replace(fault, problem=f"its notificationUrl: {fault.problem}")
    checkup.passes(named, "its notificationUrl takes connections")


def _report_quota(reply: Reply, checkup: Checkup) -> None:
    if not (reply.is_success and (quota := hourly_quota(reply))):
        checkup.report(
            "failure",
            f"GET /me is answered with {reply.status}, and not as TelePost answers it",
            "Correct the route's url. Behind the multi-bot router it has /api/<bot>/v1.",
        )
        return
    used, limit = quota
    usage = f"{used} of {limit} submissions used this hour" if limit > 0 else "no hourly limit"
    checkup.report("ok", f"TelePost accepts its token: {usage}", "")
    config = checkup.setup.config
    for schedule in config.schedules:
        targets = config.targets_of(schedule).values()
        works = sum(each.limit or 1 for each in targets if checkup.name in each.routes)
        if schedule.enabled and 0 < limit < works:
            checkup.report(
                "warning",
                f"schedule {schedule.id} can send {works} works, but TelePost takes {limit} "
                "an hour, so the rest will wait",
                "Raise TelePost's SUBMIT_LIMIT_PER_HOUR, or lower the targets' limit.",
            )


def _wiring_faults(
    route: MultipartRoute, endpoint: Endpoint, urls: Mapping[str, httpx.URL], targets: list[Target]
) -> Iterator[tuple[str, str]]:
    """Yield a message and a remedy for each missing or wrong URL or field."""
    for key, (path, loss) in _TELEPOST_PATHS.items():
        remedy = f"Set {key} to the route's url, with {path} in place of submissions."
        if key not in urls:
            yield f"it has no {key}, so {loss}", remedy
        elif key == "notificationUrl" and route.notification_headers is not None:
            continue  # it is meant for another receiver
        elif urls[key].copy_with(query=None) != endpoint.beside(path).copy_with(query=None):
            yield f"its {key} is not that of the TelePost that gets the works", remedy
    for field, value in _REFETCH_FIELDS.items() if "refetchOutcomeUrl" in urls else ():
        given = ((target.id, route.fields_for(target).get(field)) for target in targets)
        if not all(text == value or (field == "target_id" and text == id) for id, text in given):
            yield (
                f"its field {field} is missing or wrong, so the refetch button does not work",
                f'Add "{field}": "{value}" to the route\'s fields.',
            )
