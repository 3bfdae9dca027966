"""Deletes stored files once no delivery can need them, and keeps the rest within the limits."""

import asyncio
from collections import defaultdict
from datetime import timedelta

from pixrelay_scheduler.media.library import delete_abandoned
from pixrelay_scheduler.slots.requests import delivery_id
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.eventlog.files import FileEntry
from pixrelay_shared.eventlog.records import UnreadableEvent
from pixrelay_shared.events.delivery import DeliveryConfirmed, DeliveryDiscarded, DeliveryDuplicate
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.runtime import Runtime

# A put sends a chunk every few milliseconds, so one this quiet was killed.
_ORPHAN_AGE = timedelta(minutes=10)

Final = DeliveryConfirmed | DeliveryDuplicate | DeliveryDiscarded


class Sweeper:
    """Deletes a work's files when its deliveries end, and sweeps up the rest now and then."""

    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self._slots = slots

    async def after_settlement(self, slot: Slot, cell: Cell, pick: Pick) -> None:
        # A cell without routes keeps its files in the download directory, not in the store.
        deletes = cell.plan.routes and self._runtime.config.delivery.delete_after_delivery
        if deletes and pick.stored and await self._is_final(slot, cell, pick):
            for key in pick.stored.parcel.keys:
                await self._runtime.files.delete(key)

    async def sweep(self) -> None:
        files = self._runtime.files
        by_slot: defaultdict[str, dict[str, FileEntry]] = defaultdict(dict)
        for entry in await files.entries():
            by_slot[entry.slot_id][entry.key] = entry
        stray: list[FileEntry] = []
        delivered: list[list[FileEntry]] = []
        for slot_id, entries in by_slot.items():
            try:
                slot = await self._slots.find(slot_id)
                stray += _unused(slot, entries)
                delivered += await self._delivered(slot, entries) if slot else []
            except UnreadableEvent:
                continue  # a newer version may still need them
        kept = sum(entry.size for entries in by_slot.values() for entry in entries.values())
        kept -= sum(entry.size for entry in stray)
        for entry in stray + self._evictions(delivered, kept):
            await files.delete(entry.key)
        now = self._runtime.clock.now()
        await files.delete_orphans(before=now - _ORPHAN_AGE)
        await asyncio.to_thread(delete_abandoned, self._runtime.config.storage, now)

    async def unsent(self) -> list[tuple[str, StoredFile]]:
        """List the files that a delivery may still need, each with its slot."""
        slot_ids = {entry.slot_id for entry in await self._runtime.files.entries()}
        return [
            (slot.id, file)
            for slot_id in sorted(slot_ids)
            if (slot := await self._slots.find(slot_id))
            for cell, pick, stored in slot.stored
            if not await self._is_final(slot, cell, pick)
            for file in stored.parcel.stored
        ]

    async def _delivered(self, slot: Slot, entries: dict[str, FileEntry]) -> list[list[FileEntry]]:
        return [
            present
            for cell, pick, stored in slot.stored
            if (present := [entries[key] for key in stored.parcel.keys if key in entries])
            and await self._is_final(slot, cell, pick)
        ]

    def _evictions(self, works: list[list[FileEntry]], total_bytes: int) -> list[FileEntry]:
        """Choose the delivered works to delete, oldest first, by the limits on age and size."""
        config, now = self._runtime.config, self._runtime.clock.now()
        most_days = config.storage.cache_retention_days
        most_bytes = config.storage.cache_max_size_mb * 2**20
        evicted: list[FileEntry] = []
        for work in sorted(works, key=lambda work: work[0].stored_at):
            too_old = 0 < most_days < (now - work[0].stored_at) / timedelta(days=1)
            if config.delivery.delete_after_delivery or too_old or 0 < most_bytes < total_bytes:
                evicted += work
                total_bytes -= sum(entry.size for entry in work)
        return evicted

    async def _is_final(self, slot: Slot, cell: Cell, pick: Pick) -> bool:
        """Tell whether all of a pick's deliveries have ended. A dead letter may yet be retried."""
        for route in pick.stored.routes if pick.stored else ():
            last = await self._runtime.log.last(delivery_id(slot, cell, pick, route).subject)
            if last is None or not isinstance(last.event, Final):
                return False
        return True


def _unused(slot: Slot | None, entries: dict[str, FileEntry]) -> list[FileEntry]:
    """Find the files of downloads that were cut short. A slot that selects may yet use any."""
    if slot and any(cell.selecting for cell in slot.cells.values()):
        return []
    used = slot.file_keys if slot else set()
    return [entry for key, entry in entries.items() if key not in used]
