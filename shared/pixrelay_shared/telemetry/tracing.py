"""Marks the HTTP requests that belong in a slot's trace. While tracing is off, it does nothing.

It imports no OpenTelemetry. `slot_traces` does, and is loaded only when tracing is on.
"""

from collections.abc import AsyncIterator, Callable, MutableMapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(kw_only=True)
class TracedRequest:
    """What a span may say of a request. A receiver's URL is a secret, so it has no place here."""

    peer: str
    method: str
    path: str | None
    headers: MutableMapping[str, str] | None
    status: int | None = None
    """The caller sets it when the answer begins."""


Observer = Callable[[TracedRequest], AbstractContextManager[object]]

# Set for the task of a traced handler, and so for the tasks that it starts.
request_observer: ContextVar[Observer] = ContextVar("request_observer", default=nullcontext)


@asynccontextmanager
async def traced_request(
    peer: str,
    method: str,
    *,
    path: str | None = None,
    headers: MutableMapping[str, str] | None = None,
) -> AsyncIterator[TracedRequest]:
    """Time the block as a request to `peer`, and add `traceparent` to `headers`, if given."""
    request = TracedRequest(peer=peer, method=method, path=path, headers=headers)
    with request_observer.get()(request):
        yield request
