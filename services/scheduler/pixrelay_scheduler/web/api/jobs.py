"""The endpoints of the jobs protocol, version 1, through which TelePost's refetch button works."""

from typing import Annotated
from urllib.parse import urlsplit

from litestar import Response, Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from pixrelay_scheduler.jobs import protocol, views
from pixrelay_scheduler.jobs.protocol import Ack, Job, JobErrorBody, JobRefused, Submitted, Task
from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.web import params
from pixrelay_scheduler.web.api.auth import MANUAL_SECURITY, require_manual_token
from pixrelay_scheduler.web.api.errors import job_error_response
from pixrelay_scheduler.web.params import BadRequest, body_reader
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyConnection, answer
from pixrelay_shared.web.tokens import guard

_ANY = {500: answer("`internal_error`.", JobErrorBody)}
_MALFORMED = _ANY | {400: answer("`invalid_params`.", JobErrorBody)}
_ONE_JOB = _ANY | {404: answer("There is no such job.", JobErrorBody)}
_SUBMISSION = {
    200: answer("The job that already has this key.", Submitted),
    400: answer("`invalid_params` or `unsupported_protocol_version`.", JobErrorBody),
    404: answer("No enabled schedule has this target.", JobErrorBody),
    409: answer("The target is ambiguous, or `idempotency_conflict`.", JobErrorBody),
    500: answer("`internal_error`, also when the route is not set up for refetch.", JobErrorBody),
}
_Key = Annotated[str, QueryParameter(schema_extra={"minLength": 1})]
_After = Annotated[str, QueryParameter(description="An event's id. An unknown one is the start.")]


def job_endpoints(runtime: Runtime, jobs: JobStore) -> Router:
    now = runtime.clock.now

    @get("/capabilities", responses=_ANY)
    async def get_capabilities() -> protocol.Capabilities:
        """Read the protocol's versions and job types, with the time limits of the config."""
        return views.capabilities(runtime.config, now())

    @post("/jobs", status_code=202, request_class=body_reader(_read_task), responses=_SUBMISSION)
    async def submit_job(data: JSONBody[Task]) -> Response[Submitted]:
        """Start a refetch. Repeating a key gives its job again."""
        admission = await jobs.submit(data)
        submitted = Submitted(views.job(admission.slot, now()))
        return Response(submitted, status_code=202 if admission.is_new else 200)

    @get("/jobs", responses=_MALFORMED)
    async def find_job(idempotency_key: _Key) -> protocol.JobList:
        """Find a job by its key."""
        if not (key := idempotency_key.strip()):
            raise BadRequest("give an idempotency_key")
        slot = await jobs.find("refetch", key)
        return protocol.JobList([views.job(slot, now())] if slot else [], views.epoch_ms(now()))

    @get("/jobs/{job_id:str}", responses=_ONE_JOB)
    async def get_job(job_id: FromPath[str]) -> Job:
        """Read a job. Its times are epoch milliseconds."""
        return views.job(await jobs.load(job_id), now())

    @post("/jobs/{job_id:str}/cancel", status_code=200, responses=_ONE_JOB)
    async def cancel_job(job_id: FromPath[str]) -> Job:
        """End an open job and withdraw what it has not sent. An ended job is left as it is."""
        return views.job(await jobs.cancel(job_id), now())

    @get(
        "/jobs/{job_id:str}/events",
        before_request=params.drop_empty_params,
        responses=_ONE_JOB | _MALFORMED,
    )
    async def list_job_events(
        job_id: FromPath[str], after: _After = "", unacked: FromQuery[bool] = False
    ) -> protocol.EventPage:
        """Read a job's events, oldest first."""
        return await jobs.events(job_id, after=after, only_unacked=unacked)

    async def require_job(connection: AnyConnection, _: object) -> None:
        await jobs.load(connection.path_params["job_id"])

    @post(
        "/jobs/{job_id:str}/events/ack",
        status_code=200,
        guards=[require_job],  # so that an unknown job is reported before a malformed body
        request_class=params.body_of(Ack),
        responses=_ONE_JOB | _MALFORMED,
    )
    async def ack_job_events(job_id: FromPath[str], data: JSONBody[Ack]) -> protocol.Acked:
        """Advance a job's cursor. An old or unknown id changes nothing."""
        return await jobs.acknowledge(job_id, data.ack_through)

    queries = [get_capabilities, find_job, get_job, list_job_events]
    return Router(
        "/",
        route_handlers=[*queries, submit_job, cancel_job, ack_job_events],
        guards=[guard(require_manual_token, runtime)],
        security=MANUAL_SECURITY,
        exception_handlers={Exception: job_error_response},
    )


def _read_task(body: bytes) -> Task:
    document = params.read_object(body)
    # These two have errors of their own, which come before any fault of the other fields.
    if document.get("protocol_version", protocol.VERSION) != protocol.VERSION:
        raise JobRefused(400, "unsupported_protocol_version", 'protocol_version must be "1"')
    if document.get("job_type", protocol.JOB_TYPE) != protocol.JOB_TYPE:
        message = f"job_type must be {protocol.JOB_TYPE}"
        raise JobRefused(400, "invalid_params", message, reason="unsupported_job_type")
    if isinstance(key := document.get("idempotency_key"), str):
        document["idempotency_key"] = key.strip()
    task = params.as_type(document, Task)
    if task.callback_url and not _is_plain_url(task.callback_url):
        raise BadRequest("callback_url must be http(s) and hold no credentials, since it is stored")
    return task


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and "@" not in parts.netloc
