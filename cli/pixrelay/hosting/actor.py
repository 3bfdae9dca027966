"""Names the person who runs a command, for the events that it appends."""

import getpass
import os
import socket
from typing import Annotated

from cyclopts import Parameter

from pixrelay.hosting.settings import Settings
from pixrelay_shared.eventlog.actors import Actor

Reason = Annotated[str | None, Parameter(help="Why you do this. The log keeps it with your name.")]


def operator(settings: Settings, reason: str | None) -> Actor:
    """Return the actor for `acting`: PIXRELAY_ACTOR, else the user and the host."""
    named = settings.env.get("PIXRELAY_ACTOR", "").strip()
    return Actor.checked(named or f"{_user()}@{socket.gethostname()}", "command line", reason)


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container may run under a uid that has no name
        return f"uid{os.getuid()}"
