"""Warnings about a valid config that will not do what its author expects."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from pixrelay_shared.config.model import Config
from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.routes import Route
from pixrelay_shared.config.routes.discord import DiscordRoute, advise_on_discord
from pixrelay_shared.config.routes.telegram_channel import TelegramChannelRoute
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.targets import Target
from pixrelay_shared.config.telepost_limits import MAX_OUTCOME_TARGETS
from pixrelay_shared.config.tracing import tracing_problem
from pixrelay_shared.config.value_advice import (
    advise_on_accepted_tokens,
    advise_on_token,
    advise_on_values,
)
from pixrelay_shared.config.variables import UnsetVariable, expand
from pixrelay_shared.events.request import REFETCH_OUTCOME

_NO_BUTTONS = "TelePost's refetch and recover buttons do not work"


def advise(config: Config, env: Mapping[str, str], findings: Findings) -> None:
    routes = config.delivery.targets
    for name, route in routes.items():
        if config.targets_using(name):
            _advise_on_variables(route, env, f"delivery.targets.{name}", findings)
            for key, why in route.misfits(env):
                findings.warn(f"delivery.targets.{name}.{key}", why)
        route.advise(f"delivery.targets.{name}", findings)
        advise_on_discord(route, env, f"delivery.targets.{name}", findings)
    for index, target in enumerate(config.targets):
        _advise_on_target(target, routes, f"targets[{index}]", findings)
        if target.routes and (preview := target.delivery.rich_novel_preview):
            path = f"targets[{index}].delivery.richNovelPreview"
            _advise_on_variables(preview, env, path, findings)
    for index, subscription in enumerate(config.subscriptions):
        _advise_on_variables(subscription, env, f"subscriptions[{index}]", findings)
        subscription.advise(env, findings)
    _advise_on_shared_chats(config, env, findings)
    _advise_on_learning(config, findings)
    _advise_on_schedules(config, findings)
    if problem := tracing_problem(env):
        findings.warn(problem.path, problem.message)
    _advise_on_variables(config.alerts, env, "alerts", findings, user="each service")
    _advise_on_tokens(config, env, findings)


def _advise_on_shared_chats(config: Config, env: Mapping[str, str], findings: Findings) -> None:
    """Warn of two routes that can post the same work to one chat, where no reviewer stops it."""
    first: dict[tuple[str, str], str] = {}
    for name, route in config.delivery.targets.items():
        if not isinstance(route, TelegramChannelRoute | DiscordRoute):
            continue
        with suppress(UnsetVariable):
            chat, kinds = expand(route.address, env), (t.type for t in config.targets_using(name))
            others = [first.setdefault((chat, kind), name) for kind in kinds]
            if other := next((each for each in others if each != name), None):
                findings.warn(
                    f"delivery.targets.{name}",
                    f'posts to the same chat as "{other}", and each route has its own history, so '
                    "a work that both pick is posted twice; give their targets one route",
                )


def _advise_on_learning(config: Config, findings: Findings) -> None:
    for index, target in enumerate(config.targets):
        path = f"targets[{index}].learnFromReviews.enabled"
        if target.learn_from_reviews.enabled and not target.routes:
            findings.warn(path, "needs a route with followReviews, and this target only downloads")
        elif config.learns(target) and not {*target.routes} & {*config.delivery.followed}:
            findings.warn(
                path if target.learn_from_reviews.enabled else "learnFromReviews.enabled",
                f"needs followReviews, which no route of targets[{index}] has, so it learns "
                'nothing; give its route to TelePost "followReviews": {"enabled": true}',
            )
    if config.learn_from_reviews.enabled and not any(map(config.learns, config.targets)):
        findings.warn(
            "learnFromReviews.enabled",
            "applies to no target; it is for those in search, ranking, topic or related mode "
            "that have a route with followReviews",
        )


def _advise_on_schedules(config: Config, findings: Findings) -> None:
    runtime = config.scheduler_runtime
    if (runtime.mode == "external" or runtime.trigger.enabled) and not runtime.trigger.token:
        findings.warn(
            "schedulerRuntime.trigger.token",
            "is not set, so every trigger is refused; set SCHEDULER_TRIGGER_TOKEN",
        )
    reporting = {name for name, route in config.delivery.targets.items() if route.takes("summary")}
    for schedule in config.schedules:
        targets = config.targets_of(schedule).values()
        if len(targets) > MAX_OUTCOME_TARGETS and any(reporting & {*t.routes} for t in targets):
            findings.warn(
                "targets",
                f'schedule "{schedule.id}" has {len(targets)} targets, but TelePost shows '
                f"the outcome of only {MAX_OUTCOME_TARGETS}",
            )


def _advise_on_variables(
    section: Section,
    env: Mapping[str, str],
    path: str,
    findings: Findings,
    user: str = "the delivery service",
) -> None:
    for name in section.variables():
        if name not in env:
            findings.warn(path, f"{name} is not set; {user} needs it")
        elif not env[name]:
            findings.warn(path, f"{name} is empty")
    advise_on_values(section, env, path, findings)


def _advise_on_tokens(config: Config, env: Mapping[str, str], findings: Findings) -> None:
    def source(value: str, variable: str, key: str) -> str:
        return f"${variable}" if env.get(variable, "").strip() == value else key

    if token := config.pixiv.refresh_token:
        advise_on_token(token, source(token, "PIXIV_REFRESH_TOKEN", "pixiv.refreshToken"), findings)
    if token := config.scheduler_runtime.trigger.token:
        path = source(token, "SCHEDULER_TRIGGER_TOKEN", "schedulerRuntime.trigger.token")
        advise_on_accepted_tokens(token, path, findings)
    for name in ("PIXIVFLOW_REFETCH_TOKEN", "PIXRELAY_ADMIN_TOKEN", "PIXRELAY_READ_TOKEN"):
        advise_on_accepted_tokens(env.get(name, ""), f"${name}", findings)


def _advise_on_target(
    target: Target, routes: Mapping[str, Route], path: str, findings: Findings
) -> None:
    if not target.routes and (target.delivery.target or target.delivery.targets):
        findings.warn(f"{path}.delivery", 'nothing is delivered without "storageMode": "cache"')
    if target.language_filter and not target.detect_language:
        passes = "no novel passes" if target.strict_language_filter else "every novel passes"
        findings.warn(f"{path}.detectLanguage", f"is false, so {passes} the languageFilter")
    if target.is_feed and not target.id:
        findings.warn(f"{path}.id", "is not set, so the target loses its place if it is moved")
    if target.tag and target.source in ("artists", "following", "bookmarks", "related"):
        findings.warn(
            f"{path}.tag",
            f"filters nothing in {target.mode} mode; for that, use candidateSelection.requiredTags",
        )
    is_followed = any(routes[name].follow_days for name in target.routes)
    if target.source == "related" and not (target.related_to or is_followed):
        findings.warn(
            f"{path}.relatedTo",
            "is not set, and none of the target's routes follows reviews, so nothing is found",
        )
    can_notify = target.routes and routes[target.routes[0]].takes("notice")
    if target.no_match_policy.notify and not can_notify:
        findings.warn(
            f"{path}.noMatchPolicy.notify",
            "no notice is sent unless the first route is httpMultipart with a notificationUrl",
        )
    for name in target.routes:
        routes[name].advise_on_target(f"delivery.targets.{name}", target, path, findings)


def blind_spots(config: Config, env: Mapping[str, str]) -> Iterator[Problem]:
    """Yield the set-ups that work, but in which nobody would hear of a fault."""
    for name, route in config.delivery.targets.items():
        yield from route.blind_spots(f"delivery.targets.{name}", config.targets_using(name), env)
    runtime = config.scheduler_runtime
    enabled = [schedule for schedule in config.schedules if schedule.enabled]
    targets = [target for each in enabled for target in config.targets_of(each).values()]
    routes = {name: config.delivery.targets[name] for t in targets for name in t.routes[:1]}
    for name, route in routes.items():
        if not (route.takes("notice") or config.alerts.apprise_urls):
            yield Problem(
                f"delivery.targets.{name}",
                f"{route.why_no_notices}, so notices of failures, dead letters and a stopped "
                "schedule reach only the log files",
            )
    if enabled and runtime.mode == "external":
        yield Problem(
            "schedulerRuntime.mode", "is external, so nothing runs without an outside clock"
        )
    if any(route.takes(REFETCH_OUTCOME) for route in routes.values()):
        if not (runtime.mode == "external" or runtime.trigger.enabled):
            yield Problem("schedulerRuntime.trigger.enabled", f"is false, so {_NO_BUTTONS}")
        elif not env.get("PIXIVFLOW_REFETCH_TOKEN", "").strip():
            yield Problem("PIXIVFLOW_REFETCH_TOKEN", f"is not set, so {_NO_BUTTONS}")
