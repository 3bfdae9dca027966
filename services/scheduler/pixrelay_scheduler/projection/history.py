"""Answers the queries of selection and the supply forecast from the projection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date, datetime

import msgspec
from psycopg.rows import DictRow

from pixrelay_scheduler.media.pictures import PictureIndex
from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.selection.history import PastPick, ReserveRecord
from pixrelay_scheduler.selection.learning import LEARNT_FROM, Learner
from pixrelay_scheduler.selection.observations import CountedScan
from pixrelay_shared.eventlog import records
from pixrelay_shared.events.values import WorkType

_CATCH_UP_S = 60
_HASHES_AT_ONCE = 5000
_VERDICTS_AT_ONCE = 500
_VERDICTS_S = 10  # a slot can do without them, so it waits less
_ANY_TIME = {"through": 2**63 - 1, "since": None, "until": None}


class ProjectedHistory:
    """Past picks, scans and pictures. Each query first waits for the tables to catch up."""

    def __init__(self, projector: Projector) -> None:
        self._projector = projector
        self._pictures = PictureIndex()
        self._indexed_through = 0
        self._learner = Learner()

    async def reserve_records(
        self, *, topic: str, target_id: str, work_type: WorkType, since: date
    ) -> list[ReserveRecord]:
        owner = {"topic": topic, "target_id": target_id, "work_type": work_type}
        rows = await self._query("sightings", since=since, **owner)
        return msgspec.convert([row | {"work": row} for row in rows], list[ReserveRecord])

    async def picks_since(self, moment: datetime) -> list[PastPick]:
        return msgspec.convert(await self._query("picks_since", since=moment), list[PastPick])

    async def published(self, routes: list[str], most: int) -> list[int]:
        return [row["work_id"] for row in await self._query("published", routes=routes, limit=most)]

    async def similar(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        while True:
            rows = await self._query("hashes", after=self._indexed_through, limit=_HASHES_AT_ONCE)
            for row in rows:
                if row["seq"] > self._indexed_through:  # another scan may have been first
                    self._pictures.add(row["picture_hash"], row["work_id"])
                    self._indexed_through = row["seq"]
            if len(rows) < _HASHES_AT_ONCE:
                return self._pictures.near(hashed, max_distance)

    @property
    def learnt_through(self) -> int:
        """The sequence of the last event that the model has read so far."""
        return self._learner.through

    async def learner(self) -> Learner:
        """Read only what is new since the last call. An interrupted call loses no progress."""
        learner, types = self._learner, [each.stored_as for each in LEARNT_FROM]
        while True:
            page = {"types": types, "after": learner.through, "limit": _VERDICTS_AT_ONCE}
            async with _within(_VERDICTS_S):
                rows = await self._projector.quick_query("event_page_of_types", **page, **_ANY_TIME)
            for row in rows:
                if row["seq"] > learner.through:  # another caller may have been first
                    learner.read(row["seq"], records.decode(**row).readable())
                    await asyncio.sleep(0)  # the first call of a process reads them all
            if len(rows) < _VERDICTS_AT_ONCE:
                return learner

    async def scans_since(self, moment: datetime, target_ids: list[str]) -> list[CountedScan]:
        rows = await self._query("scans_since", since=moment, target_ids=target_ids)
        return msgspec.convert(rows, list[CountedScan])

    async def _query(self, name: str, /, **parameters: object) -> list[DictRow]:
        async with _within(_CATCH_UP_S):
            return await self._projector.query(name, **parameters)


@asynccontextmanager
async def _within(seconds: int) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise DatabaseUnavailable(
            f"PostgreSQL did not catch up with the log in {seconds} s",
            remedy="Check the server's health. The tables are read again at the next try.",
        ) from None
