"""`pixrelay deliveries`: what was sent, what waits, and the dead letters."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from cyclopts import App, Parameter
from psycopg.rows import DictRow

from pixrelay.commands.output import console, plain, print_json, print_table, row_limit
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Limit, Where, find_settings
from pixrelay_shared.deliveries import actions
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import DeliveryId

app = App(name="deliveries", help="List, retry, confirm or discard deliveries.")

Status = Literal["waiting", "sending", "confirmed", "duplicate", "dead", "discarded"]
Ids = Annotated[int, Parameter(help="Deliveries, by the id in the list.")]
Route = Annotated[str | None, Parameter(help="Every dead letter of this route.")]
All = Annotated[bool, Parameter(name="--all", help="Every dead letter.")]


@app.default
@app.command(name="list")
def list_deliveries(
    *,
    route: str | None = None,
    status: Status | None = None,
    slot: str | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: Where = ANYWHERE,
) -> None:
    """List works and notices, newest first, and the routes that are paused.

    Parameters
    ----------
    route
        Only this route's.
    status
        Only those with this status.
    slot
        Only this slot's.
    """
    filters = {"route": route, "status": status, "slot": slot, "limit": row_limit(limit)}

    async def read(backend: Backend) -> tuple[list[DictRow], list[DictRow]]:
        return await backend.query("deliveries", **filters), await backend.query("paused_routes")

    deliveries, pauses = with_backend(find_settings(where), read)
    if json:
        print_json(deliveries)
    else:
        print_deliveries(deliveries, pauses)


def print_deliveries(deliveries: list[DictRow], pauses: list[DictRow]) -> None:
    headings = ("Id", "Route", "Slot", "Item", "Status", "Tries", "Last answer")
    rows = [
        (
            *(row[key] for key in ("id", "route", "slot_id", "item")),
            "dead, uncertain" if row["uncertain"] else row["status"],
            row["attempts"],
            _last(row),
        )
        for row in deliveries
    ]
    print_table(headings, rows, empty="No deliveries.")
    for pause in pauses:
        console().print(plain(f"\npaused: {pause['problem']}\n  {pause['remedy']}"))


def _last(row: DictRow) -> str:
    parts = (row["http_status"], row["code"], row["message"], row["remedy"])
    return " ".join(str(part) for part in parts if part)


@app.command
def retry(*ids: Ids, route: Route = None, everything: All = False, where: Where = ANYWHERE) -> int:
    """Send dead letters again, with their own idempotency keys.

    An uncertain one may have arrived, so it is sent again only if its id is given.
    """

    async def act(backend: Backend, delivery: DeliveryId) -> bool:
        return await actions.retry(backend.log, delivery)

    done = "goes out again as soon as a delivery service runs"
    return _for_each(ids, route, everything, where, act, done, "is not a dead letter", sends=True)


@app.command
def confirm(*ids: Ids, where: Where = ANYWHERE) -> int:
    """Say that dead letters did arrive, having seen them at the receiver. Nothing is sent."""
    if not ids:
        raise UsageError("say which deliveries you mean", remedy="Give their ids.")

    async def act(backend: Backend, delivery: DeliveryId) -> bool:
        return await actions.confirm(backend.log, delivery)

    refused = "is not a dead letter that may have arrived"
    return _for_each(ids, None, False, where, act, "is confirmed", refused)


@app.command
def discard(
    *ids: Ids, route: Route = None, everything: All = False, where: Where = ANYWHERE
) -> int:
    """Give up dead letters or waiting deliveries. A work that never arrived can be picked again."""

    async def act(backend: Backend, delivery: DeliveryId) -> bool:
        why = "an operator discarded it"
        return await actions.discard(backend.log, delivery, why, backend.clock.now())

    return _for_each(ids, route, everything, where, act, "is discarded", "is already settled")


def _for_each(
    ids: tuple[int, ...],
    route: str | None,
    everything: bool,
    where: Where,
    act: Callable[[Backend, DeliveryId], Awaitable[bool]],
    done: str,
    refused: str,
    *,
    sends: bool = False,
) -> int:
    if bool(ids) == bool(route or everything):
        raise UsageError(
            "say which deliveries you mean", remedy="Give their ids, or --route NAME, or --all."
        )

    async def run(backend: Backend) -> int:
        chosen, skipped = list(ids), []
        if not chosen:
            dead = await _dead_letters(backend, route)
            skipped = [row["id"] for row in reversed(dead) if sends and row["uncertain"]]
            chosen = [row["id"] for row in reversed(dead) if row["id"] not in skipped]
        deliveries = {id: await _find(backend, id) for id in chosen}
        results = []
        for id, delivery in deliveries.items():
            results.append(await act(backend, delivery))
            verdict = done if results[-1] else refused
            console().print(plain(f"{id} ({delivery.item} to {delivery.route}) {verdict}"))
        for id in skipped:
            print(f"{id} may have arrived and is left. Look, then retry or confirm it by its id.")
        if not (deliveries or skipped):
            print("No dead letters.")
        return 0 if all(results) and not skipped else 1

    return with_backend(find_settings(where), run)


async def _dead_letters(backend: Backend, route: str | None) -> list[DictRow]:
    """All of them, or those of one route under any name that it has had."""
    dead = await backend.query("deliveries", route=None, status="dead", slot=None, limit=None)
    directory = await read_routes(backend.log, backend.settings.config, backend.settings.env)
    return [
        row
        for row in dead
        if route in (None, row["route"]) or route == directory.current_name(row["route"])
    ]


async def _find(backend: Backend, id: int) -> DeliveryId:
    record = await backend.log.get(id) if id < 2**63 else None
    if record is None or not isinstance(record.event, Request):
        raise UsageError(f"there is no delivery {id}", remedy="`pixrelay deliveries` lists them.")
    return record.event.delivery
