"""`pixrelay import-pixivflow`: import what PixivFlow sent, ran and reserved."""

from pathlib import Path

from pixrelay.commands.output import console, plain, print_json, print_table
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.admin.importing.importer import import_history
from pixrelay_scheduler.admin.importing.report import ImportReport
from pixrelay_scheduler.admin.importing.source import open_source
from pixrelay_shared.text import printable


def import_pixivflow(
    db: Path | None = None,
    /,
    *,
    dry_run: bool = False,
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
    stderr = console(stderr=True)

    async def run(backend: Backend) -> ImportReport:
        with stderr.status("Comparing with the log" if dry_run else "Importing"):
            log, now = backend.log, backend.clock.now()
            return await import_history(
                source, log, settings.config, settings.env, now, dry_run=dry_run
            )

    try:
        with open_source(path) as source:
            report = with_backend(settings, run, database=False)
    except Stopped:
        if not dry_run:
            stderr.print("The import is incomplete. Repeat it before you start pixrelay.")
        raise
    print_json(report) if json else _print(report)
    for warning in report.warnings:
        stderr.print(plain(f"warning: {printable(warning)}"))


def _print(report: ImportReport) -> None:
    out = console()
    out.print(plain(f"{report.database}\n"))
    tables = [(name, f"{rows.taken:,}", f"{rows.left:,}") for name, rows in report.tables.items()]
    print_table(("Table", "Rows taken", "Rows left"), tables, empty="It holds no history.")
    if report.notes:
        out.print()
        rows = [
            (
                note.table,
                f"{note.rows:,} {'taken' if note.taken else 'left'}",
                note.reason,
                printable(", ".join(note.examples)),
            )
            for note in report.notes
        ]
        print_table(("Table", "Rows", "Remark", "For example"), rows, empty="")
    out.print()
    events = [(name, f"{each.new:,}", f"{each.known:,}") for name, each in report.events.items()]
    new = "Would be new" if report.dry_run else "New"
    print_table(("History", new, "Imported before"), events, empty="")
    if report.dry_run:
        out.print("\nThis was a dry run. Nothing was imported.")
