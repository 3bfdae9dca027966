"""Turns the scheduler's own errors into the error body that every route shares."""

from litestar import Response

from pixrelay_scheduler.jobs.protocol import JobRefused
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.web import app
from pixrelay_shared.web.app import AnyRequest, Refusal


def explain(request: AnyRequest, error: Exception) -> Response[object]:
    match error:
        case BadRequest():
            return Refusal(400, str(error)).response()
        case JobRefused():
            return Refusal(error.status, error.error.message).response()
        case _:
            return app.explain(request, error)
