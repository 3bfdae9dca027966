"""Goes through PixivFlow's tables. All is read before anything is appended."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from pixrelay_scheduler.admin.importing import translate
from pixrelay_scheduler.admin.importing.report import Report
from pixrelay_scheduler.admin.importing.source import Source
from pixrelay_scheduler.admin.importing.staging import Staging
from pixrelay_shared.config import Config
from pixrelay_shared.config.problems import quoted

_MOST_NAMED = 10


class Survey:
    def __init__(self, source: Source, config: Config, staging: Staging, report: Report) -> None:
        self._source = source
        self._config = config
        self._staging = staging
        self._report = report

    def run(self, today: date) -> None:
        if self._source.has_wal:
            self._report.warnings.append(
                "The database has a -wal file, so PixivFlow is running or was killed. Those rows "
                "were read too. If it is running, stop it and import again."
            )
        self._downloads()
        self._deliveries()
        self._slots()
        self._reserve(today)
        self._outbox()

    def _downloads(self) -> None:
        for pixiv_id, kind in self._source.rows("downloads", "pixiv_id", "type"):
            with self._counted("downloads", kind, pixiv_id) as doubts:
                self._staging.trace(translate.download(pixiv_id, kind, doubts))

    def _deliveries(self) -> None:
        columns = ("pixiv_id", "work_type", "delivery_target", "status")
        routes = self._config.delivery.targets
        strange: Counter[str] = Counter()
        for pixiv_id, kind, route, status in self._source.rows("deliveries", *columns):
            with self._counted("deliveries", kind, pixiv_id, route, status) as doubts:
                trace = translate.delivery(pixiv_id, kind, route, status, routes, doubts)
                self._staging.trace(trace)
                if not trace.arrived:
                    raise translate.Left("it failed, so the work may still go to that route")
                if trace.route is None:
                    strange[route] += 1
        for route, count in strange.most_common(_MOST_NAMED):
            self._report.warnings.append(
                f"The config has no route {quoted(route)}, which is in {count:,} of the "
                "deliveries. It may have been renamed, so those works are blocked on every route."
            )

    def _slots(self) -> None:
        unfinished = []
        columns = ("id", "occurrence_at", "status")
        for slot_id, occurrence_at, status in self._source.rows("schedule_slots", *columns):
            with self._counted("schedule_slots", slot_id, status) as doubts:
                try:
                    self._staging.add(translate.slot(slot_id, occurrence_at, status, doubts))
                except translate.Unfinished:
                    unfinished.append(slot_id)
                    raise
        if unfinished:
            more = " and more" if len(unfinished) > _MOST_NAMED else ""
            self._report.warnings.append(
                f"PixivFlow has not finished {', '.join(unfinished[-_MOST_NAMED:])}{more}. What "
                "they sent is blocked. Let PixivFlow finish them and import again. Otherwise an "
                "occurrence runs afresh only if it is still the current one, and "
                "`pixrelay schedules trigger ID` makes up for an older one."
            )

    def _reserve(self, today: date) -> None:
        targets = self._config.targets_of(None)
        for values in self._source.rows("candidate_inventory", *translate.Banked.__struct_fields__):
            row = translate.Banked(*values)
            example = (row.work_type, row.pixiv_id, row.target_id)
            with self._counted("candidate_inventory", *example) as doubts:
                for event in translate.reserve(row, targets, today, doubts):
                    self._staging.add(event)

    def _outbox(self) -> None:
        unsent = 0
        for kind, status in self._source.rows("outbox", "kind", "status"):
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

    @contextmanager
    def _counted(self, table: str, *names: str) -> Iterator[list[str]]:
        """Reports one row as taken, with the doubts that were added to the list, or as left."""
        doubts: list[str] = []
        example = " ".join(name or "NULL" for name in names)
        try:
            yield doubts
        except translate.Left as reason:
            self._report.leave(table, example, str(reason))
        else:
            self._report.take(table, example, *doubts)
