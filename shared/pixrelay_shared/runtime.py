"""What a service is given to run on. Production passes JetStream; a simulation passes memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.consumers import Consumers
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.eventlog.log import EventLog


@dataclass
class Runtime:
    log: EventLog
    files: FileStore
    consumers: Consumers
    clock: Clock
    config: Config
    """Replaced as a whole on reload, so read it anew for each piece of work."""
    env: Mapping[str, str] = field(repr=False)
