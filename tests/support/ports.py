import os
import random
import socket
from contextlib import suppress
from itertools import cycle

# A port is not bound at once, so no two workers share one, and none comes up again soon.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN = range(10_000 + _WORKER, 20_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_in_turn = cycle(random.SystemRandom().sample(_OWN, len(_OWN)))


def free_port():
    """Return a port below those that the system hands out, so it stays free across a restart."""
    while True:
        port = next(_in_turn)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
