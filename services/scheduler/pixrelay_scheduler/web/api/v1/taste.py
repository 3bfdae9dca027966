"""Shows what has been learnt from the reviewers' verdicts."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from msgspec import Meta

from pixrelay_scheduler.reports.taste import USUAL_LIMIT, TasteReport, read_taste
from pixrelay_scheduler.web.api.v1.context import Api
from pixrelay_scheduler.web.api.v1.inputs import MOST_ROWS, Input, RouteName, TargetId, Wait
from pixrelay_scheduler.web.api.v1.problems import INVALID, UNFINISHED

_LIMIT = f"the most likes and dislikes of a route, from 1 to {MOST_ROWS}"


class TasteQuery(Input, frozen=True, kw_only=True):
    """Whose taste to show."""

    target: TargetId | None = None
    route: RouteName | None = None
    limit: Annotated[int, Meta(ge=1, le=MOST_ROWS, description=_LIMIT)] = USUAL_LIMIT
    wait: Wait = True


@get("/taste", responses=INVALID | UNFINISHED)
async def get_taste(api: Api, given: NamedDependency[TasteQuery]) -> TasteReport:
    """Show what has been learnt from verdicts, how sure it is, and how its forecasts have fared."""
    if not given.wait:
        await api.first_reading.ensure_done(api.runtime.log)
    config, clock = api.runtime.config, api.runtime.clock
    return await read_taste(
        api.history, config, clock, target=given.target, route=given.route, limit=given.limit
    )


HANDLERS = (get_taste,)
