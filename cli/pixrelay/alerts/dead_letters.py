"""Finds the dead letters of routes and subscriptions in the log."""

from datetime import datetime

from pixrelay.alerts.faults import STILL_NEWS, Sighting, key_of, sighting
from pixrelay.alerts.tail import Tail
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.text import count


class DeadLetters:
    """Follows the dead letters of each route. Its first look reads every delivery."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._tail = log, Tail(log, "delivery")
        self._open: dict[str, dict[DeliveryId, Record]] = {}
        self._final: dict[str, Record] = {}

    async def look(self, now: datetime) -> list[Sighting]:
        async for record in self._tail.up_to(await self._log.head()):
            if not isinstance(event := record.event, delivery.DeliveryEvent):
                continue
            name = delivery.recipient_name(event.delivery.route, event.delivery.lane)
            if not isinstance(event, delivery.DeliveryDeadLettered):
                self._open.get(name, {}).pop(event.delivery, None)
            elif event.final:  # it is discarded at once, so no look would ever see it open
                self._final[name] = record
            else:
                self._open.setdefault(name, {})[event.delivery] = record
        found = []
        for name in sorted(self._open.keys() | self._final.keys()):
            waiting = list(self._open.get(name, {}).values())
            final = self._final.get(name)
            recent = [final] if final and now < final.time + STILL_NEWS else []
            if waiting or recent:
                found.append(_dead(name, waiting, max(waiting + recent, key=lambda r: r.seq)))
        return found


def _dead(name: str, waiting: list[Record], newest: Record) -> Sighting:
    dead = newest.event
    assert isinstance(dead, delivery.DeliveryDeadLettered)
    item = " of ".join(filter(None, (dead.delivery.item, dead.delivery.slot_id)))
    what = f"{item}: {dead.failure.detail}"
    if not waiting:
        problem, remedy = f"{name} has discarded {what}", dead.failure.remedy
    else:
        doubts = sum(getattr(each.event, "uncertain", False) for each in waiting)
        letters = count(len(waiting), "dead letter") + (f", {doubts} uncertain" if doubts else "")
        problem = f"{name} has {letters}. The newest is {what}"
        remedy = f"{dead.failure.remedy} `pixrelay deliveries` lists them.".strip()
    since = waiting[0].time if waiting else newest.time
    return sighting(
        key_of("dead", name), since, problem, remedy, mark=newest.seq, is_over=not waiting
    )
