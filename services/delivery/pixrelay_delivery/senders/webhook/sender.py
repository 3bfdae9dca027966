"""Sends works as JSON, with their files as paths or as base64."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import datetime
from tempfile import gettempdir

import httpx

from pixrelay_delivery.senders.attachments import warn_of
from pixrelay_delivery.senders.base import Errand
from pixrelay_delivery.senders.endpoints import (
    delivery_headers,
    merged,
    resolve_headers,
    resolve_url,
    token_remedy,
)
from pixrelay_delivery.senders.replies import reachability
from pixrelay_delivery.senders.transport import Transport
from pixrelay_delivery.senders.webhook.answers import classify
from pixrelay_delivery.senders.webhook.body import Encoder, spooled
from pixrelay_delivery.senders.webhook.copies import Outbox
from pixrelay_delivery.senders.webhook.message import compose, document, objection
from pixrelay_shared.config import Proxy, WebhookRoute, expand
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.deliveries.results import Blocked, Rejected, Result, Unwanted, misconfigured
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import Lane
from pixrelay_shared.runtime import Runtime

_PROBE_TIMEOUT_S = 3
_NO_NOTIFICATIONS = Unwanted("a webhook route takes no notifications")


@dataclass(frozen=True)
class _Endpoint:
    url: httpx.URL = field(repr=False)
    headers: httpx.Headers = field(repr=False)
    secret: str = field(repr=False)
    redact: Redactor = field(repr=False)


class WebhookSender:
    def __init__(self, runtime: Runtime, transport: Transport, outbox: Outbox) -> None:
        self._runtime = runtime
        self._transport = transport
        self._outbox = outbox

    def check(self, errand: Errand[WebhookRoute]) -> Blocked | Rejected | Unwanted | None:
        if not isinstance(errand.request, DeliveryRequested):
            return _NO_NOTIFICATIONS
        if isinstance(endpoint := self._endpoint(errand.route), Blocked):
            return endpoint
        failure = objection(compose(errand.request, errand.route), errand.route)
        return Rejected(failure) if failure else None

    async def probe(self, errand: Errand[WebhookRoute], *, paused: bool) -> Blocked | None:
        return await self.probe_idle(errand.route, "work", errand.proxy) if paused else None

    async def probe_idle(self, route: WebhookRoute, lane: Lane, proxy: Proxy) -> Blocked | None:
        if lane != "work":
            return None
        if isinstance(endpoint := self._endpoint(route), Blocked):
            return endpoint
        reply = await self._transport.exchange(
            "HEAD", endpoint.url, proxy=proxy, timeout_s=_PROBE_TIMEOUT_S
        )
        return reachability(reply, endpoint.redact)

    async def look_up(
        self, errand: Errand[WebhookRoute], remote_id: str | None, since: datetime
    ) -> None:
        """A webhook has nowhere to ask, so the key alone makes a resend safe."""

    async def send(self, errand: Errand[WebhookRoute]) -> Result:
        request, route = errand.request, errand.route
        if not isinstance(request, DeliveryRequested):
            return _NO_NOTIFICATIONS
        if isinstance(endpoint := self._endpoint(route), Blocked):
            return endpoint
        own = delivery_headers(request.delivery.route, request.idempotency_key)
        try:
            chunks, now = await self._chunks(request, route), self._runtime.clock.now()
            async with spooled(chunks, secret=endpoint.secret, now=now) as body:
                reply = await self._transport.exchange(
                    "POST",
                    endpoint.url,
                    headers=merged(endpoint.headers, own, body.headers),
                    content=body.chunks(errand.ensure_current),
                    proxy=errand.proxy,
                    timeout_s=route.timeout_ms / 1000,
                )
        except OSError as error:
            return self._disk_fault(route, error)
        credentials = [route.token] if route.token else route.headers.values()
        return classify(reply, endpoint.redact, token_remedy(credentials))

    async def close(self) -> None:
        await self._transport.close()

    async def _chunks(
        self, request: DeliveryRequested, route: WebhookRoute
    ) -> AsyncGenerator[bytes, None]:
        message, encoder = compose(request, route), Encoder(self._runtime.files)
        warn_of(message.dropped, request)
        if route.media_transport == "base64":
            return encoder.chunks(document(request, route, message, encoder.mark))
        await self._outbox.fill(request, message.media)
        return encoder.chunks(
            document(request, route, message, lambda each: str(self._outbox.path(request, each)))
        )

    def _disk_fault(self, route: WebhookRoute, error: OSError) -> Blocked:
        place = self._outbox.directory if route.media_transport == "reference" else gettempdir()
        return Blocked(
            cause="misconfigured",
            problem=f"its files cannot be written to {place} ({error.strerror})",
            remedy="Make room there, and let pixrelay write to it. The route resumes by itself.",
        )

    def _endpoint(self, route: WebhookRoute) -> _Endpoint | Blocked:
        env, token, secret = self._runtime.env, route.token or "", route.signing_secret or ""
        urls = [route.url, self._runtime.config.network.proxy.url]
        try:
            # An empty variable switches the token or the signature off.
            bearer = {"Authorization": f"Bearer {token}"} if expand(token, env).strip() else {}
            return _Endpoint(
                resolve_url("url", route.url, env),
                merged(resolve_headers(route.headers, env), resolve_headers(bearer, env)),
                expand(secret, env),
                Redactor(env, urls=urls, headers=[*route.headers.values(), token, secret]),
            )
        except PixrelayError as error:
            return misconfigured(error)
