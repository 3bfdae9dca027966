"""`pixrelay backup` and `pixrelay restore`."""

import os
from pathlib import Path

from pixrelay.commands.output import console, plain, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.host import hosting
from pixrelay.hosting.settings import DEFAULT_PATHS, PathOptions, find_settings
from pixrelay_scheduler.admin.backup import restore as restoring
from pixrelay_scheduler.admin.backup.directory import Pruned, name_backup, prune
from pixrelay_scheduler.admin.backup.save import write_backup
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.text import count


def backup(
    file: str | None = None, /, *, keep: int | None = None, where: PathOptions = DEFAULT_PATHS
) -> None:
    """Save the event log and the files of unsent works. The services may run meanwhile.

    Parameters
    ----------
    file
        The ZIP to write, or a directory for NAMESPACE-TIME.zip. Default: this directory.
    keep
        Then delete all but this many of the newest backups in that directory.
    """
    target = Path(file or ".")
    # Unlike `Path.is_dir`, it leaves a refused permission to the error of writing.
    is_directory = os.path.isdir(target) or (file or "").endswith("/")  # noqa: PTH112
    if keep is not None and keep < 1:
        raise UsageError(f"--keep is {keep}", remedy="Give 1 or more, or leave it out to keep all.")
    if keep and not is_directory and target.suffix.lower() == ".zip":
        remedy = "Name the directory alone. Each backup in it is named after its time."
        raise UsageError(f"--keep needs a directory, and {target} names a file", remedy=remedy)

    async def save(backend: Backend) -> None:
        namespace, path = backend.settings.namespace, target
        if is_directory or keep:
            path = name_backup(target, namespace, backend.clock.now())
        async with hosting(backend) as host:
            manifest = await write_backup(host.runtime, backend.nats, namespace, path)
        saved = f"{count(manifest.events, 'event')} and {count(len(manifest.files), 'unsent file')}"
        say(f"Saved {saved} in {path}")
        try:
            await host.journal.note_backup(manifest.created_at)
        except LogUnavailable as error:  # as on a full disk, when a backup matters most
            say(f"warning: the metric of its age will not show it: {error.problem}", stderr=True)
        if keep:
            _print_pruned(await prune(backend.log, namespace, path, keep))

    with_backend(find_settings(where), save, database=False)


def _print_pruned(pruned: Pruned) -> None:
    for path in pruned.deleted:
        say(f"Deleted {path}")
    for path in pruned.spared:
        why = "it is no backup of this log, or has events that the log has lost"
        say(f"warning: {path} is left alone: {why}", stderr=True)


def restore(
    file: Path | None = None,
    /,
    *,
    from_postgres: bool = False,
    accept_loss: bool = False,
    reason: Reason = None,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Repair a lost or damaged event log from a backup and PostgreSQL's copy.

    Stop the services first.

    Parameters
    ----------
    file
        A ZIP that `pixrelay backup` wrote.
    from_postgres
        Use no backup. PostgreSQL has no files, so an unsent work that lost its files fails.
    accept_loss
        Go on without events that no copy has. A work picked in them may be reviewed again.
    """
    if bool(file) == from_postgres:
        raise UsageError("say what to restore from", remedy="Give a backup, or --from-postgres.")

    async def repair(backend: Backend) -> restoring.Restored:
        stores = (backend.database, backend.nats, backend.files)
        return await restoring.restore(*stores, backend.clock, file, accept_loss=accept_loss)

    settings = find_settings(where)
    with acting(operator(settings, reason)):
        restored = with_backend(settings, repair, checks_log=False)
    print(f"Restored {count(restored.appended, 'event')}. The log now has {restored.events}.")
    if not (restored.appended or restored.given_up):
        print("The log already had every event that was found. A restore never takes a log back.")
    if file:
        newer = count(restored.newer_than_backup, "newer event")
        print(f"The backup had {count(restored.files, 'unsent file')}; PostgreSQL had {newer}.")
    print("A work that was still unsent, and whose files are gone, becomes a dead letter.")
    if file and not restored.had_checksums:
        print("The backup is from before checksums, so an edit of its events would not show.")
    if restored.unrecorded:
        say(f"warning: the log will not show this restore: {restored.unrecorded}", stderr=True)
    if restored.given_up:
        console(stderr=True).print(
            f"warning: the log goes on without {describe_gaps(restored.given_up)}. A work that was "
            "picked there may be reviewed again. `pixrelay errors` lists each lost event."
        )
    if since := restored.unknown_since:
        console(stderr=True).print(
            f"warning: PostgreSQL has no copy of what happened after {plain(since)}. Works sent "
            "since then may be picked and reviewed again, the latest slot of a schedule may run "
            "again, and later outcomes are gone from the log."
        )
