"""The scheduler's HTTP app."""

from litestar import Litestar
from litestar.types import ControllerRouterHandler

from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.web.api.admin import admin_routes
from pixrelay_scheduler.web.api.drain import outbox_routes
from pixrelay_scheduler.web.api.health import health_route
from pixrelay_scheduler.web.api.jobs import job_routes
from pixrelay_scheduler.web.api.openapi import openapi_route
from pixrelay_scheduler.web.api.replies import explain
from pixrelay_scheduler.web.api.schedules import schedule_routes
from pixrelay_scheduler.web.api.targets import target_routes
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard.router import dashboard_routes
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import ReadyCheck, new_app, ready_route


def create_app(
    runtime: Runtime, triggers: Triggers, jobs: JobStore, admin: Admin, check_ready: ReadyCheck
) -> Litestar:
    routes: list[ControllerRouterHandler] = [health_route(runtime, check_ready)]
    routes += [ready_route(check_ready), openapi_route(runtime), admin_routes(runtime, admin)]
    routes += [dashboard_routes(runtime, admin.query, admin.history)]
    settings = runtime.config.scheduler_runtime
    if settings.mode == "external" or settings.trigger.enabled:
        routes += [schedule_routes(runtime, triggers), outbox_routes(runtime)]
        routes += [target_routes(runtime, jobs), job_routes(runtime, jobs)]
    return new_app(routes, explain)
