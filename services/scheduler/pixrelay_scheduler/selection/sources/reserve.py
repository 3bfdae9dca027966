"""The reserve: good works of earlier days that were not needed then.

Nothing is claimed here. A work leaves the reserve by the fate that a scan records for it, so a
crash leaves no row half taken.
"""

from datetime import timedelta

from pixrelay_scheduler.selection import rules, topics
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_scheduler.selection.ports import CellPort, Reserved
from pixrelay_scheduler.selection.sources.pool import Pool, detailed
from pixrelay_shared import config
from pixrelay_shared.config import Target, resolve_date
from pixrelay_shared.events.slot import Inventory


def settings_of(target: Target) -> config.Inventory | None:
    profile = target.topic_profile
    return profile.inventory if profile and profile.inventory.enabled else None


async def draw(job: ScanJob, cell: CellPort, settings: config.Inventory) -> Pool:
    rows = await _pending(job, cell, settings)
    return Pool(
        source="the reserve",
        pages=detailed(job, cell, (row.work for row in rows)),
        window=len(rows),
        tries=len(rows),
        banks=True,
        most_works=1 if job.target.type == "illustration" else job.limit,
    )


async def report(job: ScanJob, cell: CellPort, settings: config.Inventory) -> Inventory:
    rows = await _pending(job, cell, settings)
    return Inventory(
        pending_count=len(rows),
        reserve_size=settings.reserve_size,
        max_age_days=settings.max_age_days,
        oldest_seen_date=min((row.published for row in rows), default=None),
    )


async def _pending(job: ScanJob, cell: CellPort, settings: config.Inventory) -> list[Reserved]:
    """The best `reserveSize` that can still be sent, in the order of their turn."""
    target, today = job.target, resolve_date("TODAY", job.now)
    rows = await job.reserve.pending(
        topic=rules.key(target.topic_name or ""),
        target_id=job.plan.target_id,
        work_type=target.type,
        since=today - timedelta(days=settings.max_age_days),
    )
    kept: list[Reserved] = []
    for row in topics.worth_keeping(rows, target, today):
        if len(kept) < settings.reserve_size and not await cell.is_duplicate(row.work.id):
            kept.append(row)
    return topics.in_turn(kept, target, today)
