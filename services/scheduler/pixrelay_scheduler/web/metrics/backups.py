"""The time of the latest backup, which another process on another machine may have written."""

from pixrelay_scheduler.admin.backup.journal import Journal
from pixrelay_shared.telemetry.metrics import Metric, single


async def backup_metrics(journal: Journal) -> list[Metric]:
    at = (await journal.read()).backed_up_at
    help = "When the latest backup that was completed began."
    return [single("last_backup_timestamp_seconds", help, at.timestamp() if at else 0)]
