"""Ways for the simulated Pixiv to misbehave, and the rules that say when."""

import json
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Self

from pixrelay.simulator.messages import Request, Response, api_error, html_response, json_response

Answer = Callable[[], Response]


class Gate:
    """Keeps requests waiting. From async code, call `wait` through `asyncio.to_thread`."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._released = threading.Event()

    @property
    def reached(self) -> bool:
        return self._reached.is_set()

    def wait(self, timeout: float = 60) -> None:
        """Return once a request is waiting at the gate."""
        if not self._reached.wait(timeout):
            raise TimeoutError(f"no request reached the gate within {timeout:g} s")

    def release(self) -> None:
        """Let the waiting requests go on, and all later ones."""
        self._released.set()

    def pass_through(self, answer: Answer) -> Response:
        self._reached.set()
        self._released.wait()
        return answer()


@dataclass(frozen=True)
class Fault:
    """A way to misbehave. `respond` turns the normal answer into another, or None to hang up."""

    respond: Callable[[Answer], Response | None]

    @classmethod
    def rate_limit(cls, status: int = 403) -> Self:
        return cls(lambda _: api_error(status, message="Rate Limit"))

    @classmethod
    def status(cls, status: int, *, message: str = "", user_message: str = "") -> Self:
        """Answer with that status and Pixiv's error body."""
        message = message or ("" if user_message else HTTPStatus(status).phrase)
        return cls(lambda _: api_error(status, message=message, user_message=user_message))

    @classmethod
    def cloudflare(cls, status: int = 403) -> Self:
        page = "<html><title>Just a moment...</title><script>window._cf_chl_opt={}</script></html>"
        headers = {"Server": "cloudflare", "cf-mitigated": "challenge"}
        return cls(lambda _: html_response(status, page, headers))

    @classmethod
    def cut(cls, after_bytes: int | None = None) -> Self:
        """Announce the whole body, and hang up after that many bytes, or half of them."""

        def respond(answer: Answer) -> Response:
            whole = answer()
            sent = len(whole.body) // 2 if after_bytes is None else after_bytes
            return replace(whole, cut_at=sent)

        return cls(respond)

    @classmethod
    def disconnect(cls) -> Self:
        """Hang up without a response."""
        return cls(lambda _: None)

    @classmethod
    def raw(
        cls,
        body: bytes | str,
        *,
        status: int = 200,
        content_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> Self:
        content = body.encode() if isinstance(body, str) else body
        return cls(lambda _: Response(status, content, content_type, headers or {}))

    @classmethod
    def override(cls, **keys: object) -> Self:
        """Replace top-level keys of the normal JSON, as in `override(next_url=...)`."""

        def respond(answer: Answer) -> Response:
            normal = answer()
            return json_response(json.loads(normal.body) | keys, normal.status)

        return cls(respond)


@dataclass
class Rule:
    """Says which requests get a fault, as `PixivSimulator.inject` describes."""

    fault: Fault
    path: str | None
    query: Mapping[str, object]
    after: int
    count: int | None
    seen: int = 0

    def is_due(self, request: Request) -> bool:
        """Count the request if it matches, and say whether the fault is due."""
        on_path = request.is_api if self.path is None else self.path in request.path
        if not on_path or any(request.query.get(k) != str(v) for k, v in self.query.items()):
            return False
        self.seen += 1
        return 0 < self.seen - self.after <= (math.inf if self.count is None else self.count)
