"""Checks the rules that concern more than one key."""

import re
from collections.abc import Iterable
from zoneinfo import available_timezones

import msgspec

from pixrelay_shared.config.cron import Cron, InvalidCron, UnknownZone, load_zone
from pixrelay_shared.config.dates import is_span, stated_days
from pixrelay_shared.config.model import Config, Proxy, Schedule, Storage
from pixrelay_shared.config.problems import Findings, did_you_mean, quoted
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.config.section import check_headers
from pixrelay_shared.config.subscriptions import check_subscriptions
from pixrelay_shared.config.targets import Target
from pixrelay_shared.config.templates import check_templates

# A slot's first event holds all its targets, and an event in NATS is at most 1 MiB.
MAX_SLOT_TARGETS = 500
MAX_SLOT_BYTES = 768 * 1024
MAX_ARTISTS = 200  # each costs a request in every slot
_LONGEST_ROUTE_NAME = 2000  # bytes, of the 2,700 that an entry of PostgreSQL's indexes holds
_PLAN_BYTES = 250  # what that event adds for each target, and for each of its routes


def check(config: Config, findings: Findings) -> None:
    _check_proxy(config.network.proxy, findings)
    if config.download.min_concurrency > (concurrency := config.download.concurrency):
        findings.warn("download.minConcurrency", f"is over concurrency; {concurrency} is used")
    if config.storage.database_path.name != Storage().database_path.name:
        findings.warn("storage.databasePath", "only its directory is used, for pixrelay's state")
    runtime = config.scheduler_runtime
    mode_is_known = not findings.refused("schedulerRuntime.mode")
    if runtime.exit_when_idle and runtime.mode != "external" and mode_is_known:
        findings.error("schedulerRuntime.exitWhenIdle", 'needs "mode": "external"')
    if config.delivery.outbox_retry_max_ms < (base := config.delivery.outbox_retry_base_ms):
        findings.error("delivery.outboxRetryMaxMs", f"must be at least outboxRetryBaseMs ({base})")

    for name, route in config.delivery.targets.items():
        route.check(f"delivery.targets.{name}", findings)
        _check_route_name(name, findings)
    _check_unique((each.id for each in config.subscriptions), "subscriptions", findings)
    check_subscriptions(config.subscriptions, list(config.delivery.targets), findings)
    _check_unique((target.id for target in config.targets), "targets", findings)
    for index, target in enumerate(config.targets):
        _check_source(target, f"targets[{index}]", findings)
        _check_destination(target, config, f"targets[{index}].delivery", findings)
    _check_unique((schedule.id for schedule in config.schedules), "schedules", findings)
    for index, schedule in enumerate(config.schedules):
        check_clock(schedule, f"schedules[{index}]", findings)
        _check_members(schedule, config, f"schedules[{index}].targetIds", findings)
    _check_slot_sizes(config, findings)


def _check_route_name(name: str, findings: Findings) -> None:
    """Only warn, since a long name works if PostgreSQL can compress it."""
    if len(name.encode(errors="surrogatepass")) > _LONGEST_ROUTE_NAME:
        problem = f"a route's name is over {_LONGEST_ROUTE_NAME:,} bytes"
        findings.warn("delivery.targets", f"{problem}, which can stop PostgreSQL's tables; cut it")


def _check_slot_sizes(config: Config, findings: Findings) -> None:
    sizes = {id(target): _planned_bytes(target, config) for target in config.targets}
    if len(sizes) <= MAX_SLOT_TARGETS and sum(sizes.values()) <= MAX_SLOT_BYTES:
        return
    for index, schedule in enumerate(config.schedules):
        named = set(schedule.target_ids)
        members = [sizes[id(each)] for each in config.targets if not named or each.id in named]
        if len(members) > MAX_SLOT_TARGETS:
            excess = f"{len(members):,} targets, and a slot holds {MAX_SLOT_TARGETS}"
        elif sum(members) > MAX_SLOT_BYTES:
            excess = (
                f"{sum(members) >> 10:,} KiB of targets, and a slot holds {MAX_SLOT_BYTES >> 10}"
            )
        else:
            continue
        report = findings.error if schedule.enabled else findings.warn
        report(f"schedules[{index}]", f"runs {excess}; split it with targetIds, or shorten them")


def _planned_bytes(target: Target, config: Config) -> int:
    routes = [config.delivery.targets.get(name) for name in target.routes]
    keys = [route.fields_for(target).get("idempotency_key") for route in routes if route]
    planned = (target.without_secrets(), target.id, target.routes, target.delivery.fields, keys)
    return len(msgspec.json.encode(planned)) + _PLAN_BYTES * (1 + len(routes))


def check_clock(schedule: Schedule, path: str, findings: Findings) -> None:
    try:
        load_zone(schedule.timezone)
    except UnknownZone:
        hint = did_you_mean(schedule.timezone, available_timezones())
        findings.error(
            f"{path}.timezone",
            f"must be an IANA time zone such as Asia/Tokyo, not {quoted(schedule.timezone)}{hint}",
        )
    if schedule.cron is None:
        if schedule.enabled:
            findings.error(f"{path}.cron", "is required when the schedule is enabled")
        return
    try:
        cron = Cron(schedule.cron, "UTC")
    except InvalidCron as invalid:
        report = findings.error if schedule.enabled else findings.warn
        report(f"{path}.cron", f"{invalid.problem}. {invalid.remedy}")
        return
    if cron.fires_twice_a_minute:
        findings.warn(f"{path}.cron", "fires more than once a minute, but a minute has one slot")


def _check_members(schedule: Schedule, config: Config, path: str, findings: Findings) -> None:
    known = [target.id for target in config.targets if target.id]
    for index, target_id in enumerate(schedule.target_ids):
        if target_id not in known and not findings.refused("targets"):
            hint = did_you_mean(target_id, known)
            findings.error(f"{path}[{index}]", f"no target has the id {quoted(target_id)}{hint}")


def _check_unique(ids: Iterable[str | None], path: str, findings: Findings) -> None:
    first: dict[str, int] = {}
    for index, id in enumerate(ids):
        if id and first.setdefault(id, index) != index:
            findings.error(f"{path}[{index}].id", f"{quoted(id)} is taken by {path}[{first[id]}]")


def _check_proxy(proxy: Proxy, findings: Findings) -> None:
    if not proxy.enabled:
        return
    if proxy.host is None:
        findings.error("network.proxy.host", "is required when the proxy is enabled")
    elif re.search(r"[\s/@?#]|^[^:]*:\d*$", proxy.host):
        findings.error("network.proxy.host", "must be a host alone, with no protocol or port")
    if proxy.port is None:
        findings.error("network.proxy.port", "is required when the proxy is enabled")
    elif not 1 <= proxy.port <= 65535:
        findings.error("network.proxy.port", f"must be from 1 to 65535, not {proxy.port}")


def _check_source(target: Target, path: str, findings: Findings) -> None:
    deciding = ("mode", "illustId", "novelId", "seriesId", "mangaSeriesId", "userId")
    blocks = (path, "targetDefaults")
    keys = (f"{block}.{key}" for block in blocks for key in (*deciding, "topicProfile.primary"))
    required = {
        "search": ("tag", target.tag),
        "topic": ("topic", target.topic_name),
        "artists": ("userIds", target.user_ids),
        "bookmarks": ("userId", target.user_id),
    }
    key, value = required.get(target.source, ("", True))
    if not value and not any(map(findings.refused, keys)):
        findings.error(f"{path}.{key}", f"is required in {target.mode} mode")
    if len(target.user_ids) > MAX_ARTISTS:
        remedy = 'split the target, or follow them on Pixiv and use "mode": "following"'
        findings.error(f"{path}.userIds", f"holds over {MAX_ARTISTS} artists; {remedy}")
    if target.source == "related" and target.type == "novel":
        findings.error(f"{path}.mode", "cannot be related for novels, since Pixiv lists none")
    if target.search_text and not parse_search(target.search_text).wanted:
        key = "tag" if target.mode == "search" else "filterTag"
        findings.warn(f"{path}.{key}", "has no word to search for; a word after - is left out")
    if target.random and target.candidate_selection.preferred_tags:
        findings.error(f"{path}.candidateSelection.preferredTags", "cannot be used with random")

    start, end = target.start_date or "", target.end_date or ""
    if is_span(start) and stated_days(start) is None:
        findings.warn(f"{path}.startDate", f"{quoted(start)} means 7 days; write LAST_N_DAYS:n")
    if start[:1].isdigit() and end[:1].isdigit() and start > end:
        findings.warn(f"{path}.endDate", "is before startDate, so no work can match")


def _check_destination(target: Target, config: Config, path: str, findings: Findings) -> None:
    delivery = target.delivery
    check_templates(delivery.fields, f"{path}.fields", findings)
    if preview := delivery.rich_novel_preview:
        check_headers(preview.headers, f"{path}.richNovelPreview.headers", findings)
    if target.storage_mode != "cache":
        return
    named = {f"{path}.targets[{index}]": name for index, name in enumerate(delivery.targets)}
    if not named and delivery.target:
        named[f"{path}.target"] = delivery.target
    if not named and not findings.refused(f"{path}.targets"):
        findings.error(f"{path}.target", 'is required with "storageMode": "cache"')
    for where, name in named.items():
        if name.strip() not in config.delivery.targets and not findings.refused("delivery.targets"):
            hint = did_you_mean(name, config.delivery.targets)
            findings.error(where, f"delivery.targets has no route {quoted(name)}{hint}")
