"""Says what became of each work that an operator sent."""

from typing import Literal

from msgspec import Struct

from pixrelay_scheduler.reports.explain import WorkExplanation, explain_work
from pixrelay_scheduler.slots.state import Cell
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.eventlog.log import EventLog

_PUBLISHED = "the receiver has published it before, and opens no second review"


class SendResult(Struct, frozen=True, kw_only=True):
    """One named work. It is `sent` once every route that it went to has confirmed it."""

    work_id: int
    title: str
    status: Literal["sent", "on_its_way", "not_sent"]
    detail: str


async def send_results(log: EventLog, slot_id: str) -> list[SendResult]:
    slot = await Slots(log).load(slot_id)
    return [
        _result(cell, id, await explain_work(log, slot, cell.id, id))
        for cell in slot.cells.values()
        for id in cell.plan.named_works
    ]


def _result(cell: Cell, work_id: int, found: WorkExplanation | None) -> SendResult:
    title = found.work.title if found else ""
    if not (found and found.deliveries):
        detail = _why_not_picked(cell, found) if cell.outcome else ""
        status: Literal["on_its_way", "not_sent"] = "not_sent" if cell.outcome else "on_its_way"
        return SendResult(work_id=work_id, title=title, status=status, detail=detail)
    statuses = {each.status for each in found.deliveries}
    is_open = bool(statuses & {"waiting", "sending"})
    details = (
        f"{each.route}: {_PUBLISHED if each.status == 'duplicate' else each.last or each.status}"
        for each in found.deliveries
    )
    return SendResult(
        work_id=work_id,
        title=title,
        status="on_its_way" if is_open else "sent" if statuses == {"confirmed"} else "not_sent",
        detail="; ".join(details),
    )


def _why_not_picked(cell: Cell, found: WorkExplanation | None) -> str:
    if found and found.turns:
        return found.turns[-1].candidate.why
    return cell.failure.detail if cell.failure else "the slot ended before its turn"
