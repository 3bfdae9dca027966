"""Checks a refetch or a recovery against the config, and plans its slot."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from pixrelay_scheduler.jobs.protocol import CandidateSearchParams, JobRefused
from pixrelay_scheduler.selection.rules import allows_r18
from pixrelay_scheduler.slots.plan import plan_slot
from pixrelay_scheduler.slots.words import Words
from pixrelay_shared.config import Config, Schedule, Target
from pixrelay_shared.events.request import REFETCH_OUTCOME
from pixrelay_shared.events.slot import ManualRequest, SlotOpened

JobKind = Literal["refetch", "recovery"]

_MOST_WORKS = 100
_LONGEST_DEADLINE_MS = 30 * 24 * 3600 * 1000
_RELAXED_FACTOR = 3
_REFETCH_NAME = Words("审核群重抓", "Refetch from the review chat")
_RECOVERY_NAMES = {
    "normal": Words("手动恢复（再试一次）", "Manual recovery (one more try)"),
    "relaxed": Words("手动恢复（放宽条件重试）", "Manual recovery (relaxed limits)"),
}


def plan_refetch(
    request: ManualRequest,
    params: CandidateSearchParams,
    deadline_ms: int | None,
    config: Config,
    now: datetime,
) -> SlotOpened:
    if params.source.account not in (None, config.pixiv.account_id, "default"):
        raise _invalid(400, "account_unavailable", "this service uses another Pixiv account")
    target_id = params.target_id or _only_wired_target(config)
    schedule, target = _find(config, target_id, "refetch")
    constraints = params.constraints
    if constraints.work_types and target.type not in constraints.work_types:
        raise _invalid(400, "work_type_not_available", f"the target's works are {target.type}s")
    # One card is replaced by one work, whatever the target's own limit.
    limit = min(constraints.limit or 1, _MOST_WORKS)
    slot = plan_slot(
        config,
        schedule,
        slot_id=f"{schedule.id}@manual-{request.key.lower()}",
        kind="refetch",
        trigger="manual",
        occurrence_at=now,
        now=now,
        name=_REFETCH_NAME[config.language],
        targets={target_id: _narrowed(target, params, limit)},
    )
    works = (str(each.id) for each in constraints.exclude if each.kind != "tag")
    cell = replace(
        slot.cells[0],
        limit=limit,
        # Another TelePost would refuse the id of a refetch that is not its own.
        routes=slot.cells[0].routes[:1],
        excluded_works=tuple(works),
        excluded_tags=tuple(str(each.id) for each in constraints.exclude if each.kind == "tag"),
    )
    rules = slot.rules
    if deadline_ms:
        allowed = timedelta(milliseconds=min(deadline_ms, _LONGEST_DEADLINE_MS))
        rules = replace(rules, deadline_at=now + allowed)
    return replace(slot, request=request, cells=(cell,), rules=rules, not_before=now)


def plan_recovery(
    request: ManualRequest, target_id: str, config: Config, now: datetime
) -> SlotOpened:
    schedule, target = _find(config, target_id, "recovery")
    is_relaxed = request.retry_mode == "relaxed"
    slot = plan_slot(
        config,
        schedule,
        slot_id=f"{schedule.id}@recover-{request.key.lower()}",
        kind="recovery",
        trigger="manual",
        occurrence_at=now,
        now=now,
        name=_RECOVERY_NAMES[request.retry_mode][config.language],
        targets={target_id: relaxed(target) if is_relaxed else target},
    )
    cell = replace(slot.cells[0], scan_factor=_RELAXED_FACTOR if is_relaxed else 1)
    return replace(slot, request=request, cells=(cell,), not_before=now)


def _narrowed(target: Target, params: CandidateSearchParams, limit: int) -> Target:
    if scan_limit := params.constraints.scan_limit:
        target = replace(target, candidate_scan_limit=max(min(scan_limit, _MOST_WORKS), limit))
    if query := params.query:
        return replace(
            target,
            mode="search",
            tag=" ".join(query.tags),
            tag_relation="or" if query.expand else "and",
            r18=allows_r18(target),
            filter_tag=None,
            illust_id=None,
            novel_id=None,
            series_id=None,
            manga_series_id=None,
            user_id=None,
        )
    return target


def relaxed(target: Target) -> Target:
    """Widen a target for a relaxed recovery."""
    lookback_days = min(max(target.no_match_policy.lookback_days * _RELAXED_FACTOR, 1), 7)
    return replace(
        target,
        no_match_policy=replace(target.no_match_policy, lookback_days=lookback_days),
        language_candidate_limit=min(2 * target.language_candidate_limit, _MOST_WORKS),
    )


def _scheduled(config: Config) -> list[tuple[Schedule, str, Target]]:
    return [
        (schedule, target_id, target)
        for schedule in config.schedules
        if schedule.enabled
        for target_id, target in config.targets_of(schedule).items()
    ]


def _find(config: Config, target_id: str, kind: JobKind) -> tuple[Schedule, Target]:
    found = [(schedule, target) for schedule, id, target in _scheduled(config) if id == target_id]
    if not found:
        raise _invalid(404, "unknown_target", "no enabled schedule has this target")
    if len(found) > 1:
        raise _invalid(409, "ambiguous_target", "several enabled schedules have this target")
    schedule, target = found[0]
    if missing := _missing_wiring(config, target, kind):
        raise missing
    return schedule, target


def _only_wired_target(config: Config) -> str:
    scheduled = _scheduled(config)
    wired = {id for _, id, target in scheduled if not _missing_wiring(config, target, "refetch")}
    if not wired:
        raise _invalid(400, "no_eligible_target", "no scheduled target is wired for refetch")
    if len(wired) > 1:
        raise _invalid(409, "ambiguous_target", "several targets take refetches; give target_id")
    return wired.pop()


def _missing_wiring(config: Config, target: Target, kind: JobKind) -> JobRefused | None:
    route = config.delivery.targets[target.routes[0]] if target.routes else None
    key = "refetchOutcomeUrl" if kind == "refetch" else "scheduleOutcomeUrl"
    if not (route and route.takes(REFETCH_OUTCOME if kind == "refetch" else "summary")):
        message = f"the target's first route must be httpMultipart with a {key}"
        return JobRefused(500, "internal_error", message, reason="delivery_outcome_not_configured")
    field = route.fields_for(target).get("refetch_request_id")
    if kind == "refetch" and field != "{{refetchRequestId}}":
        message = 'the route needs the field "refetch_request_id": "{{refetchRequestId}}"'
        reason = "delivery_correlation_field_not_configured"
        return JobRefused(500, "internal_error", message, reason=reason)
    return None


def _invalid(status: int, reason: str, message: str) -> JobRefused:
    return JobRefused(status, "invalid_params", message, reason=reason)
