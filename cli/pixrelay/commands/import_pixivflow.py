"""`pixrelay import-pixivflow`: import what PixivFlow sent, ran and reserved."""

from pathlib import Path

from pixrelay.commands.output import console, present, print_table, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.admin.importing.importer import import_history
from pixrelay_scheduler.admin.importing.report import ImportReport, Note
from pixrelay_scheduler.admin.importing.source import open_source
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.text import printable


def import_pixivflow(
    db: Path | None = None,
    /,
    *,
    dry_run: bool = False,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Take over PixivFlow's history, so that nothing it sent is sent again. Safe to repeat.

    Parameters
    ----------
    db
        PixivFlow's SQLite file, which is only read. Default: the config's storage.databasePath.
    dry_run
        Report what would be imported, and change nothing.
    """
    settings = load_settings(where)
    path = (db or settings.config.storage.database_path).expanduser().absolute()

    async def run(backend: Backend) -> ImportReport:
        config, env, now = settings.config, settings.env, backend.clock.now()
        with console(stderr=True).status("Comparing with the log" if dry_run else "Importing"):
            return await import_history(source, backend.log, config, env, now, dry_run=dry_run)

    try:
        with acting(operator(settings, reason)), open_source(path) as source:
            report = with_backend(settings, run, database=False)
    except Stopped:
        if not dry_run:
            say("The import is incomplete. Repeat it before you start pixrelay.", stderr=True)
        raise
    present(report, _print, json)
    for warning in report.warnings:
        say(f"warning: {printable(warning)}", stderr=True)


def _print(report: ImportReport) -> None:
    say(f"{report.database}\n")
    tables = [(name, f"{rows.taken:,}", f"{rows.left:,}") for name, rows in report.tables.items()]
    print_table(("Table", "Rows taken", "Rows left"), tables, empty="It holds no history.")
    if report.notes:
        print()
        print_table(("Table", "Rows", "Remark", "For example"), map(_cells, report.notes))
    print()
    events = [(name, f"{each.new:,}", f"{each.known:,}") for name, each in report.events.items()]
    new = "Would be new" if report.dry_run else "New"
    print_table(("History", new, "Imported before"), events)
    if report.dry_run:
        say("\nThis was a dry run. Nothing was imported.")


def _cells(note: Note) -> tuple[str, ...]:
    rows = f"{note.rows:,} {'taken' if note.taken else 'left'}"
    return (note.table, rows, note.reason, printable(", ".join(note.examples)))
