"""The simulator: a catalogue that answers HTTP, records requests and injects faults."""

import threading
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Self
from urllib.parse import parse_qs, urlsplit

from pixrelay.simulator.api import Api
from pixrelay.simulator.auth import Auth
from pixrelay.simulator.catalogue import Catalogue
from pixrelay.simulator.cdn import serve_file
from pixrelay.simulator.faults import Fault, Gate, Rule
from pixrelay.simulator.loopback import LoopbackServer
from pixrelay.simulator.messages import Refusal, Request, Response
from pixrelay.simulator.website import serve_novel


class PixivSimulator(Catalogue):
    """Serves all of Pixiv's hosts at `url`, from a background thread, while it is entered.

    `now` is a fixed moment, a function such as a fake clock's, or None for the real time.
    """

    url: str

    def __init__(
        self, now: datetime | Callable[[], datetime] | None = None, *, premium: bool = False
    ) -> None:
        super().__init__(now)
        self.requests: list[Request] = []
        self._auth = Auth(lambda: self.now, premium=premium)
        self._api = Api(self, premium=premium)
        self._rules: list[Rule] = []
        self._gates: list[Gate] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self._respond)
        self.url = self._server.url
        return self

    def __exit__(self, *_: object) -> None:
        self._server.__exit__()
        self.clear_faults()

    @property
    def refresh_token(self) -> str:
        return self._auth.refresh_token

    @property
    def api_requests(self) -> list[Request]:
        return [request for request in self.requests if request.is_api]

    def expire_tokens(self) -> None:
        """Expire every access token at once. Each also expires after an hour."""
        self._auth.access_tokens.clear()

    def renew_refresh_token(self) -> str:
        """Return a new refresh token, and refuse the old one. Access tokens stay valid."""
        return self._auth.renew_refresh_token()

    def rotate_refresh_tokens(self) -> None:
        """From now on, answer each use of a refresh token with a new one, which replaces it."""
        self._auth.rotates = True

    def log_in(self, login_url: str) -> str:
        """Act as the user's browser in a PKCE login, and return the URL that they would paste."""
        return self._auth.log_in(parse_qs(urlsplit(login_url).query)["code_challenge"][0])

    def inject(
        self,
        fault: Fault,
        *,
        path: str | None = None,
        query: Mapping[str, object] | None = None,
        count: int | None = 1,
        after: int = 0,
    ) -> None:
        """Let `after` matching requests pass, then apply `fault` to `count` of them (None: all).

        A request matches if its path contains `path` and its query includes `query`. Without
        `path`, any API request does. Only the first fault that is due applies to a request.
        """
        with self._lock:
            self._rules.append(Rule(fault, path, query or {}, after, count))

    def hold(
        self,
        *,
        path: str | None = None,
        query: Mapping[str, object] | None = None,
        count: int | None = 1,
        after: int = 0,
    ) -> Gate:
        """Keep requests waiting until the gate is released. They match as for `inject`."""
        gate = Gate()
        self._gates.append(gate)
        self.inject(Fault(gate.pass_through), path=path, query=query, count=count, after=after)
        return gate

    def clear_faults(self) -> None:
        with self._lock:
            self._rules.clear()
        for gate in self._gates:
            gate.release()

    def _respond(self, request: Request) -> Response | None:
        with self._lock:
            self.requests.append(request)
            due = next((rule for rule in self._rules if rule.is_due(request)), None)
        normal = partial(self._answer, request)
        return due.fault.respond(normal) if due else normal()

    def _answer(self, request: Request) -> Response:
        try:
            if request.method == "POST" and request.path == "/auth/token":
                return self._auth.grant(request)
            if request.is_api:
                self._auth.check(request)
                return self._api.answer(request)
            if request.path.startswith("/ajax/novel/"):
                return serve_novel(request, self)
            return serve_file(request, self)
        except Refusal as refusal:
            return refusal.response
