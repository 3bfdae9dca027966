"""Assembles the scheduler's HTTP app."""

from litestar import Litestar
from litestar.types import ControllerRouterHandler

from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.web.api.admin import admin_endpoints
from pixrelay_scheduler.web.api.errors import api_error_response
from pixrelay_scheduler.web.api.health import health_endpoint
from pixrelay_scheduler.web.api.jobs import job_endpoints
from pixrelay_scheduler.web.api.openapi import openapi_endpoint
from pixrelay_scheduler.web.api.schedules import clock_endpoints
from pixrelay_scheduler.web.api.targets import target_endpoints
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard.router import dashboard_pages
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import new_app
from pixrelay_shared.web.probes import Monitor, probe_endpoints


def create_app(
    runtime: Runtime, triggers: Triggers, jobs: JobStore, admin: Admin, monitor: Monitor
) -> Litestar:
    api: list[ControllerRouterHandler] = [health_endpoint(runtime, monitor)]
    api += [probe_endpoints(monitor), admin_endpoints(runtime, admin)]
    settings = runtime.config.scheduler_runtime
    if settings.mode == "external" or settings.trigger.enabled:
        api.append(clock_endpoints(runtime, triggers))
        api += [target_endpoints(runtime, jobs), job_endpoints(runtime, jobs)]
    dashboard = dashboard_pages(runtime, admin.query, admin.history)
    return new_app([*api, openapi_endpoint(runtime, api), dashboard], api_error_response)
