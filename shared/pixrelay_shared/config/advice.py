"""Warnings about a valid config that would post a work twice, or that TelePost would refuse."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from pixrelay_shared.config.model import Config
from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.routes import MultipartRoute, Route, TelegramRoute, WebhookRoute
from pixrelay_shared.config.targets import Target
from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.config.variables import TEMPLATE_VARIABLE, UnsetVariable, expand, references
from pixrelay_shared.events.values import FieldValue

# TelePost puts the id in a button, and Telegram limits a button's data.
MAX_TARGET_ID_BYTES = 42
MAX_OUTCOME_TARGETS = 20
_NO_BUTTONS = "TelePost's refetch and recover buttons do not work"
_NAMES_THE_WORK = {"idempotencyKey", "workId", "pixivId", "link"}
_REVIEW_MARKS = {"link": "{{link}}", "source_ref": "{{slotId}}", "target_id": "{{targetId}}"}


def advise(config: Config, env: Mapping[str, str], findings: Findings) -> None:
    routes = config.delivery.targets
    used = {name for target in config.targets for name in target.routes}
    for name, route in routes.items():
        path = f"delivery.targets.{name}"
        if isinstance(route, TelegramRoute):
            findings.warn(path, "nothing is sent to a telegram route; use httpMultipart")
        elif name in used:
            _advise_on_variables(_expanded_texts(route), env, path, findings)
    for name, route in config.delivery.followed.items():
        if not references(route.url) and not API_PATH.fullmatch(urlsplit(route.url).path):
            findings.warn(
                f"delivery.targets.{name}.followReviews",
                "finds no verdict, since the url is not that of TelePost's API",
            )
    for index, target in enumerate(config.targets):
        _advise_on_target(target, routes, f"targets[{index}]", findings)
        if target.routes and (preview := target.delivery.rich_novel_preview):
            texts = iter([preview.url, *preview.headers.values()])
            path = f"targets[{index}].delivery.richNovelPreview"
            _advise_on_variables(texts, env, path, findings)
    _advise_on_schedules(config, findings)


def _advise_on_schedules(config: Config, findings: Findings) -> None:
    runtime = config.scheduler_runtime
    if (runtime.mode == "external" or runtime.trigger.enabled) and not runtime.trigger.token:
        findings.warn(
            "schedulerRuntime.trigger.token",
            "is not set, so every trigger is refused; set SCHEDULER_TRIGGER_TOKEN",
        )
    reporting = {
        name
        for name, route in config.delivery.targets.items()
        if isinstance(route, MultipartRoute) and route.schedule_outcome_url
    }
    for schedule in config.schedules:
        targets = config.targets_of(schedule).values()
        if len(targets) > MAX_OUTCOME_TARGETS and any(reporting & {*t.routes} for t in targets):
            findings.warn(
                "targets",
                f'schedule "{schedule.id}" has {len(targets)} targets, but TelePost shows '
                f"the outcome of only {MAX_OUTCOME_TARGETS}",
            )


def _expanded_texts(route: MultipartRoute | WebhookRoute) -> Iterator[str | None]:
    yield route.url
    yield from route.headers.values()
    if isinstance(route, WebhookRoute):
        yield from (route.token, route.signing_secret)
    else:
        yield from (route.readiness_url, route.notification_url)
        yield from (route.refetch_outcome_url, route.schedule_outcome_url)


def _advise_on_variables(
    texts: Iterator[str | None], env: Mapping[str, str], path: str, findings: Findings
) -> None:
    for name in (name for text in texts for name in references(text or "")):
        if name not in env:
            findings.warn(path, f"{name} is not set; the delivery service needs it")
        elif not env[name]:
            findings.warn(path, f"{name} is empty")


def _advise_on_target(
    target: Target, routes: Mapping[str, Route], path: str, findings: Findings
) -> None:
    if not target.routes and (target.delivery.target or target.delivery.targets):
        findings.warn(f"{path}.delivery", 'nothing is delivered without "storageMode": "cache"')
    if target.language_filter and not target.detect_language:
        passes = "no novel passes" if target.strict_language_filter else "every novel passes"
        findings.warn(f"{path}.detectLanguage", f"is false, so {passes} the languageFilter")
    first = routes[target.routes[0]] if target.routes else None
    can_notify = isinstance(first, MultipartRoute) and first.notification_url
    if target.no_match_policy.notify and not can_notify:
        findings.warn(
            f"{path}.noMatchPolicy.notify",
            "no notice is sent unless the first route is httpMultipart with a notificationUrl",
        )
    for name in target.routes:
        if isinstance(route := routes[name], MultipartRoute):
            _advise_on_submission(target, path, route, f"delivery.targets.{name}", findings)


def _advise_on_submission(
    target: Target, target_path: str, route: MultipartRoute, route_path: str, findings: Findings
) -> None:
    fields = route.fields | target.delivery.fields

    def warn(field: str, message: str) -> None:
        owner = f"{target_path}.delivery" if field in target.delivery.fields else route_path
        findings.warn(f"{owner}.fields.{field}", message)

    if "idempotency_key" in fields:
        if not _NAMES_THE_WORK & {*TEMPLATE_VARIABLE.findall(str(fields["idempotency_key"]))}:
            warn(
                "idempotency_key",
                "does not name the work, so TelePost takes new works for repeats; "
                "use {{idempotencyKey}}",
            )
    elif not route.auto_idempotency_key:
        findings.warn(
            f"{route_path}.autoIdempotencyKey",
            "is false and there is no idempotency_key field, so a retry can post a work twice",
        )
    elif "idempotencyKey" in fields:
        warn("idempotencyKey", "TelePost ignores this spelling; name it idempotency_key")
    if not fields.get("tags"):
        warn("tags", 'TelePost refuses a submission without tags; add "{{workTags}}"')
    if route.array_format != "comma":
        findings.warn(f"{route_path}.arrayFormat", 'TelePost reads only "comma" correctly')
    if target.id and len(target.id.encode()) > MAX_TARGET_ID_BYTES:
        findings.warn(
            f"{target_path}.id",
            f"is over {MAX_TARGET_ID_BYTES} bytes, so TelePost cannot post its retry buttons",
        )


def _unfindable(config: Config, env: Mapping[str, str]) -> Iterator[Problem]:
    """Routes to TelePost on which the review of a lost answer cannot be looked up."""
    for name, route in config.delivery.targets.items():
        if not (isinstance(route, MultipartRoute) and _is_telepost(route.url, env)):
            continue
        fields = [route.fields | t.delivery.fields for t in config.targets if name in t.routes]
        lacking = [
            f'"{field}": "{usual}"'
            for field, usual in _REVIEW_MARKS.items()
            if not all(_is_a_mark(field, each.get(field)) for each in fields)
        ]
        if lacking:
            yield Problem(
                f"delivery.targets.{name}.fields",
                "if TelePost's answer is lost, its review cannot be found and a rejected work "
                f"gets a second card; add {', '.join(lacking)}",
            )


def _is_telepost(url: str, env: Mapping[str, str]) -> bool:
    with suppress(UnsetVariable):
        url = expand(url, env)
    return API_PATH.fullmatch(url.strip().partition("?")[0]) is not None


def _is_a_mark(field: str, value: FieldValue | None) -> bool:
    if field == "link":
        return not _NAMES_THE_WORK.isdisjoint(TEMPLATE_VARIABLE.findall(str(value)))
    return value is not None and bool(str(value).strip())


def silences(config: Config, env: Mapping[str, str]) -> Iterator[Problem]:
    """Set-ups that work, but in which nobody would hear of a fault."""
    yield from _unfindable(config, env)
    runtime = config.scheduler_runtime
    enabled = [schedule for schedule in config.schedules if schedule.enabled]
    targets = [target for each in enabled for target in config.targets_of(each).values()]
    routes = {name: config.delivery.targets[name] for t in targets for name in t.routes[:1]}
    for name, route in routes.items():
        if not (isinstance(route, MultipartRoute) and route.notification_url):
            yield Problem(
                f"delivery.targets.{name}",
                "has no notificationUrl, so notices of failures, dead letters and a stopped "
                "schedule reach only the log",
            )
    if enabled and runtime.mode == "external":
        yield Problem(
            "schedulerRuntime.mode", "is external, so nothing runs without an outside clock"
        )
    if any(
        isinstance(each, MultipartRoute) and each.refetch_outcome_url for each in routes.values()
    ):
        if not (runtime.mode == "external" or runtime.trigger.enabled):
            yield Problem("schedulerRuntime.trigger.enabled", f"is false, so {_NO_BUTTONS}")
        elif not env.get("PIXIVFLOW_REFETCH_TOKEN", "").strip():
            yield Problem("PIXIVFLOW_REFETCH_TOKEN", f"is not set, so {_NO_BUTTONS}")
