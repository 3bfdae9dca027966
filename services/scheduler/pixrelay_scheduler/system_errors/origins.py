"""Says which slot or cell a system error or a log line comes from."""

from msgspec.structs import asdict, replace

from pixrelay_shared.events.error import Origin
from pixrelay_shared.events.slot import CellPlan, SlotOpened

_SERVICE = "pixivflow"  # what log collectors that were set up for PixivFlow select by


def of_slot_id(slot_id: str, schedule_id: str | None = None) -> Origin:
    return Origin(
        service=_SERVICE,
        component="slot",
        bot_id=schedule_id and schedule_id.partition("-")[0],
        schedule_id=schedule_id,
        slot_id=slot_id,
    )


def of_slot(slot: SlotOpened) -> Origin:
    return of_slot_id(slot.slot_id, slot.schedule_id)


def of_cell(slot: SlotOpened, cell: CellPlan) -> Origin:
    return replace(of_slot(slot), component=f"{cell.work_type}_target", target_id=cell.target_id)


def context(origin: Origin) -> dict[str, str]:
    """Return the fields for a log line."""
    known = {name: value for name, value in asdict(origin).items() if value is not None}
    return known | {"trace_id": origin.slot_id}
