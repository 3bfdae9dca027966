"""Reads PixivFlow's tables, and notes in the report what became of each row."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import date

from pixrelay_scheduler.admin.importing import translate
from pixrelay_scheduler.admin.importing.report import ImportReport
from pixrelay_scheduler.admin.importing.source import Source
from pixrelay_scheduler.admin.importing.staging import EventSpool
from pixrelay_shared.config import Config
from pixrelay_shared.config.problems import quoted

_MOST_NAMED = 10
_ROWS_PER_TURN = 1000


class TableReader:
    """Translates every row of `source`, and puts the result in `staging`."""

    def __init__(
        self, source: Source, config: Config, staging: EventSpool, report: ImportReport
    ) -> None:
        self._source, self._config = source, config
        self._staging, self._report = staging, report

    async def run(self, today: date) -> None:
        if self._source.has_wal:
            self._report.warnings.append(
                "The database has a -wal file, so PixivFlow is running or was killed. Those rows "
                "were read too. If it is running, stop it and import again."
            )
        await self._downloads()
        await self._deliveries()
        await self._slots()
        await self._reserve(today)
        await self._outbox()

    async def _downloads(self) -> None:
        async for pixiv_id, kind in self._rows("downloads", "pixiv_id", "type"):
            with self._counted("downloads", kind, pixiv_id) as remarks:
                self._staging.add_mention(translate.download(pixiv_id, kind, remarks))

    async def _deliveries(self) -> None:
        columns = ("pixiv_id", "work_type", "delivery_target", "status")
        routes = self._config.delivery.targets
        unknown: Counter[str] = Counter()
        async for pixiv_id, kind, route, status in self._rows("deliveries", *columns):
            with self._counted("deliveries", kind, pixiv_id, route, status) as remarks:
                mention = translate.delivery(pixiv_id, kind, route, status, routes, remarks)
                self._staging.add_mention(mention)
                if not mention.arrived:
                    raise translate.LeftOut("it failed, so the work may still go to that route")
                if mention.route is None:
                    unknown[route] += 1
        for route, count in unknown.most_common(_MOST_NAMED):
            self._report.warnings.append(
                f"The config has no route {quoted(route)}, which is in {count:,} of the "
                "deliveries. It may have been renamed, so those works are blocked on every route."
            )

    async def _slots(self) -> None:
        unfinished = []
        columns = ("id", "occurrence_at", "status")
        async for slot_id, occurrence_at, status in self._rows("schedule_slots", *columns):
            with self._counted("schedule_slots", slot_id, status) as remarks:
                if status.lower() in ("pending", "running"):
                    unfinished.append(slot_id)
                    raise translate.LeftOut("it is unfinished")
                self._staging.add(translate.slot(slot_id, occurrence_at, status, remarks))
        if unfinished:
            more = " and more" if len(unfinished) > _MOST_NAMED else ""
            self._report.warnings.append(
                f"PixivFlow has not finished {', '.join(unfinished[-_MOST_NAMED:])}{more}. What "
                "they sent is blocked. Let PixivFlow finish them and import again. Otherwise an "
                "occurrence runs afresh only if it is still the current one, and "
                "`pixrelay schedules trigger ID` makes up for an older one."
            )

    async def _reserve(self, today: date) -> None:
        targets = self._config.targets_of(None)
        async for values in self._rows("candidate_inventory", *translate.ReserveRow._fields):
            row = translate.ReserveRow(*values)
            example = (row.work_type, row.pixiv_id, row.target_id)
            with self._counted("candidate_inventory", *example) as remarks:
                for event in translate.reserve(row, targets, today, remarks):
                    self._staging.add(event)

    async def _outbox(self) -> None:
        unsent = 0
        async for kind, status in self._rows("outbox", "kind", "status"):
            if status.lower() == "dead":
                self._report.leave("outbox", kind, "it is a dead letter, which stays behind")
            elif status.lower() not in ("done", "cancelled"):
                self._report.leave("outbox", f"{kind} {status}", "it is unsent")
                unsent += 1
        if unsent:
            self._report.warnings.append(
                f"PixivFlow's outbox has not sent {unsent:,} of its rows, and pixrelay never will. "
                "Drain it first: run PixivFlow until they are sent, stop it and import again."
            )

    async def _rows(self, table: str, *columns: str) -> AsyncIterator[list[str]]:
        for number, row in enumerate(self._source.rows(table, *columns)):
            if number % _ROWS_PER_TURN == 0:
                await asyncio.sleep(0)  # lets the event loop serve NATS and signals
            yield row

    @contextmanager
    def _counted(self, table: str, *names: str) -> Iterator[list[str]]:
        """Report a row as taken, with the remarks that the block adds, or as left out."""
        remarks: list[str] = []
        example = " ".join(name or "NULL" for name in names)
        try:
            yield remarks
        except translate.LeftOut as reason:
            self._report.leave(table, example, str(reason))
        else:
            self._report.take(table, example, *remarks)
