"""The messages of the jobs protocol, version 1. Times are epoch milliseconds."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

VERSION = "1"
JOB_TYPE = "candidate_search"
_FEATURES = (
    "events", "progress", "cancel", "idempotency", "exclude", "tag_expansion", "target_selector",
)  # fmt: skip
_FINAL_CODES = {
    "auth_error", "delivery_rejected", "cancelled_by_consumer", "internal_error",
    "invalid_params", "idempotency_conflict", "unsupported_protocol_version",
}  # fmt: skip

Name = Annotated[str, Meta(min_length=1, max_length=200)]
CorrelationId = Annotated[str, Meta(max_length=200)]
Count = Annotated[int, Meta(ge=1)]
_Tag = Annotated[str, Meta(min_length=1, max_length=100, pattern=r"\S")]


def _documented(kind: object) -> Meta:
    """Put `kind`'s limits in the OpenAPI document. Litestar omits those in a list or a union."""
    limits = {key: value for key, value in json.schema(kind).items() if key != "type"}
    return Meta(extra_json_schema={"extra": limits})


class Source(Struct, frozen=True, omit_defaults=True):
    """The site and the account to search with."""

    platform: Literal["pixiv"] = "pixiv"
    account: str | None = None


class Query(Struct, frozen=True, omit_defaults=True):
    """Tags to search for in place of the target's own. `expand` takes any of them, not all."""

    tags: Annotated[tuple[_Tag, ...], Meta(min_length=1, max_length=20), _documented(list[_Tag])]
    expand: bool = False


class Exclusion(Struct, frozen=True):
    """A work or a tag to leave out."""

    kind: Literal["work", "candidate", "tag"]
    id: Annotated[Name | int, _documented(Name)]


class Constraints(Struct, frozen=True, omit_defaults=True):
    """Limits on what a refetch may find."""

    limit: Count | None = None
    scan_limit: Count | None = None
    work_types: tuple[str, ...] = ()
    exclude: Annotated[tuple[Exclusion, ...], Meta(max_length=100)] = ()


class CandidateSearchParams(Struct, frozen=True, omit_defaults=True):
    """What a refetch looks for."""

    target_id: Name | None = None
    source: Source = Source()
    query: Query | None = None
    constraints: Constraints = Constraints()


class Task(Struct, frozen=True, kw_only=True):
    """A request for a job."""

    protocol_version: Literal["1"]
    job_type: Literal["candidate_search"]
    idempotency_key: Name
    params: CandidateSearchParams
    correlation_id: CorrelationId | None = None
    callback_url: Annotated[str, Meta(max_length=2000)] | None = None
    deadline_ms: Annotated[int, Meta(ge=1000)] | None = None
    labels: dict[str, str] = {}


class JobError(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Why a job failed or a request was refused."""

    code: str
    message: str
    retryable: bool
    detail: dict[str, str] | None = None


class JobErrorBody(Struct, frozen=True):
    """The answer to a request that was refused or failed."""

    error: JobError


def job_error(code: str, message: str, **detail: str) -> JobError:
    retryable = code not in _FINAL_CODES
    return JobError(code=code, message=message, retryable=retryable, detail=detail or None)


class JobRefused(Exception):
    """Ends a request with an HTTP status and a `JobError`."""

    def __init__(self, status: int, code: str, message: str, **detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.error = job_error(code, message, **detail)


class FoundWork(Struct, frozen=True, kw_only=True):
    """A replacement that was submitted."""

    candidate_id: str
    platform: str = "pixiv"
    work_id: str
    work_type: str


class Result(Struct, frozen=True):
    """What a job that succeeded found."""

    candidates: list[FoundWork]
    scanned: int


class Progress(Struct, frozen=True):
    """What a job is doing, and since when."""

    stage: str
    at: int


JobStatus = Literal["queued", "running", "succeeded", "failed", "expired", "cancelled"]


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The state of a job. TelePost would misread a `state`, `requestId` or `jobId` key here."""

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
    """A job's acceptance, start or end."""

    protocol_version: str
    event_id: str
    job_id: str
    type: str
    at: int
    correlation_id: str | None = None
    payload: dict[str, Any]


class JobType(Struct, frozen=True, kw_only=True):
    """The one type of job on offer, with its time limits."""

    name: str = JOB_TYPE
    params_schema: str = "#/$defs/CandidateSearchParams"
    result_schema: str = "#/$defs/Result_CandidateSearch"
    features: tuple[str, ...] = _FEATURES
    queued_timeout_ms: int
    stall_timeout_ms: int
    heartbeat_interval_ms: int = 30_000
    default_deadline_ms: int


class Capabilities(Struct, frozen=True):
    """What this server supports."""

    protocol_versions: list[str]
    server_time: int
    job_types: list[JobType]


class Submitted(Struct, frozen=True):
    """The answer to a task."""

    job: Job


class JobList(Struct, frozen=True):
    """The job with a given key, if there is one."""

    jobs: list[Job]
    server_time: int


class EventPage(Struct, frozen=True):
    """A job's events. It has three at most, so there is never a next page."""

    job_id: str
    events: list[JobEvent]
    unacked: int
    server_time: int


class Ack(Struct, frozen=True):
    """Names the last event that the caller has dealt with."""

    ack_through: Name


class Acked(Struct, frozen=True):
    """How many of a job's events are acknowledged, and how many are not."""

    job_id: str
    acked: int
    unacked: int
    server_time: int
