"""`pixrelay backup` and `pixrelay restore`."""

from pathlib import Path

from pixrelay.commands.output import console, plain, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.host import hosting
from pixrelay.hosting.settings import DEFAULT_PATHS, PathOptions, find_settings
from pixrelay_scheduler.admin.backup import restore as restoring
from pixrelay_scheduler.admin.backup.format import Manifest
from pixrelay_scheduler.admin.backup.save import write_backup
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.text import count


def backup(file: Path | None = None, /, *, where: PathOptions = DEFAULT_PATHS) -> None:
    """Save the event log and the files of unsent works. The services may run meanwhile.

    Parameters
    ----------
    file
        The ZIP to write. Default: NAMESPACE-TIME.zip in this directory.
    """

    async def save(backend: Backend) -> tuple[Path, Manifest]:
        namespace = backend.settings.namespace
        path = file or Path(f"{namespace}-{backend.clock.now():%Y%m%dT%H%M%SZ}.zip")
        async with hosting(backend) as host:
            return path, await write_backup(host.runtime, backend.nats, namespace, path)

    path, manifest = with_backend(find_settings(where), save, database=False)
    saved = f"{count(manifest.events, 'event')} and {count(len(manifest.files), 'unsent file')}"
    say(f"Saved {saved} in {path}")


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
    if file:
        newer = count(restored.newer_than_backup, "newer event")
        print(f"The backup had {count(restored.files, 'unsent file')}; PostgreSQL had {newer}.")
    print("A work that was still unsent, and whose files are gone, becomes a dead letter.")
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
