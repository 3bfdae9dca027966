"""Plans a slot: copies what it needs from the current config into its `SlotOpened` event."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from pixrelay_shared.config import Config, Route, Schedule, Target
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.events.slot import (
    CellPlan,
    RoutePlan,
    ScheduleLimits,
    SlotKind,
    SlotOpened,
    SlotRules,
    TriggerSource,
)

# With the default download.retryDelay, a cell that Pixiv failed runs again after 30 s and 2 min.
_RETRY_DELAY_FACTORS = (15, 60)
# An occurrence runs once, so a backfill sits an outage out, for 2 hours a slot by default.
_BACKFILL_DELAY_FACTORS = (*_RETRY_DELAY_FACTORS, 300, 1800, 1800)
_WHOLE_SERIES = 10_000
_DEFAULT_KEY = "{{idempotencyKey}}"


def scheduled_slot_id(schedule: Schedule, fire: datetime) -> str:
    return f"{schedule.id}@{fire.astimezone(ZoneInfo(schedule.timezone)):%Y-%m-%dT%H%M}"


def plan_slot(
    config: Config,
    schedule: Schedule,
    *,
    slot_id: str,
    kind: SlotKind,
    trigger: TriggerSource,
    occurrence_at: datetime,
    now: datetime,
    name: str | None = None,
    targets: Mapping[str, Target] | None = None,
    earliest_start: datetime | None = None,
) -> SlotOpened:
    local = occurrence_at.astimezone(ZoneInfo(schedule.timezone))
    targets = config.targets_of(schedule) if targets is None else targets
    return SlotOpened(
        slot_id=slot_id,
        schedule_id=schedule.id,
        kind=kind,
        trigger=trigger,
        name=name or f"{local:%H:%M}",
        local_date=local.date(),
        occurrence_at=occurrence_at,
        at=now,
        not_before=max(now, earliest_start or now) + timedelta(milliseconds=config.initial_delay),
        rules=_rules(config, schedule, kind, trigger),
        cells=tuple(_plan_cell(config, id, target) for id, target in targets.items()),
        limits=_limits(config, schedule) if kind == "scheduled" else None,
    )


def with_destinations(slot: SlotOpened, directory: Directory) -> SlotOpened:
    """Record where each route's history is kept, so that a later rename leaves the slot alone."""

    def placed(route: RoutePlan) -> RoutePlan:
        scope = directory.scope(route.name)
        if scope.history == (route.name,):
            return route
        return replace(route, owned_under=scope.owned_under, history=scope.history)

    cells = (replace(cell, routes=tuple(map(placed, cell.routes))) for cell in slot.cells)
    return replace(slot, cells=tuple(cells))


def credentials(config: Config) -> str:
    """Return a short hash of the Pixiv token, by which a new token is noticed."""
    return sha256((config.pixiv.refresh_token or "").encode()).hexdigest()[:8]


def _limits(config: Config, schedule: Schedule) -> ScheduleLimits:
    return ScheduleLimits(
        counts_openings=bool(schedule.max_executions or schedule.min_interval),
        max_executions=schedule.max_executions,
        max_failures=schedule.max_consecutive_failures,
        credentials=credentials(config),
    )


def target_of(cell: CellPlan) -> Target:
    return msgspec.convert(cell.target, Target)


def _rules(config: Config, schedule: Schedule, kind: SlotKind, trigger: TriggerSource) -> SlotRules:
    # Someone at a terminal would rather hear of an outage than sit through its retries.
    factors: tuple[int, ...] = () if kind in ("oneoff", "send") else _RETRY_DELAY_FACTORS
    if trigger == "backfill":
        factors = _BACKFILL_DELAY_FACTORS
    return SlotRules(
        stages=1 if kind in ("refetch", "send") else max(config.download.max_fallback_stages, 1),
        retry_delays_ms=tuple(config.download.retry_delay * factor for factor in factors),
        timeout_ms=schedule.timeout,
        progress_timeout_ms=schedule.progress_timeout_ms,
        queued_timeout_ms=config.scheduler_runtime.queued_timeout_ms,
        language=config.language,
    )


def _plan_cell(config: Config, target_id: str, target: Target) -> CellPlan:
    routes = {name: config.delivery.targets[name] for name in target.routes}
    return CellPlan(
        target_id=target_id,
        work_type=target.type,
        limit=limit_of(target),
        routes=tuple(_plan_route(name, route, target) for name, route in routes.items()),
        fields=target.delivery.fields,
        target=msgspec.to_builtins(target.without_secrets()),
        refusal=next(filter(None, (route.refusal(name) for name, route in routes.items())), None),
        notifies_when_empty=target.no_match_policy.notify,
    )


def limit_of(target: Target) -> int:
    match target.source:
        case "work":
            return 1
        case "novel_series" | "manga_series":
            return target.limit or _WHOLE_SERIES
        case source:
            return target.limit or (1 if source == "topic" else 10)


def _plan_route(name: str, route: Route, target: Target) -> RoutePlan:
    key = route.fields_for(target).get("idempotency_key")
    return RoutePlan(
        name=name,
        type=route.type_name(),
        key_template=key if isinstance(key, str) and key.strip() else _DEFAULT_KEY,
        takes_notices=route.takes("notice"),
        takes_summaries=route.takes("summary"),
    )
