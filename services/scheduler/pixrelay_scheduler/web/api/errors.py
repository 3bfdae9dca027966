"""Turns the API's errors into responses, in the usual form or in that of the jobs protocol."""

from typing import Any, cast

from litestar import Response
from litestar.exceptions import ValidationException

from pixrelay_scheduler.jobs.protocol import JobErrorBody, JobRefused
from pixrelay_scheduler.web.params import NOT_AN_OBJECT, BadRequest
from pixrelay_shared.web.app import AnyRequest, Refusal, error_response


def api_error_response(request: AnyRequest, error: Exception) -> Response[object]:
    if refused := _refused(error):
        error = Refusal(refused.status, refused.error.message)
    return error_response(request, error)


def job_error_response(request: AnyRequest, error: Exception) -> Response[object]:
    if (refused := _refused(error)) is None:
        usual = error_response(request, error)
        if usual.status_code != 500:  # a refused token is outside the protocol
            return usual
        refused = JobRefused(500, "internal_error", "the request failed; it is safe to repeat")
    return Response(JobErrorBody(refused.error), status_code=refused.status)


def _refused(error: Exception) -> JobRefused | None:
    match error:
        case JobRefused():
            return error
        case BadRequest():
            return JobRefused(400, "invalid_params", str(error))
        case ValidationException(extra=[first, *_]):  # from Litestar, which checks parameters
            fault = cast(dict[str, Any], first)
            message = f"{fault['message']} - at `$.{fault['key']}`"
            is_empty_body = fault["key"] == "data"
            return JobRefused(400, "invalid_params", NOT_AN_OBJECT if is_empty_body else message)
        case ValidationException():
            return JobRefused(400, "invalid_params", error.detail)
    return None
