"""The scheduler's HTTP app."""

import structlog
from litestar import Litestar, Response, get
from litestar.exceptions import HTTPException
from litestar.types import ControllerRouterHandler
from msgspec import Struct

from pixrelay_scheduler.api.replies import Refusal
from pixrelay_scheduler.api.schedules import AnyRequest, schedule_routes
from pixrelay_scheduler.service import SchedulerService
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.web import VERSION

logger = structlog.get_logger()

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
        routes.append(schedule_routes(scheduler))
    return Litestar(
        routes,
        exception_handlers={Exception: _explain},
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )


def _explain(request: AnyRequest, error: Exception) -> Response[object]:
    match error:
        case Refusal():
            return error.response()
        case HTTPException() if error.status_code < 500:
            return Refusal(error.status_code, error.detail).response()
        case PixrelayError():
            logger.error(error.problem, remedy=error.remedy, path=request.scope["path"])
        case _:
            logger.error("a request failed", path=request.scope["path"], exc_info=error)
    return Refusal(500, "the request failed; it is safe to repeat").response()
