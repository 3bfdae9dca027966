"""`pixrelay events`: the log itself."""

from contextlib import aclosing

from pixrelay.backend import Backend, with_backend
from pixrelay.output import console, plain, print_bytes, timeline_line
from pixrelay.settings import ANYWHERE, Json, Where, find_settings


def events(*, slot: str | None = None, json: Json = False, where: Where = ANYWHERE) -> None:
    """Print the log, oldest first. With --json, each line is one CloudEvent as it is stored.

    Parameters
    ----------
    slot
        Only the events that belong to this slot.
    """
    out = console()

    async def show(backend: Backend) -> None:
        async with aclosing(backend.log.batches()) as batches:
            async for batch in batches:
                for record in batch:
                    if slot not in (None, record.correlation_id):
                        continue
                    if json:
                        print_bytes(record.raw)
                    else:
                        out.print(
                            plain(f"{record.seq:>6}  ") + timeline_line(record, with_date=True)
                        )

    with_backend(find_settings(where), show, database=False)
