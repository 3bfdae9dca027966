"""The messages of the jobs protocol, version 1."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

VERSION = "1"
JOB_TYPE = "candidate_search"
FEATURES = (
    "events", "progress", "cancel", "idempotency", "exclude", "tag_expansion", "target_selector",
)  # fmt: skip
_FINAL_CODES = {
    "auth_error", "delivery_rejected", "cancelled_by_consumer", "internal_error",
    "invalid_params", "idempotency_conflict", "unsupported_protocol_version",
}  # fmt: skip

Name = Annotated[str, Meta(min_length=1, max_length=200)]
CorrelationId = Annotated[str, Meta(max_length=200)]
Count = Annotated[int, Meta(ge=1)]


class Source(Struct, frozen=True, omit_defaults=True):
    platform: Literal["pixiv"] = "pixiv"
    account: str | None = None


class Query(Struct, frozen=True, omit_defaults=True):
    tags: Annotated[
        tuple[Annotated[str, Meta(min_length=1, max_length=100, pattern=r"\S")], ...],
        Meta(min_length=1, max_length=20),
    ]
    expand: bool = False


class Exclusion(Struct, frozen=True):
    kind: Literal["work", "candidate", "tag"]
    id: Name | int


class Constraints(Struct, frozen=True, omit_defaults=True):
    limit: Count | None = None
    scan_limit: Count | None = None
    work_types: tuple[str, ...] = ()
    exclude: Annotated[tuple[Exclusion, ...], Meta(max_length=100)] = ()


class CandidateSearchParams(Struct, frozen=True, omit_defaults=True):
    target_id: Name | None = None
    source: Source = Source()
    query: Query | None = None
    constraints: Constraints = Constraints()


class Task(Struct, frozen=True, kw_only=True):
    protocol_version: str
    job_type: str
    idempotency_key: Name
    params: CandidateSearchParams
    correlation_id: CorrelationId | None = None
    callback_url: Annotated[str, Meta(max_length=2000)] | None = None
    deadline_ms: Annotated[int, Meta(ge=1000)] | None = None
    labels: dict[str, str] = {}


class JobError(Struct, frozen=True, kw_only=True, omit_defaults=True):
    code: str
    message: str
    retryable: bool
    detail: dict[str, str] | None = None


def job_error(code: str, message: str, **detail: str) -> JobError:
    retryable = code not in _FINAL_CODES
    return JobError(code=code, message=message, retryable=retryable, detail=detail or None)


class JobRefused(Exception):
    def __init__(self, status: int, code: str, message: str, **detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.error = job_error(code, message, **detail)


class FoundWork(Struct, frozen=True, kw_only=True):
    candidate_id: str
    platform: str = "pixiv"
    work_id: str
    work_type: str


class Result(Struct, frozen=True):
    candidates: list[FoundWork]
    scanned: int


class Progress(Struct, frozen=True):
    stage: str
    at: int


JobStatus = Literal["queued", "running", "succeeded", "failed", "expired", "cancelled"]


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Times are epoch milliseconds. TelePost misreads a `state`, `requestId` or `jobId` key."""

    protocol_version: str
    job_id: str
    job_type: str
    status: JobStatus
    idempotency_key: str
    correlation_id: str | None = None
    labels: dict[str, str] = {}
    created_at: int
    updated_at: int
    started_at: int | None
    heartbeat_at: int
    deadline_at: int
    lease_active: bool
    lease_expires_at: int | None
    attempt: int
    progress: Progress
    events_url: str
    result: Result | None = None
    error: JobError | None = None


class JobEvent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    protocol_version: str
    event_id: str
    job_id: str
    type: str
    at: int
    correlation_id: str | None = None
    payload: dict[str, Any]
