"""`pixrelay errors`: list or resolve system errors."""

from typing import Annotated

from cyclopts import App, Parameter

from pixrelay.commands.output import console, print_json, print_table, print_wrapped, row_limit, say
from pixrelay.doctor.findings import Finding
from pixrelay.doctor.standing import standing_faults
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, Limit, PathOptions, find_settings
from pixrelay_scheduler.admin.errors import resolve_errors
from pixrelay_scheduler.reports.errors import ErrorFilter, SystemErrorRow, list_errors
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events import words
from pixrelay_shared.events.error import ErrorStage, ErrorType

app = App(name="errors", help="List or resolve system errors.")

_HEADINGS = ("Id", "Time", "Type", "Slot", "Target", "Work", "State")

Ids = Annotated[int, Parameter(help="Errors, by the id in the list.")]


@app.default
@app.command(name="list")
def list_(
    *,
    error_type: ErrorType | None = None,
    bot_id: str | None = None,
    stage: ErrorStage | None = None,
    resolved: Annotated[bool | None, Parameter(negative="--unresolved")] = None,
    since: Annotated[str | None, Parameter(name="--from")] = None,
    until: Annotated[str | None, Parameter(name="--to")] = None,
    limit: Limit = 50,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """List system errors, newest first, and then what is wrong at the moment.

    Parameters
    ----------
    error_type
        Only those of this type.
    bot_id
        Only those of schedules whose id, up to its first dash, is this.
    stage
        Only those of this stage.
    resolved
        Only those that are resolved, or only those that are not.
    since
        Only from this date or time on, in ISO 8601. With no offset it is local.
    until
        Only up to this time. A date means the start of that day.
    """
    wanted = ErrorFilter(
        error_type=error_type,
        bot_id=bot_id,
        stage=stage,
        resolved=resolved,
        since=parse_moment(since, name="--from"),
        until=parse_moment(until, name="--to"),
        limit=row_limit(limit),
    )

    async def look(backend: Backend) -> tuple[list[SystemErrorRow], list[Finding]]:
        return await list_errors(backend.query, wanted), await standing_faults(backend)

    rows, faults = with_backend(find_settings(where), look)
    if json:
        print_json(rows)
    elif rows or not faults:
        print_table(_HEADINGS, map(_cells, rows), empty="No errors.")
    if faults:
        say(("\n" if rows else "") + "Wrong at the moment:", stderr=json)
    out = console(stderr=json)
    for fault in faults:
        print_wrapped(out, fault.message, indent="  ")
        if fault.remedy:
            print_wrapped(out, " ".join(fault.remedy.split()))


def _cells(row: SystemErrorRow) -> tuple[object, ...]:
    kind, place = words.ERROR_TYPES[row.error_type], (row.slot_id, row.target_id, row.pixiv_id)
    state = words.Label("good", "resolved") if row.resolved_at else words.Label("bad", "open")
    return (row.id, row.created_at, kind, *place, state, row.message, row.advice)


@app.command
def resolve(*ids: Ids, reason: Reason = None, where: PathOptions = DEFAULT_PATHS) -> None:
    """Mark errors as dealt with. Nothing is retried, and repeating this changes nothing."""
    if not ids:
        raise UsageError("say which errors you mean", remedy="`pixrelay errors` lists their ids.")

    settings = find_settings(where)
    with acting(operator(settings, reason)):
        with_backend(settings, lambda backend: resolve_errors(backend.log, *ids), database=False)
    for id in ids:
        print(f"{id} is resolved")
