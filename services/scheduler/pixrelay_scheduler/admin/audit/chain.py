"""Follows the chain of digests over the events, and compares it with seals, in constant memory."""

from collections import deque
from collections.abc import Iterable

from msgspec import Struct

from pixrelay_scheduler.admin.audit.seals import NOTHING_SEALED, Seal, link, seal_in
from pixrelay_shared.eventlog import records
from pixrelay_shared.events import subjects
from pixrelay_shared.events.audit import LogSealed

# A daily seal lies just after the last event that it covers, unless others were appending too.
_REMEMBERED_DIGESTS = 20_000


class Mismatch(Struct, frozen=True):
    """A seal that does not hold. The first changed event is one from `first` to `last`."""

    seal: Seal
    found: Seal
    """What the events give in its place."""
    first: int
    last: int


class Chain:
    """Takes the events in order from the first. The daily seals among them narrow down a change."""

    def __init__(self, seals: Iterable[Seal] = ()) -> None:
        self.seq = 0
        self.unreached = sorted(set(seals), reverse=True)
        self.proved_through = 0
        """The sequence of the latest given seal that holds."""
        self.mismatch: Mismatch | None = None
        """Of the earliest given seal that does not hold."""
        self.daily_mismatch: Mismatch | None = None
        """Of the latest daily seal. An earlier one may cover an event that was given up."""
        self._digests = deque([bytes.fromhex(NOTHING_SEALED.digest)], _REMEMBERED_DIGESTS)
        self._intact_through = 0
        self._changed_by: int | None = None

    @property
    def seal(self) -> Seal:
        return Seal(self.seq, self._digests[-1].hex())

    def add(self, subject: str, raw: bytes) -> None:
        self.seq += 1
        self._digests.append(link(self._digests[-1], self.seq, subject, raw))
        if subject == subjects.SEALS:
            self._check_daily(raw)
        while self.unreached and self.unreached[-1].seq == self.seq:
            mismatch = self._compare(self.unreached.pop(), self.seal)
            self.mismatch = self.mismatch or mismatch
            if not mismatch:
                self.proved_through = self.seq

    def _check_daily(self, raw: bytes) -> None:
        event = records.decode(self.seq, subjects.SEALS, raw).event
        if isinstance(event, LogSealed):
            # If events were dropped before it, it may even claim to cover itself.
            back = max(self.seq - event.through, 0)
            if back < len(self._digests):
                found = Seal(self.seq - back, self._digests[-1 - back].hex())
                self.daily_mismatch = self._compare(seal_in(event), found)

    def _compare(self, seal: Seal, found: Seal) -> Mismatch | None:
        if seal == found:
            self._intact_through, self._changed_by = max(self._intact_through, seal.seq), None
            return None
        # Not the seal's own sequence: the changed event may be the one that holds a daily seal.
        self._changed_by = self._changed_by or self.seq
        return Mismatch(seal, found, min(self._intact_through + 1, self.seq), self._changed_by)
