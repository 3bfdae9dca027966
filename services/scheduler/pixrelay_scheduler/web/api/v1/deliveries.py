"""Lists deliveries and paused routes, and retries, confirms or discards deliveries."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec import Meta, Struct

from pixrelay_scheduler.admin.deliveries import Action, act_on, choose_dead_letters
from pixrelay_scheduler.reports import deliveries
from pixrelay_scheduler.reports.deliveries import DeliveryRow, PauseRow
from pixrelay_scheduler.web.api.v1.context import Api, Page, Sources, cut
from pixrelay_scheduler.web.api.v1.inputs import MOST_ROWS, Input, Paged, RouteName, SlotId
from pixrelay_scheduler.web.api.v1.problems import (
    AWAY,
    INVALID,
    ROOT,
    UNKNOWN,
    NotFound,
    Problem,
    Refused,
)
from pixrelay_shared.deliveries.decider import Status, UnderWay
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import answer

_IDS = f"a list of 1 to {MOST_ROWS} ids of deliveries, such as [42, 57]"
_Ids = Annotated[list[int], Meta(min_length=1, max_length=MOST_ROWS, description=_IDS)]
_All = Annotated[bool, Meta(description="true, for the dead letters of every route, or false")]
_ONE = UNKNOWN | {409: answer("`refused`: the action does not apply to it now.", Problem)}
_MANY = INVALID | UNKNOWN
_REFUSALS: dict[Action, str] = {
    "retry": "it is no dead letter that can be retried",
    "confirm": "it is no dead letter that may have arrived",
    "discard": "it is already settled",
}
_UNCERTAIN = "it may have arrived, so it is retried only by its id"
_LISTED = f"{ROOT}/deliveries lists them, each with its status."


class DeliveryQuery(Paged, frozen=True, kw_only=True):
    """Which deliveries to list."""

    status: Status | None = None
    route: RouteName | None = None
    slot: SlotId | None = None


class MessageBody(Input, frozen=True, kw_only=True):
    """Which message of a work for a chat was looked for."""

    example = '{"message": 2}'
    is_optional = True
    message: Annotated[int, Meta(ge=1, description="a message's number, such as 2")] | None = None


class DeliveryPage(Page, frozen=True):
    """Works, notices and subscribers' events, newest first."""

    deliveries: list[DeliveryRow]


class PausedRoutes(Struct, frozen=True):
    """The lanes that are paused now. Each resumes by itself."""

    paused_routes: list[PauseRow]


class BulkBody(Input, frozen=True, kw_only=True):
    """Which deliveries are meant. Exactly one field is given."""

    example = '{"route": "telepost"}'
    ids: _Ids | None = None
    route: RouteName | None = None
    all: _All = False


class LeftAlone(Struct, frozen=True):
    """A delivery to which the action did not apply."""

    id: int
    why: str


class Acted(Struct, frozen=True):
    """The ids of the deliveries for which the action was done, and the others."""

    done: list[int]
    left: list[LeftAlone]


@get("/deliveries", responses=INVALID)
async def list_deliveries(api: Api, given: NamedDependency[DeliveryQuery]) -> DeliveryPage:
    """List deliveries, newest first."""
    rows = await deliveries.list_deliveries(
        api.query,
        *[given.status] if given.status else [],
        route=given.route,
        slot=given.slot,
        before=given.cursor,
        limit=given.limit + 1,
    )
    return DeliveryPage(*cut(rows, given.limit, lambda row: row.id))


@get("/paused-routes", responses=AWAY)
async def list_paused_routes(api: Api) -> PausedRoutes:
    """List the routes on which deliveries wait, with the cause and its remedy."""
    return PausedRoutes(await deliveries.list_pauses(api.query))


@post("/deliveries/{id:int}/retry", status_code=200, responses=INVALID | _ONE)
async def retry_delivery(api: Api, id: FromPath[int], given: NamedDependency[MessageBody]) -> Acted:
    """Send a dead letter again with its own idempotency key, even if it may have arrived.

    A work for a chat goes on from the first message that is not known to have arrived.
    """
    return await _act_on_one(api, "retry", id, given.message)


@post("/deliveries/{id:int}/confirm", status_code=200, responses=INVALID | _ONE)
async def confirm_delivery(
    api: Api, id: FromPath[int], given: NamedDependency[MessageBody]
) -> Acted:
    """Record that an uncertain dead letter did arrive.

    Nothing is sent again. A work for a chat goes on with the message after the one in doubt.
    """
    return await _act_on_one(api, "confirm", id, given.message)


@post("/deliveries/{id:int}/discard", status_code=200, responses=_ONE)
async def discard_delivery(api: Api, id: FromPath[int]) -> Acted:
    """Give up a dead letter or a waiting delivery."""
    return await _act_on_one(api, "discard", id)


@post("/deliveries/retry", status_code=200, responses=_MANY)
async def retry_deliveries(api: Api, given: NamedDependency[BulkBody]) -> Acted:
    """Retry some dead letters, those of a route, or all.

    One that may have arrived is retried only if its id is given.
    """
    return await _act_in_bulk(api, "retry", given)


@post("/deliveries/discard", status_code=200, responses=_MANY)
async def discard_deliveries(api: Api, given: NamedDependency[BulkBody]) -> Acted:
    """Discard some deliveries, the dead letters of a route, or all dead letters."""
    return await _act_in_bulk(api, "discard", given)


async def _act_on_one(api: Sources, action: Action, id: int, message: int | None = None) -> Acted:
    acted = await _act(api, action, [id], message)
    if acted.left:
        raise Refused(f"cannot {action} delivery {id}: {acted.left[0].why}", remedy=_LISTED)
    return acted


async def _act_in_bulk(api: Sources, action: Action, given: BulkBody) -> Acted:
    if sum(map(bool, (given.ids, given.route, given.all))) != 1:
        remedy = 'Send one of {"ids": [42, 57]}, {"route": "telepost"} and {"all": true}.'
        raise UsageError("say which deliveries you mean", remedy=remedy)
    if given.ids:
        return await _act(api, action, given.ids)
    runtime = api.runtime
    chosen, skipped = await choose_dead_letters(
        runtime.log, api.query, runtime.config, runtime.env, action, given.route
    )
    acted = await _act(api, action, chosen)
    return Acted(acted.done, acted.left + [LeftAlone(id, _UNCERTAIN) for id in skipped])


async def _act(api: Sources, action: Action, ids: list[int], message: int | None = None) -> Acted:
    """Act on each. One whose attempt is under way is left, and does not hold up the rest."""
    log, clock = api.runtime.log, api.runtime.clock
    acted, ids = Acted([], []), list(dict.fromkeys(ids))
    while rest := ids[len(acted.done) + len(acted.left) :]:
        try:
            async for id, _, is_done in act_on(log, clock, action, rest, message):
                if is_done:
                    acted.done.append(id)
                else:
                    acted.left.append(LeftAlone(id, _REFUSALS[action]))
        except UnderWay as error:
            acted.left.append(LeftAlone(ids[len(acted.done) + len(acted.left)], error.problem))
        except UsageError as error:
            raise NotFound(error.problem, remedy=f"{_LISTED} Nothing was done.") from None
    return acted


HANDLERS = (
    *(list_deliveries, list_paused_routes, retry_delivery, confirm_delivery, discard_delivery),
    *(retry_deliveries, discard_deliveries),
)
