"""`pixrelay import-pixivflow`: take over what PixivFlow sent, ran and held in reserve."""

from contextlib import closing
from pathlib import Path

from pixrelay.commands.output import console, plain, print_json, print_table
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Settings, Where, load_settings
from pixrelay_scheduler.admin.importing.report import Events, Report
from pixrelay_scheduler.admin.importing.source import open_source
from pixrelay_scheduler.admin.importing.staging import Staging
from pixrelay_scheduler.admin.importing.survey import Survey
from pixrelay_scheduler.admin.importing.writer import write
from pixrelay_scheduler.slots.imports import end_import, identify, start_import
from pixrelay_shared.config import resolve_date
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.events.history import ImportSource
from pixrelay_shared.text import printable


def import_pixivflow(
    db: Path | None = None, /, *, dry_run: bool = False, json: Json = False, where: Where = ANYWHERE
) -> None:
    """Take over PixivFlow's history, so that nothing it sent is sent again. Safe to repeat.

    Parameters
    ----------
    db
        PixivFlow's SQLite file, which is only read. Default: the config's storage.databasePath.
    dry_run
        Report what would be imported, and append nothing.
    """
    settings = load_settings(where)
    path = (db or settings.config.storage.database_path).expanduser().absolute()
    report = Report(database=printable(str(path)), dry_run=dry_run)
    stderr = console(stderr=True)
    with closing(Staging()) as staging:
        origin = _survey(settings, path, staging, report)

        async def append(backend: Backend) -> dict[str, Events]:
            with stderr.status("Comparing with the log" if dry_run else "Importing"):
                counts = await write(backend.log, staging.events(), dry_run=dry_run)
            if not dry_run:
                await end_import(backend.log, origin)
            return counts

        try:
            report.events = with_backend(settings, append, database=False)
        except Stopped:
            stderr.print("The import is incomplete. Repeat it before you start pixrelay.")
            raise
    print_json(report) if json else _print(report)
    for warning in report.warnings:
        stderr.print(plain(f"warning: {printable(warning)}"))


def _survey(settings: Settings, path: Path, staging: Staging, report: Report) -> ImportSource:
    """Stage the database's rows. The start is recorded first, since this too may be cut short."""

    async def start(backend: Backend) -> bool:
        await record_routes(backend.log, settings.config, settings.env)
        return await start_import(backend.log, origin)

    is_first_try = False
    try:
        with open_source(path) as source:
            origin = identify(path)
            is_first_try = not (report.dry_run or with_backend(settings, start, database=False))
            today = resolve_date("TODAY", SystemClock().now())
            Survey(source, settings.config, staging, report).run(today)
    except PixrelayError:
        if is_first_try:  # a database that cannot be imported must not block every start
            with_backend(settings, lambda backend: end_import(backend.log, origin), database=False)
        raise
    return origin


def _print(report: Report) -> None:
    out = console()
    out.print(plain(f"{report.database}\n"))
    print_table(
        ("Table", "Rows taken", "Rows left"),
        [(name, f"{rows.taken:,}", f"{rows.left:,}") for name, rows in report.tables.items()],
        empty="It holds no history.",
    )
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
    print_table(
        ("History", "Would be new" if report.dry_run else "New", "Imported before"),
        [(name, f"{count.new:,}", f"{count.known:,}") for name, count in report.events.items()],
        empty="",
    )
    if report.dry_run:
        out.print("\nThis was a dry run. Nothing was imported.")
