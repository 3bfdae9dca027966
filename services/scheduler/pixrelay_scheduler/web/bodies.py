"""Aliases for the dashboard."""

from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.web.app import AnyRequest as AnyRequest

BadBody = BadRequest
