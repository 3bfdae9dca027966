"""Every event that pixrelay stores, one module per kind of subject.

Stored events are for ever. Rename a class freely, but never its stored name or a field. A new
field needs a default; a changed meaning needs a new version of the type.
"""

from pixrelay_shared.events import (
    delivery,
    error,
    findings,
    history,
    job,
    outcome,
    request,
    routes,
    scan,
    schedule,
    slot,
    supply,
    work,
)

# Importing a module registers its types, and the decoder needs them all.
__all__ = [
    "delivery",
    "error",
    "findings",
    "history",
    "job",
    "outcome",
    "request",
    "routes",
    "scan",
    "schedule",
    "slot",
    "supply",
    "work",
]
