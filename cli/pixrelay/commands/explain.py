"""`pixrelay explain`: why a slot picked one work and not another."""

from pixrelay.backend import with_backend
from pixrelay.candidates import print_scans
from pixrelay.settings import ANYWHERE, Where, find_settings
from pixrelay_shared import subjects
from pixrelay_shared.events.scan import CandidatesScanned


def explain(slot: str, /, *, where: Where = ANYWHERE) -> None:
    """Say why a slot picked one work and not another."""
    scans = subjects.under("scan", slot)
    found = with_backend(find_settings(where), lambda b: b.log.read(scans), database=False)
    print_scans(each.event for each in found if isinstance(each.event, CandidatesScanned))
