"""The reserve, as a view of the recorded scans."""

import asyncio
from datetime import date

import msgspec

from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.selection.ports import Reserved
from pixrelay_shared.events.values import WorkSummary, WorkType
from pixrelay_shared.postgres import DatabaseUnavailable

_CATCH_UP_S = 60


class ProjectedReserve:
    def __init__(self, projector: Projector) -> None:
        self._projector = projector

    async def pending(
        self, *, topic: str, target_id: str, work_type: WorkType, since: date
    ) -> list[Reserved]:
        owner = {"topic": topic, "target_id": target_id, "work_type": work_type}
        try:
            async with asyncio.timeout(_CATCH_UP_S), self._projector.caught_up() as connection:
                rows = await query(connection, "reserve", since=since, **owner)
        except TimeoutError:
            raise DatabaseUnavailable(
                f"PostgreSQL did not catch up with the log in {_CATCH_UP_S} s",
                remedy="Check the server's health. The reserve is read again at the next try.",
            ) from None
        return [
            Reserved(msgspec.convert(row, WorkSummary), row["published"], row["sightings"])
            for row in rows
        ]
