"""What the OpenAPI document says of each route, beyond what its types say."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from pixrelay_scheduler.jobs.protocol import Job, Task
from pixrelay_scheduler.web.api import admin, jobs, schedules, targets
from pixrelay_scheduler.web.api.drain import Drained
from pixrelay_scheduler.web.api.health import Failing, Health
from pixrelay_shared.web.app import MAX_BODY_BYTES, ErrorBody, Readiness

Scheme = Literal["triggerToken", "manualToken", "adminToken", "adminPassword"]


class Answer(Struct, frozen=True):
    meaning: str
    body: object = ErrorBody
    media_type: str = "application/json"


class Operation(Struct, frozen=True):
    id: str
    summary: str
    schemes: tuple[Scheme, ...]
    """Any one of them opens it."""
    answers: dict[int, Answer]
    body: type[Struct] | None = None
    query: type[Struct] | None = None
    headers: type[Struct] | None = None


class KeyParams(Struct, frozen=True):
    idempotency_key: Annotated[str, Meta(min_length=1)]


class EventParams(Struct, frozen=True):
    after: Annotated[str, Meta(description="An event's id. An unknown one is the start.")] = ""
    unacked: Literal["", "0", "false", "1", "true"] = ""


class ClockHeaders(Struct, frozen=True, rename=lambda name: name.replace("_", "-").title()):
    x_schedule_attempt_id: str = ""
    x_attempt_id: str = ""
    x_schedule_provider: str = ""


PATH_PARAMETERS: dict[str, object] = {
    "schedule_id": str,
    "target_id": str,
    "job_id": str,
    "request_id": Annotated[str, Meta(pattern=targets.UUID_PATTERN)],
    "id": Annotated[int, Meta(ge=1)],
}

ON_EVERY_ROUTE = {413: Answer(f"The body exceeds {MAX_BODY_BYTES} bytes.")}
BEHIND_A_TOKEN = {
    401: Answer("The token is wrong or missing."),
    500: Answer("The request failed, and is safe to repeat."),
    503: Answer("The token is not configured, so the route is off."),
}
WITH_PATH_PARAMETERS = {404: Answer("The path names no route.")}

_CLOCK: tuple[Scheme, ...] = ("triggerToken",)
_MANUAL: tuple[Scheme, ...] = ("manualToken",)
_ADMIN: tuple[Scheme, ...] = ("adminToken", "adminPassword")

_BAD_FILTER = Answer("A filter is malformed.")
_TARGET = "/internal/targets/{target_id}"
_ADMISSION = {
    202: Answer("Stored, now or by an earlier request with this id.", targets.Accepted),
    400: Answer("The body is malformed."),
    404: Answer("No enabled schedule has this target."),
    409: Answer("Several schedules have this target, or the id belongs to another."),
    500: Answer("The target's route lacks the delivery wiring."),
}
_LOOKUP = {
    400: Answer("The request id is not a UUID."),
    404: Answer("This target has no request with this id."),
}


def _job_error(meaning: str) -> Answer:
    return Answer(meaning, jobs.JobErrorBody)


_JOBS = {500: _job_error("`internal_error`.")}
_ONE_JOB = _JOBS | {404: _job_error("There is no such job.")}

OPERATIONS: dict[str, Operation] = {
    "GET /health": Operation(
        "health",
        "Liveness",
        (),
        {200: Answer("It runs.", Health), 503: Answer("It needs a restart.", Failing)},
    ),
    "GET /ready": Operation(
        "ready",
        "Readiness",
        (),
        {
            200: Answer("NATS answers, and every consumer consumes.", Readiness),
            503: Answer("NATS does not answer, or a consumer has stopped.", Readiness),
        },
    ),
    "GET /metrics": Operation(
        "metrics",
        "Prometheus metrics",
        _ADMIN,
        {200: Answer("Less those of a server that is away.", None, "text/plain")},
    ),
    "GET /openapi.json": Operation(
        "openapi",
        "This document",
        _CLOCK + _MANUAL + _ADMIN,
        {200: Answer("The routes that this process serves.", dict[str, Any])},
    ),
    "GET /internal/schedules": Operation(
        "listSchedules",
        "List the enabled schedules",
        _CLOCK,
        {200: Answer("Each with the slot that a trigger would get now.", schedules.ScheduleList)},
    ),
    "POST /internal/schedules/{schedule_id}/run": Operation(
        "triggerSchedule",
        "Open the slot of the current occurrence",
        _CLOCK,
        {
            200: Answer("The slot has already ended.", schedules.TriggerAnswer),
            202: Answer("The slot is stored, and waits or runs.", schedules.TriggerAnswer),
            404: Answer("No enabled schedule has this id."),
            410: Answer("The last fire lies further back than `trigger.graceMinutes`."),
            503: Answer("It has no targets, or is paused or stopped.", schedules.TriggerAnswer),
        },
        body=schedules.TriggerBody,
        headers=ClockHeaders,
    ),
    "POST /internal/outbox/drain": Operation(
        "drainOutbox",
        "Wait for the deliveries that are due",
        _CLOCK,
        {200: Answer("How those that ended meanwhile fared.", Drained)},
    ),
    f"POST {_TARGET}/refetch": Operation(
        "refetch", "Find a replacement", _MANUAL, _ADMISSION, body=targets.RefetchBody
    ),
    f"GET {_TARGET}/refetch/{{request_id}}": Operation(
        "getRefetch",
        "Read a refetch",
        _MANUAL,
        {200: Answer("Its state.", targets.RefetchStatus), **_LOOKUP},
    ),
    f"POST {_TARGET}/recover": Operation(
        "recover", "Run one target again", _MANUAL, _ADMISSION, body=targets.RecoverBody
    ),
    f"GET {_TARGET}/recover/{{request_id}}": Operation(
        "getRecovery",
        "Read a recovery",
        _MANUAL,
        {200: Answer("Its state.", targets.RecoveryStatus), **_LOOKUP},
    ),
    "GET /capabilities": Operation(
        "getCapabilities",
        "Read the versions and job types of the jobs protocol",
        _MANUAL,
        {200: Answer("With the budgets of the live config.", jobs.Capabilities), **_JOBS},
    ),
    "POST /jobs": Operation(
        "submitJob",
        "Start a refetch",
        _MANUAL,
        {
            200: Answer("The job that already has this key.", jobs.Submitted),
            202: Answer("A new job.", jobs.Submitted),
            400: _job_error("`invalid_params` or `unsupported_protocol_version`."),
            404: _job_error("No enabled schedule has this target."),
            409: _job_error("The target is ambiguous, or `idempotency_conflict`."),
            500: _job_error("`internal_error`, also when the route lacks the delivery wiring."),
        },
        body=Task,
    ),
    "GET /jobs": Operation(
        "findJob",
        "Find a job by its key",
        _MANUAL,
        {200: Answer("None or one.", jobs.JobList), 400: _job_error("No key is given."), **_JOBS},
        query=KeyParams,
    ),
    "GET /jobs/{job_id}": Operation(
        "getJob", "Read a job", _MANUAL, {200: Answer("The job.", Job), **_ONE_JOB}
    ),
    "POST /jobs/{job_id}/cancel": Operation(
        "cancelJob",
        "Cancel a job",
        _MANUAL,
        {200: Answer("The job, unchanged if it had ended.", Job), **_ONE_JOB},
    ),
    "GET /jobs/{job_id}/events": Operation(
        "listJobEvents",
        "Read a job's events",
        _MANUAL,
        {
            200: Answer("Oldest first.", jobs.EventPage),
            400: _job_error("`unacked` is malformed."),
            **_ONE_JOB,
        },
        query=EventParams,
    ),
    "POST /jobs/{job_id}/events/ack": Operation(
        "ackJobEvents",
        "Advance a job's cursor",
        _MANUAL,
        {
            200: Answer("An old or unknown id changes nothing.", jobs.Acked),
            400: _job_error("The body is malformed."),
            **_ONE_JOB,
        },
        body=jobs.Ack,
    ),
    "GET /admin/system-errors": Operation(
        "listSystemErrors",
        "List system errors",
        _ADMIN,
        {
            200: Answer("Newest first.", admin.SystemErrors),
            400: _BAD_FILTER,
            503: Answer("PostgreSQL is away, or cannot catch up with the log."),
        },
        query=admin.ErrorParams,
    ),
    "POST /admin/system-errors/{id}/resolve": Operation(
        "resolveSystemError",
        "Mark a system error as dealt with",
        _ADMIN,
        {
            200: Answer("Resolved, now or earlier.", admin.Resolved),
            404: Answer("No system error has this id."),
        },
    ),
    "GET /admin/logs": Operation(
        "listLogs", "List the log files", _ADMIN, {200: Answer("By name.", admin.LogFiles)}
    ),
    "GET /admin/logs/download": Operation(
        "downloadLogs",
        "Download log lines",
        _ADMIN,
        {
            200: Answer("The lines that pass every filter.", None, "application/gzip"),
            400: _BAD_FILTER,
            404: Answer("No log file has this name."),
        },
        query=admin.LogParams,
    ),
}
