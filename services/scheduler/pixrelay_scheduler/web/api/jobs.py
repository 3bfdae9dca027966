"""The jobs protocol, version 1, through which TelePost's refetch button works."""

from urllib.parse import urlsplit

from litestar import Response, Router, get, post
from litestar.exceptions import HTTPException
from litestar.params import FromPath
from msgspec import Struct

from pixrelay_scheduler.jobs import protocol, views
from pixrelay_scheduler.jobs.protocol import Job, JobError, JobEvent, JobRefused, Name, Task
from pixrelay_scheduler.jobs.store import JobStore, comparable, conflict
from pixrelay_scheduler.web.api.auth import manual_guard
from pixrelay_scheduler.web.api.replies import explain
from pixrelay_scheduler.web.params import BadRequest, as_type, read_object
from pixrelay_shared.config import Config
from pixrelay_shared.events.slot import ManualRequest
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal

_HEARTBEAT_MS = 30_000
_DEFAULT_DEADLINE_MS = 1_800_000


class JobType(Struct, frozen=True, kw_only=True):
    name: str = protocol.JOB_TYPE
    params_schema: str = "#/$defs/CandidateSearchParams"
    result_schema: str = "#/$defs/Result_CandidateSearch"
    features: tuple[str, ...] = protocol.FEATURES
    queued_timeout_ms: int
    stall_timeout_ms: int
    heartbeat_interval_ms: int = _HEARTBEAT_MS
    default_deadline_ms: int


class Capabilities(Struct, frozen=True):
    protocol_versions: list[str]
    server_time: int
    job_types: list[JobType]


class Submitted(Struct, frozen=True):
    job: Job


class JobList(Struct, frozen=True):
    jobs: list[Job]
    server_time: int


class EventPage(Struct, frozen=True):
    """A job has three events at most, so there is never a next page."""

    job_id: str
    events: list[JobEvent]
    unacked: int
    server_time: int


class Ack(Struct, frozen=True):
    ack_through: Name


class Acked(Struct, frozen=True):
    job_id: str
    acked: int
    unacked: int
    server_time: int


class JobErrorBody(Struct, frozen=True):
    error: JobError


def job_routes(runtime: Runtime, jobs: JobStore) -> Router:
    clock = runtime.clock

    def server_time() -> int:
        return views.epoch_ms(clock.now())

    @get("/capabilities")
    async def capabilities() -> Capabilities:
        return Capabilities([protocol.VERSION], server_time(), [_job_type(runtime.config)])

    @post("/jobs", status_code=202)
    async def submit(request: AnyRequest) -> Response[Submitted]:
        """Start a refetch. Repeating a key gives its job again."""
        task = await _read_task(request)
        manual = ManualRequest(
            key=task.idempotency_key,
            correlation_id=task.correlation_id,
            callback_url=task.callback_url or None,
            labels=task.labels,
        )
        admission = await jobs.refetch(manual, task.params, task.deadline_ms)
        if views.request_of(admission.slot).key != manual.key:
            raise conflict("an earlier key differs from this one only in case")
        if admission.params != comparable(task.params):
            raise conflict("this key was used with other params")
        submitted = Submitted(views.job(admission.slot, clock.now()))
        return Response(submitted, status_code=202 if admission.is_new else 200)

    @get("/jobs")
    async def find_job(request: AnyRequest) -> JobList:
        if not (key := request.query_params.get("idempotency_key", "").strip()):
            raise BadRequest("give an idempotency_key")
        slot = await jobs.find("refetch", key)
        return JobList([views.job(slot, clock.now())] if slot else [], server_time())

    @get("/jobs/{job_id:str}")
    async def show_job(job_id: FromPath[str]) -> Job:
        return views.job(await jobs.job(job_id), clock.now())

    @post("/jobs/{job_id:str}/cancel", status_code=200)
    async def cancel_job(job_id: FromPath[str]) -> Job:
        """End an open job and withdraw what it has not sent. An ended job is left as it is."""
        return views.job(await jobs.cancel(job_id), clock.now())

    @get("/jobs/{job_id:str}/events")
    async def job_events(request: AnyRequest, job_id: FromPath[str]) -> EventPage:
        unacked = request.query_params.get("unacked", "").lower()
        if unacked not in ("", "0", "false", "1", "true"):
            raise BadRequest("unacked must be 1, true, 0 or false")
        events, acked = await jobs.events(await jobs.job(job_id))
        after = _position(events, request.query_params.get("after", ""))
        start = acked if unacked in ("1", "true") else after
        return EventPage(job_id, events[start:], len(events) - acked, server_time())

    @post("/jobs/{job_id:str}/events/ack", status_code=200)
    async def ack_events(request: AnyRequest, job_id: FromPath[str]) -> Acked:
        """The cursor only advances. An old or unknown id changes nothing."""
        slot = await jobs.job(job_id)
        ack = as_type(await read_object(request), Ack)
        events, _ = await jobs.events(slot)
        acked = await jobs.acknowledge(slot, _position(events, ack.ack_through))
        return Acked(job_id, acked, max(len(events) - acked, 0), server_time())

    return Router(
        "/",
        route_handlers=[
            capabilities,
            submit,
            find_job,
            show_job,
            cancel_job,
            job_events,
            ack_events,
        ],
        guards=[manual_guard(runtime)],
        exception_handlers={Exception: _explain_to_protocol},
    )


def _job_type(config: Config) -> JobType:
    timeouts = (schedule.timeout for schedule in config.schedules if schedule.enabled)
    return JobType(
        queued_timeout_ms=config.scheduler_runtime.queued_timeout_ms,
        stall_timeout_ms=config.scheduler_runtime.stall_timeout_ms,
        default_deadline_ms=max(timeouts, default=_DEFAULT_DEADLINE_MS),
    )


async def _read_task(request: AnyRequest) -> Task:
    document = await read_object(request)
    if document.get("protocol_version", protocol.VERSION) != protocol.VERSION:
        raise JobRefused(400, "unsupported_protocol_version", 'protocol_version must be "1"')
    if isinstance(key := document.get("idempotency_key"), str):
        document["idempotency_key"] = key.strip()
    task = as_type(document, Task)
    if task.job_type != protocol.JOB_TYPE:
        message = f"job_type must be {protocol.JOB_TYPE}"
        raise JobRefused(400, "invalid_params", message, reason="unsupported_job_type")
    if task.callback_url and not _is_plain_url(task.callback_url):
        raise BadRequest("callback_url must be http(s) and hold no credentials, since it is stored")
    return task


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and "@" not in parts.netloc
        )
    except ValueError:
        return False


def _position(events: list[JobEvent], event_id: str) -> int:
    """How many events there are up to this one. An unknown id is the start."""
    return next((n for n, event in enumerate(events, start=1) if event.event_id == event_id), 0)


def _explain_to_protocol(request: AnyRequest, error: Exception) -> Response[object]:
    if isinstance(error, Refusal | HTTPException):
        return explain(request, error)
    if isinstance(error, BadRequest):
        error = JobRefused(400, "invalid_params", str(error))
    if not isinstance(error, JobRefused):
        explain(request, error)  # for its log line
        error = JobRefused(500, "internal_error", "the request failed; it is safe to repeat")
    return Response(JobErrorBody(error.error), status_code=error.status)
