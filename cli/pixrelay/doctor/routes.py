"""Each route's variables, receiver, token and wiring, asked with GET and HEAD alone."""

import asyncio
from collections.abc import Iterator, Mapping

import httpx

from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_delivery.senders.endpoints import resolve_headers, resolve_url, token_remedy
from pixrelay_delivery.senders.multipart.answers import Classifier
from pixrelay_delivery.senders.replies import reachability, value_at
from pixrelay_delivery.senders.transport import NoReply, Reply, Transport
from pixrelay_shared.config import Ack, Config, MultipartRoute, TelegramRoute, WebhookRoute, expand
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.config.variables import UnsetVariable, references
from pixrelay_shared.deliveries.results import Blocked

_TIMEOUT_S = 5
_TELEPOST_PATHS = {
    "notificationUrl": ("notifications", "no notice reaches the reviewers"),
    "scheduleOutcomeUrl": ("schedule/outcomes", "TelePost shows no outcome and no recover button"),
    "refetchOutcomeUrl": ("refetch/outcomes", "TelePost's refetch button does not work"),
}
_REFETCH_FIELDS = {"refetch_request_id": "{{refetchRequestId}}", "target_id": "{{targetId}}"}


async def check_routes(settings: Settings) -> list[Section]:
    transport = Transport(settings.env)
    checks = [_RouteCheck(name, settings, transport) for name in settings.config.delivery.targets]
    try:
        return await asyncio.gather(*(check.run() for check in checks))
    finally:
        await transport.close()


class _RouteCheck:
    def __init__(self, name: str, settings: Settings, transport: Transport) -> None:
        self._name = name
        self._config, self._env = settings.config, settings.env
        self._transport = transport
        self._section = Section(f"route {name}")
        self._targets = [target for target in self._config.targets if name in target.routes]

    async def run(self) -> Section:
        section, route = self._section, self._config.delivery.targets[self._name]
        with section.trying():
            if not self._targets:
                section.ok("no target uses it, so it was not asked")
            elif isinstance(route, TelegramRoute):
                section.fail("nothing is sent to a telegram route", "Use httpMultipart.")
            elif isinstance(route, WebhookRoute):
                await self._webhook(route)
            else:
                await self._multipart(route)
        return section

    async def _webhook(self, route: WebhookRoute) -> None:
        secrets = [*route.headers.values(), route.token or "", route.signing_secret or ""]
        if self._has_variables([route.url, *secrets]):
            resolve_headers({**route.headers, "Authorization": route.token or ""}, self._env)
            redact = Redactor(
                self._env, urls=[route.url, self._config.network.proxy.url], headers=secrets
            )
            await self._reach(resolve_url("url", route.url, self._env), redact)

    async def _multipart(self, route: MultipartRoute) -> None:
        templates, secrets = _url_templates(route), route.headers.values()
        if not self._has_variables([*templates.values(), *secrets]):
            return
        urls = {
            key: resolve_url(key, template, self._env)
            for key, template in templates.items()
            if key == "url" or expand(template, self._env).strip()
        }
        headers = resolve_headers(route.headers, self._env)
        redact = Redactor(
            self._env, urls=[*templates.values(), self._config.network.proxy.url], headers=secrets
        )
        classifier = Classifier(route.ack or Ack(), redact, token_remedy(secrets))
        if ready := urls.get("readinessUrl"):
            self._judge(classifier.readiness(await self._ask("GET", ready)), "it is ready")
        if API_PATH.fullmatch(urls["url"].path):
            self._account(await self._ask("GET", _beside(urls["url"], "me"), headers), classifier)
            self._wiring(route, urls)
        else:
            await self._reach(urls["url"], redact)

    def _has_variables(self, texts: list[str]) -> bool:
        names = dict.fromkeys(name for text in texts for name in references(text))
        unset = [UnsetVariable(name) for name in names if name not in self._env]
        for error in unset:
            self._section.fail(error.problem, error.remedy)
        return not unset

    async def _reach(self, url: httpx.URL, redact: Redactor) -> None:
        reply = await self._ask("HEAD", url)
        if self._judge(reachability(reply, redact), "it takes connections"):
            remedy = "Send a work with `pixrelay run`, then look at `pixrelay deliveries`."
            self._section.add("unknown", "only a real delivery can test its token", remedy)

    def _account(self, reply: Reply | NoReply, classifier: Classifier) -> None:
        section = self._section
        if not self._judge(classifier.account(reply, submitting=True)):
            return
        assert isinstance(reply, Reply)
        used = value_at(reply.json, "data.submissions_last_hour")
        limit = value_at(reply.json, "data.rate_limit_per_hour")
        if not (reply.is_success and isinstance(used, int) and isinstance(limit, int)):
            section.fail(
                f"GET /me is answered with {reply.status}, and not as TelePost answers it",
                "Correct the route's url. Behind the multi-bot router it has /api/<bot>/v1.",
            )
            return
        quota = f"{used} of {limit} submissions used this hour" if limit > 0 else "no hourly limit"
        section.ok(f"TelePost accepts its token: {quota}")
        for schedule, works in _works_per_slot(self._config, self._name):
            if 0 < limit < works:
                section.warn(
                    f"schedule {schedule} can send {works} works, but TelePost takes {limit} "
                    "an hour, so the rest will wait",
                    "Raise TelePost's SUBMIT_LIMIT_PER_HOUR, or lower the targets' limit.",
                )

    def _wiring(self, route: MultipartRoute, urls: Mapping[str, httpx.URL]) -> None:
        section, before = self._section, len(self._section.findings)
        # Notices and outcomes go to a target's first route only.
        leading = [target for target in self._targets if target.routes[0] == self._name]
        for key, (path, loss) in _TELEPOST_PATHS.items() if leading else ():
            remedy = f"Set {key} to the route's url, with {path} in place of submissions."
            if key not in urls:
                section.warn(f"it has no {key}, so {loss}", remedy)
            elif urls[key].copy_with(query=None) != _beside(
                urls["url"].copy_with(query=None), path
            ):
                section.warn(f"its {key} is not that of the TelePost that gets the works", remedy)
        for field, value in _REFETCH_FIELDS.items() if "refetchOutcomeUrl" in urls else ():
            if any(
                (route.fields | target.delivery.fields).get(field)
                not in (value, target.id if field == "target_id" else value)
                for target in leading
            ):
                section.warn(
                    f"its field {field} is missing or wrong, so the refetch button does not work",
                    f'Add "{field}": "{value}" to the route\'s fields.',
                )
        if leading and len(section.findings) == before:
            section.ok("it is wired for notices, outcomes and refetches")

    def _judge(self, fault: Blocked | None, otherwise: str = "") -> bool:
        if fault:
            status = self._section.warn if fault.cause == "rate_limited" else self._section.fail
            status(fault.problem, fault.remedy)
        elif otherwise:
            self._section.ok(otherwise)
        return fault is None

    async def _ask(
        self, method: str, url: httpx.URL, headers: Mapping[str, str] | None = None
    ) -> Reply | NoReply:
        proxy = self._config.network.proxy
        return await self._transport.exchange(
            method, url, headers=headers, proxy=proxy, timeout_s=_TIMEOUT_S
        )


def _url_templates(route: MultipartRoute) -> dict[str, str]:
    templates = {
        "url": route.url,
        "readinessUrl": route.readiness_url,
        "notificationUrl": route.notification_url,
        "scheduleOutcomeUrl": route.schedule_outcome_url,
        "refetchOutcomeUrl": route.refetch_outcome_url,
    }
    return {key: template for key, template in templates.items() if template}


def _beside(submissions: httpx.URL, path: str) -> httpx.URL:
    base = API_PATH.sub(r"\1", submissions.raw_path.partition(b"?")[0].decode())
    return submissions.copy_with(path=f"{base}/{path}")


def _works_per_slot(config: Config, route: str) -> Iterator[tuple[str, int]]:
    for schedule in config.schedules:
        if schedule.enabled:
            targets = config.targets_of(schedule).values()
            yield schedule.id, sum(each.limit or 1 for each in targets if route in each.routes)
