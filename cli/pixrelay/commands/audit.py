"""`pixrelay audit`: seal the log, and prove later that it is unchanged."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from msgspec.structs import replace

from pixrelay.commands.output import print_json, say
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_settings
from pixrelay.servers import has_database
from pixrelay_scheduler.admin.audit.seals import Seal, parse_seals
from pixrelay_scheduler.admin.audit.verify import (
    Audit,
    Fault,
    audit_backup,
    audit_log,
    compare_with_copy,
)
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.integrity import MEND
from pixrelay_shared.text import count

app = App(name="audit", help="Seal the event log, or check it or a backup against a seal.")

BackupFile = Annotated[
    Path | None, Parameter(help="A ZIP that `pixrelay backup` wrote. Default: the log itself.")
]


@app.command
def seal(
    backup: BackupFile = None, /, *, json: Json = False, where: PathOptions = DEFAULT_PATHS
) -> None:
    """Print a seal: the last event's sequence, and a digest chained over every event up to it.

    Keep it where the log's operators cannot change it. Nothing is appended.
    """
    name = str(backup or "the log")
    if backup:
        audit = audit_backup(backup)
    else:  # with the usual checks, since the seal of a log that was cut short would hide that
        audit = with_backend(find_settings(where), lambda on: audit_log(on.log), database=False)
    if audit.damage:
        raise PixrelayError(f"{name} cannot be sealed: {audit.damage.problem}")
    if not (made := audit.seal).seq:
        remedy = "Check PIXRELAY_NAMESPACE and the data directory."
        raise PixrelayError(f"{name} has no event to seal", remedy=remedy)
    if json:
        print_json({"seal": str(made), "through": made.seq, "digest": made.digest})
    else:
        print(made)
    if audit.change:
        say(f"warning: {name} was changed before this seal: {audit.change.problem}", stderr=True)


@app.command
def verify(
    backup: BackupFile = None,
    /,
    *,
    pasted: Annotated[
        Sequence[str], Parameter(name="--seal", allow_leading_hyphen=True, show_default=False)
    ] = (),
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Exit with 1 if any sealed event was changed, dropped or moved, and say where.

    On a backup it needs no server and no config.

    Parameters
    ----------
    pasted
        A seal that you kept, or a text with several. More seals narrow a change down further.
    """
    if not pasted:
        raise UsageError(
            "say which seal to check against",
            remedy="Give --seal with one that you kept, from `pixrelay audit seal` or from a "
            "LogSealed event.",
        )
    seals = [seal for text in pasted for seal in parse_seals(text)]
    audit = audit_backup(backup, seals) if backup else _audit_log(where, seals)
    name, sealed, events = backup or "the log", max(seals).seq, audit.seal.seq
    faults = [each for each in (audit.change, audit.damage) if each]
    if json:
        print_json(
            {
                "intact": not faults,
                "sealed": sealed,
                "proved": audit.proved_through,
                "events": events,
                "faults": faults,
            }
        )
    if faults:
        problem = f"{name} is not intact: {'; and '.join(each.problem for each in faults)}"
        raise PixrelayError(problem, remedy=_remedy(audit, sealed, backup))
    if not json:
        later = f" {count(events - sealed, 'later event')} can be sealed anew." * (events > sealed)
        say(f"Intact: events 1 to {sealed} of {name} are as they were sealed.{later}")


def _remedy(audit: Audit, sealed: int, backup: Path | None) -> str:
    if audit.damage and not backup:
        return MEND
    if audit.holds:
        return f"The seal itself holds: events 1 to {sealed} are as they were sealed."
    remedy = "A backup for which every seal holds has the events as they were."
    if audit.proved_through:
        return f"Events 1 to {audit.proved_through} are as they were sealed. {remedy}"
    return remedy if audit.damage else f"Check that the seal is of this log. {remedy}"


def _audit_log(where: PathOptions, seals: list[Seal]) -> Audit:
    settings = find_settings(where)

    async def read(backend: Backend) -> tuple[Audit, bool]:
        return await audit_log(backend.log, seals), bool(backend.servers.database_url)

    audit, is_database_known = with_backend(settings, read, database=False, checks_log=False)
    if (change := audit.change) and (is_database_known or has_database(settings.data_dir)):

        async def narrow(backend: Backend) -> Fault:
            return await compare_with_copy(backend.log, backend.database, change)

        with suppress(PixrelayError):  # the finding stands without PostgreSQL
            return replace(audit, change=with_backend(settings, narrow, checks_log=False))
    return audit
