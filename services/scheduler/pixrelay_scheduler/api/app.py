"""The scheduler's HTTP app."""

from litestar import Litestar, get
from litestar.types import ControllerRouterHandler
from msgspec import Struct

from pixrelay_scheduler.api.jobs import job_routes
from pixrelay_scheduler.api.outbox import outbox_routes
from pixrelay_scheduler.api.replies import explain
from pixrelay_scheduler.api.schedules import schedule_routes
from pixrelay_scheduler.api.targets import target_routes
from pixrelay_scheduler.service import SchedulerService
from pixrelay_shared.web import VERSION

MAX_BODY_BYTES = 64 * 1024


class Health(Struct, frozen=True, kw_only=True):
    status: str = "ok"
    service: str = "pixivflow-scheduler-trigger"  # the name that PixivFlow's probes expect
    version: str = VERSION
    commit: str | None


def create_app(scheduler: SchedulerService) -> Litestar:
    @get("/health")
    async def health() -> Health:
        return Health(commit=scheduler.runtime.env.get("PIXRELAY_COMMIT"))

    routes: list[ControllerRouterHandler] = [health]
    settings = scheduler.runtime.config.scheduler_runtime
    if settings.mode == "external" or settings.trigger.enabled:
        routes += [schedule_routes(scheduler), outbox_routes(scheduler.runtime)]
        routes += [target_routes(scheduler), job_routes(scheduler)]
    return Litestar(
        routes,
        exception_handlers={Exception: explain},
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )
