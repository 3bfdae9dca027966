"""The dependencies that a service is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.consumers import Consumers
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.register import LocalRegister, Register


@dataclass
class Runtime:
    """The ports and the config of a service: JetStream in production, memory in a simulation."""

    log: EventLog
    files: FileStore
    consumers: Consumers
    clock: Clock
    config: Config
    """Replaced as a whole on reload, so read it anew for each piece of work."""
    env: Mapping[str, str] = field(repr=False)
    """Updated in place when `.env` or a secret file changes, so copy no value from it for long."""
    reread_secrets: Callable[[], None] = lambda: None
    """Look at the secret files now, where the next poll would come a request too late."""
    usage: Register = field(default_factory=LocalRegister)
    """Holds the pace, the pause and the count of requests of the Pixiv account."""
