"""Recognises a generated picture by what its generator wrote into the file."""

from typing import BinaryIO

from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Unusable
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import AiMetadataFound

_HEAD_BYTES = 2 * 2**20
_MARKERS = (
    b"novelai",
    b"stable diffusion",
    b"stablediffusion",
    b"dreamstudio",
    b"parameters=",
    b"parameters\0",  # in a PNG text chunk, a NUL ends the keyword
)


async def refuse_if_known(job: ScanContext, work_id: int) -> None:
    if found := await job.recall(subjects.generator(work_id), AiMetadataFound):
        raise _refusal(found.marker, free=True)


async def refuse_if_marked(job: ScanContext, work_id: int, first_page: BinaryIO) -> None:
    """A finding is kept, so that no later scan downloads the page again."""
    head = first_page.read(_HEAD_BYTES).lower()
    first_page.seek(0)
    if found := next((marker for marker in _MARKERS if marker in head), None):
        marker = found.rstrip(b"=\0").decode()
        await job.note(subjects.generator(work_id), AiMetadataFound(work_id=work_id, marker=marker))
        raise _refusal(marker, free=False)


def _refusal(marker: str, *, free: bool) -> Unusable:
    why = f"the metadata of its first page has {marker!r}, the mark of an image generator"
    return Unusable("filtered", why, "aiMetadataCheck", free=free)
