"""Lists slots, shows one, and explains its picks."""

from typing import Literal

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec import Struct

from pixrelay_scheduler.reports import slots
from pixrelay_scheduler.reports.explain import Explanation, explain_slot
from pixrelay_scheduler.reports.sends import SendResult, send_results
from pixrelay_scheduler.reports.slots import SlotDetails, SlotRow
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.web.api.v1.context import Api, Page, cut
from pixrelay_scheduler.web.api.v1.inputs import Period, ScheduleId
from pixrelay_scheduler.web.api.v1.problems import INVALID, ROOT, UNKNOWN, NotFound
from pixrelay_shared.config.problems import quoted


class SlotQuery(Period, frozen=True, kw_only=True):
    """Which slots to list."""

    schedule: ScheduleId | None = None
    status: Literal["pending", "running", "success", "partial", "failed"] | None = None


class SlotPage(Page, frozen=True):
    """Slots, the last to be opened first."""

    slots: list[SlotRow]


class SendResults(Struct, frozen=True):
    """The works that an operator named. A slot of another kind has none."""

    sends: list[SendResult]


@get("/slots", responses=INVALID)
async def list_slots(api: Api, given: NamedDependency[SlotQuery]) -> SlotPage:
    """List slots, newest first.

    The period is that of their occurrences.
    """
    since, until = given.bounds()
    rows = await slots.list_slots(
        api.query,
        schedule=given.schedule,
        status=given.status,
        since=since,
        until=until,
        before=given.cursor,
        limit=given.limit + 1,
    )
    return SlotPage(*cut(rows, given.limit, lambda row: row.seq))


@get("/slots/{slot_id:str}", responses=UNKNOWN)
async def get_slot(api: Api, slot_id: FromPath[str]) -> SlotDetails:
    """Read a slot, with the works that it picked."""
    if found := await slots.slot_details(api.query, [slot_id.replace("\0", "\ufffd")]):
        return found[0]
    raise _no_slot(slot_id)


@get("/slots/{slot_id:str}/explanation", responses=UNKNOWN)
async def get_explanation(api: Api, slot_id: FromPath[str]) -> Explanation:
    """Explain what each target of a slot searched, and why its picks won."""
    if slot := await Slots(api.runtime.log).find(slot_id):
        return await explain_slot(api.runtime.log, slot, None, None)
    raise _no_slot(slot_id)


@get("/slots/{slot_id:str}/sends", responses=UNKNOWN)
async def get_send_results(api: Api, slot_id: FromPath[str]) -> SendResults:
    """Say what became of each work that this slot was opened to send."""
    if await Slots(api.runtime.log).find(slot_id):
        return SendResults(await send_results(api.runtime.log, slot_id))
    raise _no_slot(slot_id)


def _no_slot(id: str) -> NotFound:
    return NotFound(f"there is no slot {quoted(id)}", remedy=f"{ROOT}/slots lists them.")


HANDLERS = (list_slots, get_slot, get_explanation, get_send_results)
