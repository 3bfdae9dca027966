"""Why one work is skipped, and the exceptions that skip it."""

from msgspec import Struct

from pixrelay_shared.events.values import Failure, SkipCode


class Skip(Struct, frozen=True):
    """Why one work is not picked."""

    code: SkipCode
    why: str
    rule: str = ""
    free: bool = False
    """The work does not count against the candidates that a scan may look at or try."""
    failure: Failure | None = None
    """What to report if the cell stays short, when the fault may not be the work's own."""


DUPLICATE = Skip("duplicate", "it was already taken for this route", free=True)


class Unusable(Exception):
    """This work cannot be sent. The scan goes on to the next."""

    def __init__(self, skip: Skip) -> None:
        super().__init__(skip.why)
        self.skip = skip


class ImageProcessingFailed(Unusable):
    """An ugoira cannot be made into a GIF. Unlike other skips, this is a system error."""

    def __init__(self, why: str) -> None:
        super().__init__(Skip("unsupported_media", why))
