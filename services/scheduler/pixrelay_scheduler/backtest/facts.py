"""What the log tells of works and reviewers, whichever config had been in force."""

from collections import deque
from datetime import datetime

from pixrelay_scheduler.backtest.past import PastSlot
from pixrelay_scheduler.media.pictures import PictureIndex
from pixrelay_scheduler.selection.attempt_rules import Measure
from pixrelay_scheduler.selection.learning import LEARNT_FROM, Learner
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config.routes import upload_limits
from pixrelay_shared.config.routes.base import UploadLimits
from pixrelay_shared.eventlog.records import Record, decode
from pixrelay_shared.events.findings import AiMetadataFound, LanguageDetected, LookalikeFound
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.outcome import ReviewOutcome, Verdict
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import CellPlan
from pixrelay_shared.events.values import WorkType

Setbacks = dict[tuple[WorkType, int], str]
"""What happened to the works that failed to download, did not fit or were called duplicates."""


class Facts:
    """Verdicts, imports, and what downloads have shown, as far as the log has been read."""

    def __init__(self, setbacks: Setbacks) -> None:
        self.setbacks = setbacks
        self.trusted: set[tuple[WorkType, int]] = set()
        """The works that the trial took to go through, in a known slot that never tried them."""
        self.imported: dict[tuple[WorkType, int], WorkImported] = {}
        self.verdicts: dict[tuple[str, WorkType, int], Verdict] = {}
        self.measured: dict[tuple[Measure, int], str | None] = {}
        self.pictures = PictureIndex()
        self.deleted: dict[tuple[WorkType, int], Skip] = {}
        """The works that were gone at their last attempt."""
        self.misfits: dict[tuple[WorkType, int], dict[UploadLimits | None, Skip | None]] = {}
        """The works that did not fit some receiver, and how each kind of receiver last fared."""
        self._published: list[tuple[datetime, int, str]] = []
        self._learner = Learner()
        self._unlearnt: deque[tuple[int, str, bytes]] = deque()
        """As they are stored, which is far smaller. Most trials never ask for the model."""

    def read(self, record: Record) -> None:
        if isinstance(record.event, LEARNT_FROM):
            self._unlearnt.append((record.seq, record.subject, record.raw))
        match event := record.event:
            case WorkImported():
                self.imported[event.work_type, event.work_id] = event
            case ReviewOutcome(work=work):
                self.verdicts[event.route, work.type, work.id] = event.verdict
                if event.verdict == "published" and work.type == "illustration":
                    self._published.append((event.submitted_at, work.id, event.route))
            case AiMetadataFound():
                self.measure("generator", event.work_id, event.marker)
            case LanguageDetected():
                self.measure("language", event.work_id, event.code)
            case LookalikeFound():
                self.measure("picture", event.work_id, event.picture_hash)
            case _:
                pass

    def note_misfits(self, scan: CandidatesScanned, plan: CellPlan) -> None:
        limits = upload_limits(route.type for route in plan.routes)
        for each in scan.candidates:
            work = each.work.type, each.work.id
            if each.fate == "unsupported_media":
                self.misfits.setdefault(work, {})[limits] = Skip(each.fate, each.why)
                self.setbacks[work] = f"{each.work.id} did not fit in {scan.slot_id}"
            elif each.fate == "picked" and work in self.misfits:
                self.misfits[work][limits] = None

    def note_setbacks(self, slot: PastSlot) -> None:
        for cell in slot.cells.values():
            type, where = cell.state.plan.work_type, f"in {slot.state.id}"
            for id in cell.fates():
                if (fault := slot.faults.get(id)) and fault.code != "filtered":
                    self.setbacks[type, id] = f"{id} failed {where}"
            for pick in cell.state.picks:
                if any(end.result == "duplicate" for end in pick.settled.values()):
                    self.setbacks[type, pick.work.id] = f"{pick.work.id} was a duplicate {where}"

    def measure(self, what: Measure, work_id: int, value: str | None) -> None:
        if what == "picture" and value and self.measured.get((what, work_id)) != value:
            self.pictures.add(value, work_id)
        self.measured[what, work_id] = value

    def learner(self, through: int) -> Learner:
        """Return the model once it has read the log up to that sequence, and no further."""
        while self._unlearnt and self._unlearnt[0][0] <= through:
            record = decode(*self._unlearnt.popleft())
            self._learner.read(record.seq, record.event)
        return self._learner

    def published(self, routes: list[str], most: int) -> list[int]:
        latest_first = sorted(self._published, reverse=True)
        return list(dict.fromkeys(id for _, id, route in latest_first if route in routes))[:most]
