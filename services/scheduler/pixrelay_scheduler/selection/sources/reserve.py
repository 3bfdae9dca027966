"""The reserve: good works of earlier days that were not needed then.

Nothing is claimed here. A work leaves the reserve by the fate that a scan records for it, so a
crash leaves no row half taken.
"""

from datetime import datetime, timedelta

from pixrelay_scheduler.selection import reserve, rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import SelectionHistory
from pixrelay_scheduler.selection.sources.pool import Pool, detailed
from pixrelay_shared import config
from pixrelay_shared.config import Target, resolve_date
from pixrelay_shared.events.slot import Inventory


def settings_of(target: Target) -> config.Inventory | None:
    profile = target.topic_profile
    return profile.inventory if profile and profile.inventory.enabled else None


async def holdings(
    history: SelectionHistory,
    target_id: str,
    target: Target,
    settings: config.Inventory,
    now: datetime,
) -> list[reserve.Reserved]:
    today = resolve_date("TODAY", now)
    sightings = await history.sightings(
        topic=rules.key(target.topic_name or ""),
        target_id=target_id,
        work_type=target.type,
        # Works that have expired by now may have crowded out some that have not.
        since=today - timedelta(days=2 * settings.max_age_days),
    )
    return reserve.held(sightings, target, settings, today)


async def draw(context: ScanContext, settings: config.Inventory) -> Pool:
    rows = await holdings(
        context.history, context.plan.target_id, context.target, settings, context.now
    )
    return Pool(
        source="the reserve",
        pages=detailed(context, (row.work for row in rows)),
        window=len(rows),
        tries=len(rows),
        banks=True,
        most_works=1 if context.target.type == "illustration" else context.limit,
    )


async def report(context: ScanContext, settings: config.Inventory) -> Inventory:
    rows = await holdings(
        context.history, context.plan.target_id, context.target, settings, context.now
    )
    unsent = [row for row in rows if not await context.cell.is_duplicate(row.work.id)]
    return Inventory(
        pending_count=len(unsent),
        reserve_size=settings.reserve_size,
        max_age_days=settings.max_age_days,
        oldest_seen_date=min((row.published for row in unsent), default=None),
    )
