"""The endpoints of TelePost's recover buttons, and of its refetch button's legacy transport."""

import re
from typing import Annotated, Literal

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody, PathParameter
from msgspec import Meta, Struct, field

from pixrelay_scheduler.jobs import views
from pixrelay_scheduler.jobs.plans import JobKind
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams, CorrelationId
from pixrelay_scheduler.jobs.store import Admission, JobStore
from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.slots.words import Words
from pixrelay_scheduler.web.api.auth import MANUAL_SECURITY, require_manual_token
from pixrelay_scheduler.web.params import BadRequest, body_of
from pixrelay_shared.events.slot import ManualRequest
from pixrelay_shared.events.values import Language
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import Refusal, answer
from pixrelay_shared.web.tokens import guard

_HEX = "[0-9a-fA-F]"
_UUID = f"^{_HEX}{{8}}-{_HEX}{{4}}-[1-8]{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}$"
_ADMISSION = {
    400: answer("The body is malformed."),
    404: answer("No enabled schedule has this target."),
    409: answer("Several schedules have this target, or the id belongs to another."),
    500: answer("The target's first route is not set up for this."),
}
_LOOKUP = {
    400: answer("The request id is not a UUID."),
    404: answer("This target has no request with this id."),
}

_RequestId = Annotated[str, PathParameter(schema_extra={"pattern": _UUID})]
Disposition = Literal["accepted", "queued", "already_completed"]
BusinessState = Literal[
    "recovery_running",
    "recovery_success",
    "recovery_duplicate_only",
    "recovery_no_candidate",
    "recovery_failed",
]


class RefetchBody(Struct, frozen=True, rename="camel"):
    """A request for a refetch."""

    request_id: Annotated[str, Meta(pattern=_UUID, max_length=36)]
    correlation_id: CorrelationId | None = None


class RecoverBody(RefetchBody, frozen=True):
    """A request for a recovery."""

    retry_mode: Literal["", "normal", "relaxed"] = "normal"


class Accepted(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The answer to a refetch or a recovery that is stored."""

    status: str
    slot_id: str
    disposition: Disposition
    retry_mode: str | None = None


class RefetchStatus(Struct, frozen=True, kw_only=True, rename="camel"):
    """The state of a refetch. Times are epoch milliseconds."""

    request_id: str
    slot_id: str
    state: str
    slot_status: str
    created_at: int
    started_at: int | None
    updated_at: int
    heartbeat_at: int
    lease_expires_at: int | None
    lease_active: bool
    claimed: bool
    attempt_count: int
    terminal_reason_code: str | None
    terminal_reason_message: str | None
    manual_request_id: str
    idempotency_key: str
    correlation_id: str | None


class RecoveryStatus(Struct, frozen=True, kw_only=True, rename="camel"):
    """The state of a recovery."""

    request_id: str
    target_id: str
    slot_id: str
    schedule_id: str
    state: str
    slot_status: str
    business_state: BusinessState = field(name="business_state")
    error_code: str | None
    message: str


def target_endpoints(runtime: Runtime, jobs: JobStore) -> Router:
    async def find(kind: JobKind, target_id: str, request_id: str) -> Slot:
        if not re.fullmatch(_UUID, request_id):
            raise BadRequest("requestId must be a UUID")
        slot = await jobs.find(kind, request_id)
        if slot is None or target_id not in slot.cells:
            raise Refusal(404, "this target has no request with this id")
        return slot

    @post("/refetch", status_code=202, request_class=body_of(RefetchBody), responses=_ADMISSION)
    async def refetch(target_id: FromPath[str], data: JSONBody[RefetchBody]) -> Accepted:
        """Find a replacement for a card. Repeating an id gives its slot again."""
        manual = ManualRequest(key=data.request_id, correlation_id=data.correlation_id)
        admission = await jobs.refetch(manual, CandidateSearchParams(target_id=target_id))
        return Accepted("accepted", admission.slot.id, _disposition(admission))

    @get("/refetch/{request_id:str}", responses=_LOOKUP)
    async def get_refetch(target_id: FromPath[str], request_id: _RequestId) -> RefetchStatus:
        """Read a refetch. Its times are epoch milliseconds."""
        slot = await find("refetch", target_id, request_id)
        job, cell = views.job(slot, runtime.clock.now()), slot.cells[target_id]
        return RefetchStatus(
            request_id=request_id,
            slot_id=slot.id,
            state=cell.state,
            slot_status=slot.status,
            created_at=job.created_at,
            started_at=job.started_at,
            updated_at=job.updated_at,
            heartbeat_at=job.heartbeat_at,
            lease_expires_at=job.lease_expires_at,
            lease_active=job.lease_active,
            claimed=slot.status != "pending",
            attempt_count=job.attempt,
            terminal_reason_code=_reason(cell),
            terminal_reason_message=job.error.message if job.error else None,
            manual_request_id=job.idempotency_key,
            idempotency_key=job.idempotency_key,
            correlation_id=job.correlation_id,
        )

    @post("/recover", status_code=202, request_class=body_of(RecoverBody), responses=_ADMISSION)
    async def recover(target_id: FromPath[str], data: JSONBody[RecoverBody]) -> Accepted:
        """Run one target again, as configured or with a wider search."""
        manual = ManualRequest(
            key=data.request_id,
            correlation_id=data.correlation_id,
            retry_mode=data.retry_mode or "normal",
        )
        admission = await jobs.recover(manual, target_id)
        mode = views.request_of(admission.slot).retry_mode
        return Accepted("accepted", admission.slot.id, _disposition(admission), mode)

    @get("/recover/{request_id:str}", responses=_LOOKUP)
    async def get_recovery(target_id: FromPath[str], request_id: _RequestId) -> RecoveryStatus:
        """Read a recovery."""
        slot = await find("recovery", target_id, request_id)
        cell = slot.cells[target_id]
        business_state, message = _business_state(cell, slot.opened.rules.language)
        return RecoveryStatus(
            request_id=request_id,
            target_id=target_id,
            slot_id=slot.id,
            schedule_id=slot.opened.schedule_id,
            state=cell.state,
            slot_status=slot.status,
            business_state=business_state,
            error_code=_reason(cell),
            message=message,
        )

    return Router(
        "/internal/targets/{target_id:str}",
        route_handlers=[refetch, get_refetch, recover, get_recovery],
        guards=[guard(require_manual_token, runtime)],
        security=MANUAL_SECURITY,
    )


def _disposition(admission: Admission) -> Disposition:
    if admission.slot.finished:
        return "already_completed"
    return "accepted" if admission.is_new or admission.slot.started_at else "queued"


def _reason(cell: Cell) -> str | None:
    return cell.outcome.failure.reason if cell.outcome and cell.outcome.failure else None


def _business_state(cell: Cell, language: Language) -> tuple[BusinessState, str]:
    if cell.outcome is None:
        return "recovery_running", Words("正在恢复", "Recovering")[language]
    if (failure := cell.why_not_submitted) is None:
        return "recovery_success", Words("已投稿", "Submitted")[language]
    text = MEANINGS[failure.reason].text[language]
    if failure.reason == "duplicate_exhausted":
        return "recovery_duplicate_only", text
    return "recovery_failed" if cell.outcome.status == "failed" else "recovery_no_candidate", text
