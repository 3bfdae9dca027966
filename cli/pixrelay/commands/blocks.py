"""`pixrelay block`, `unblock` and `blocks`: keep artists, tags and works out."""

from typing import Annotated

from cyclopts import Parameter

from pixrelay.commands.output import present, print_table, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_settings, load_settings
from pixrelay_scheduler.admin import blocks as admin
from pixrelay_scheduler.admin.targets import find_target
from pixrelay_scheduler.reports.blocks import BlockRow, list_blocks
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events.block import BlockKind
from pixrelay_shared.text import printable

Kind = Annotated[BlockKind, Parameter(help="What VALUE names.")]
Value = Annotated[str, Parameter(help="An artist's id, address or name; a tag; or a work.")]
TargetFlag = Annotated[str | None, Parameter(help="For this target alone. Default: for all.")]

_TAKE_IT_BACK = "reject its card or delete it from the chat"


def block(
    kind: Kind,
    value: Value,
    /,
    *,
    target: TargetFlag = None,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Block an artist, a tag or a work from now on, and withdraw the works that still wait."""
    settings = find_settings(where) if target is None else load_settings(where)

    async def execute(backend: Backend) -> admin.Blocked:
        log, config, now = backend.log, settings.config, backend.clock.now()
        return await admin.block(log, backend.query, config, now, kind, value, target)

    with acting(operator(settings, reason)):
        present(with_backend(settings, execute), _print_blocked, json)


def _print_blocked(result: admin.Blocked) -> None:
    say(f"{'Blocked' if result.is_new else 'Already blocked:'} {result.block}.")
    if result.withdrawals is None:
        say("PostgreSQL is away, so what waits is not listed. It is withdrawn all the same.")
    for each in result.withdrawals or ():
        work = printable(f'{each.work.type} {each.work.id} "{each.work.title}"')
        if each.is_withdrawn:
            doubt = f" Some of it may have arrived. If so, {_TAKE_IT_BACK}."
            say(f"Withdrew {work} from {each.route}.{doubt * each.may_have_arrived}")
        else:
            say(f"{work} is already being sent to {each.route}. If it arrives, {_TAKE_IT_BACK}.")


def unblock(
    kind: Kind,
    value: Value,
    /,
    *,
    target: TargetFlag = None,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Lift a block that `pixrelay block` made. Exits with 1 if there is none."""
    settings = find_settings(where)

    async def execute(backend: Backend) -> admin.Unblocked:
        return await admin.unblock(backend.log, settings.config, kind, value, target)

    with acting(operator(settings, reason)):
        result = with_backend(settings, execute)
    present(result, _print_unblocked, json)
    return 0 if result.was_blocked else 1


def _print_unblocked(result: admin.Unblocked) -> None:
    say(f"{'Unblocked' if result.was_blocked else 'No operator has blocked'} {result.block}.")
    for row in result.remaining:
        whom = f"target {row.target_id}" if row.target_id else "all targets"
        if row.source == "config":
            say(f"The config still blocks it for {whom}. Remove it from that `blocklist`.")
        else:
            flag = f"with --target {row.target_id}" if row.target_id else "without --target"
            say(f"It is still blocked for {whom}. Run this {flag} to lift that.")


def blocks(
    *, target: str | None = None, json: Json = False, where: PathOptions = DEFAULT_PATHS
) -> None:
    """List what is blocked: by operators, newest first, and then by the config.

    Parameters
    ----------
    target
        Only the blocks that bind this target.
    """
    settings = find_settings(where)
    if target is not None:
        find_target(settings.config, target)

    async def read(backend: Backend) -> list[BlockRow]:
        return await list_blocks(backend.log, settings.config, target)

    present(with_backend(settings, read, database=False, checks_log=False), _print_rows, json)


def _print_rows(rows: list[BlockRow]) -> None:
    cells = (
        (
            row.kind.replace("_", " "),
            row.value,
            row.target_id or "all",
            row.since,
            "the config" if row.source == "config" else row.actor,
        )
        for row in rows
    )
    print_table(("Kind", "Value", "Target", "Since", "By"), cells, empty="Nothing is blocked.")
