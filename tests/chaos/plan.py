"""When each slot is triggered and each fault strikes. A seed fixes the plan, not the outcome."""

from dataclasses import dataclass

from pixrelay_shared.jetstream.consumers import ACK_WAIT_S

KINDS = (
    "kill scheduler",
    "kill delivery",
    "freeze scheduler",
    "freeze delivery",
    "kill nats",
    "kill postgres",
    "kill telepost",
    "pixiv error",
    "cut download",
)
AT_A_MESSAGE = ("kill posters",)
LEADER = ("kill leader", "isolate leader")
SLOT_GAP_S = 1
_BURST = 2
_ELECTION_S = 20


@dataclass(frozen=True)
class Strike:
    at: float
    kind: str
    replica: int
    lasts: float

    @property
    def victim(self):
        what = self.kind.split()[1]
        return (what, self.replica if what in ("scheduler", "delivery") else 0)


def trigger_time(turn):
    """Slots come in bursts, so that they compete."""
    return turn // _BURST * _BURST * SLOT_GAP_S


def strikes(random, kinds, *, slots, faults):
    """The kinds take turns, in a new order each round. Each fault follows closely on a burst."""
    order = [
        kind for _ in range(0, faults, len(kinds)) for kind in random.sample(kinds, len(kinds))
    ]
    planned = []
    for number, kind in enumerate(order[:faults]):
        at = trigger_time(slots * (number + 1) // (faults + 1)) + random.uniform(0.1, 1.5)
        lasts = random.uniform(0.2, 2)
        if kind.startswith("freeze") or kind in LEADER:
            lasts += ACK_WAIT_S + 1
        if kind.startswith("isolate"):  # past the time for which it may still think that it leads
            lasts += _ELECTION_S
        planned.append(Strike(at, kind, random.randrange(2), lasts))
    return planned
