"""Reassembling recorded scans."""

from pixrelay_scheduler.reports.scans import whole_scans
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.scan import CANDIDATES_PER_EVENT, Candidate, CandidatesScanned
from pixrelay_shared.events.values import WorkSummary
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLog


async def test_the_parts_of_a_long_scan_are_joined_but_a_repeated_scan_is_not():
    log, full = MemoryLog(FakeClock()), range(CANDIDATES_PER_EVENT)
    for ids in (full, full, [1000]):
        works = (WorkSummary(id=id, type="novel") for id in ids)
        listed = tuple(Candidate(work=work, score=0, fate="duplicate") for work in works)
        part = CandidatesScanned(slot_id="s", target_id="t", stage=0, source="", candidates=listed)
        await append_last(log, "scan.s.t.0", part, Cause("s"))

    scans = whole_scans(log.records)

    assert [(seq, len(scan.candidates)) for seq, scan in scans] == [(1, 200), (2, 201)]
