"""`pixrelay deliveries`: list, retry, confirm or discard deliveries."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, Parameter

from pixrelay.commands.output import print_json, print_table, row_limit, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, Limit, PathOptions, find_settings
from pixrelay_scheduler.admin.deliveries import Action, act_on, choose_dead_letters
from pixrelay_scheduler.reports.deliveries import (
    DeliveryRow,
    PauseRow,
    list_deliveries,
    list_pauses,
)
from pixrelay_shared.deliveries.actions import has_more_to_post
from pixrelay_shared.deliveries.decider import Status
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events import words

app = App(name="deliveries", help="List, retry, confirm or discard deliveries.")

Ids = Annotated[int, Parameter(help="Deliveries, by the id in the list.")]
RouteFlag = Annotated[str | None, Parameter(help="Every dead letter of this route.")]
MessageFlag = Annotated[int | None, Parameter(help="In a chat, the message that you looked for.")]
All = Annotated[bool, Parameter(name="--all", help="Every dead letter.")]

# What to say of a delivery if the action is done, and if it is refused.
_RESULTS = {
    "retry": ("goes out again as soon as a delivery service runs", "is not a dead letter"),
    "confirm": ("is confirmed as arrived", "is not a dead letter that may have arrived"),
    "discard": ("is discarded", "is already settled"),
}
_GOES_ON = "has that message confirmed, and the rest follows as soon as a delivery service runs"


@app.default
@app.command(name="list")
def list_(
    *,
    route: str | None = None,
    status: Status | None = None,
    slot: str | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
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
    statuses, most = [status] if status else [], row_limit(limit)

    async def read(backend: Backend) -> tuple[list[DeliveryRow], list[PauseRow]]:
        rows = await list_deliveries(backend.query, *statuses, route=route, slot=slot, limit=most)
        return rows, await list_pauses(backend.query)

    deliveries, pauses = with_backend(find_settings(where), read)
    if json:
        print_json(deliveries)
    else:
        print_deliveries(deliveries, pauses)


def print_deliveries(deliveries: list[DeliveryRow], pauses: list[PauseRow]) -> None:
    headings = ("Id", "Route", "Slot", "Target", "Item", "Status", "Tries")
    print_table(headings, map(_cells, deliveries), empty="No deliveries.")
    for pause in pauses:
        say(f"\npaused: {pause.problem}\n  {pause.remedy}")


def _cells(row: DeliveryRow) -> tuple[object, ...]:
    cells = (row.id, row.route, row.slot_id, row.target_id, row.item, row.progress, row.attempts)
    if row.status == "confirmed":
        return cells
    answer = row.message if row.status in ("dead", "discarded") else None
    answer = answer or words.answer(row.http_status, row.code, row.message)
    return (*cells, answer, row.remedy, *row.commands)


@app.command
def retry(
    *ids: Ids,
    message: MessageFlag = None,
    route: RouteFlag = None,
    everything: All = False,
    reason: Reason = None,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Send dead letters again, with their own idempotency keys.

    An uncertain one may have arrived, so it is sent again only if its id is given. A work for
    a chat goes on from the first message that is not known to have arrived.
    """
    return _act("retry", ids, route, everything, reason, where, message)


@app.command
def confirm(
    *ids: Ids,
    message: MessageFlag = None,
    reason: Reason = None,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Say that dead letters did arrive, having seen them at the receiver.

    Nothing is sent again. A work for a chat goes on with the message after the one in doubt.
    """
    return _act("confirm", ids, None, False, reason, where, message)


@app.command
def discard(
    *ids: Ids,
    route: RouteFlag = None,
    everything: All = False,
    reason: Reason = None,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Give up dead letters or waiting deliveries. A work that never arrived can be picked again."""
    return _act("discard", ids, route, everything, reason, where)


def _act(
    action: Action,
    ids: Sequence[int],
    route: str | None,
    everything: bool,
    reason: str | None,
    where: PathOptions,
    message: int | None = None,
) -> int:
    if message is not None and len(ids) != 1:
        raise UsageError("--message names a message of one delivery", remedy="Give a single id.")
    if bool(ids) == bool(route or everything):
        in_bulk = "" if action == "confirm" else ", or --route NAME, or --all"
        raise UsageError("say which deliveries you mean", remedy=f"Give their ids{in_bulk}.")
    settings, (done, refused) = find_settings(where), _RESULTS[action]

    async def run(backend: Backend) -> int:
        log, query, config, env = backend.log, backend.query, settings.config, settings.env
        chosen, skipped = list(ids), list[int]()
        if not ids:
            chosen, skipped = await choose_dead_letters(log, query, config, env, action, route)
        is_complete = not skipped
        async for id, delivery, is_done in act_on(log, backend.clock, action, chosen, message):
            said = done if is_done else refused
            if is_done and action == "confirm" and await has_more_to_post(log, delivery):
                said = _GOES_ON
            say(f"{id} ({delivery.item} to {delivery.route}) {said}")
            is_complete &= is_done
        for id in skipped:
            print(f"{id} may have arrived and is left. Look, then retry or confirm it by its id.")
        if not (chosen or skipped):
            print("No dead letters.")
        return 0 if is_complete else 1

    with acting(operator(settings, reason)):
        return with_backend(settings, run)
