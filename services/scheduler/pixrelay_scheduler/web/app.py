"""Assembles the scheduler's HTTP app, and answers its liveness probe."""

from typing import Any

from litestar import Litestar, Response, Router, get
from litestar.types import ControllerRouterHandler
from msgspec import Struct

from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.web.actors import record_actors
from pixrelay_scheduler.web.api.admin import admin_endpoints
from pixrelay_scheduler.web.api.errors import api_error_response
from pixrelay_scheduler.web.api.jobs import job_endpoints
from pixrelay_scheduler.web.api.openapi import openapi_endpoint
from pixrelay_scheduler.web.api.schedules import clock_endpoints
from pixrelay_scheduler.web.api.targets import target_endpoints
from pixrelay_scheduler.web.api.v1.problems import ROOT as V1
from pixrelay_scheduler.web.api.v1.problems import problem_response
from pixrelay_scheduler.web.api.v1.router import v1_endpoints
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard.problems import is_for_a_person, problem_page
from pixrelay_scheduler.web.dashboard.router import dashboard_pages
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.version import VERSION
from pixrelay_shared.web.app import AnyRequest, answer, new_app
from pixrelay_shared.web.monitor import Monitor
from pixrelay_shared.web.probes import probe_endpoints


class Health(Struct, frozen=True, kw_only=True):
    """The body of `/health`."""

    status: str = "ok"
    service: str = "pixivflow-scheduler-trigger"  # the name that PixivFlow's probes expect
    version: str = VERSION
    commit: str | None


class Failing(Health, frozen=True, kw_only=True):
    """The body of `/health` when the process needs a restart."""

    status: str = "failing"
    faults: list[str]


def create_app(
    runtime: Runtime, triggers: Triggers, jobs: JobStore, admin: Admin, monitor: Monitor
) -> Litestar:
    @get("/health", responses={503: answer("The process needs a restart.", Failing)})
    async def health() -> Response[Health]:
        """Check that the process needs no restart. A server that is away does not fail this."""
        commit = runtime.env.get("PIXRELAY_COMMIT")
        if faults := monitor.faults():
            return Response(Failing(commit=commit, faults=faults), status_code=503)
        return Response(Health(commit=commit))

    api: list[ControllerRouterHandler] = [health, probe_endpoints(monitor)]
    api += [admin_endpoints(runtime, admin), v1_endpoints(runtime, admin)]
    settings = runtime.config.scheduler_runtime
    if settings.mode == "external" or settings.trigger.enabled:
        api.append(clock_endpoints(runtime, triggers))
        api += [target_endpoints(runtime, jobs), job_endpoints(runtime, jobs)]
    dashboard = dashboard_pages(runtime, admin)
    served = [*api, openapi_endpoint(runtime, api), dashboard]
    root = Router("/", route_handlers=served, middleware=[record_actors(runtime)])
    return new_app([root], _error_response)


def _error_response(request: AnyRequest, error: Exception) -> Response[Any]:
    if f"{request.scope['path']}/".startswith(f"{V1}/"):
        return problem_response(request, error)
    respond = problem_page if is_for_a_person(request, error) else api_error_response
    return respond(request, error)
