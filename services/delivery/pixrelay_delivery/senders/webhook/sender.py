from collections.abc import AsyncGenerator
from tempfile import gettempdir

from pixrelay_delivery.senders import endpoints
from pixrelay_delivery.senders.attachments import log_dropped
from pixrelay_delivery.senders.base import BeforeEnd, Sender
from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.replies import reachability
from pixrelay_delivery.senders.sent import sent_with
from pixrelay_delivery.senders.transport import PROBE_TIMEOUT_S, Setup, Transport
from pixrelay_delivery.senders.webhook.answers import classify
from pixrelay_delivery.senders.webhook.body import Encoder, spooled
from pixrelay_delivery.senders.webhook.copies import FileCopies
from pixrelay_delivery.senders.webhook.message import compose, document, objection
from pixrelay_shared.config import expand
from pixrelay_shared.config.routes.webhook import WebhookRoute
from pixrelay_shared.deliveries.results import Blocked, Rejected, Result, Unwanted
from pixrelay_shared.events.delivery import Sent
from pixrelay_shared.events.request import DeliveryRequested, Request
from pixrelay_shared.events.values import Lane
from pixrelay_shared.runtime import Runtime

_NO_NOTIFICATIONS = Unwanted("a webhook route takes no notifications")


class _Endpoint:
    """The route with its variables expanded. Raises a `PixrelayError` if that cannot be done."""

    def __init__(self, route: WebhookRoute, setup: Setup) -> None:
        env, token = setup.env, route.token or ""
        # An empty variable switches the token or the signature off.
        bearer = {"Authorization": f"Bearer {token}"} if expand(token, env).strip() else {}
        self.url = endpoints.resolve_url("url", route.url, env)
        self.header_layers = [endpoints.resolve_headers(h, env) for h in (route.headers, bearer)]
        self.secret = expand(route.signing_secret or "", env)
        self.redact = endpoints.redactor_for(route, setup)


class WebhookSender(Sender[WebhookRoute]):
    """Sends works as JSON, with their files as paths or as base64."""

    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        super().__init__(runtime, transport)
        self._copies = FileCopies(runtime)

    def check(self, request: Request, route: WebhookRoute) -> Rejected | Unwanted | None:
        if not isinstance(request, DeliveryRequested):
            return _NO_NOTIFICATIONS
        _Endpoint(route, self.runtime)
        failure = objection(compose(request, route), route)
        return Rejected(failure) if failure else None

    def describe(self, request: Request, route: WebhookRoute) -> Sent:
        assert isinstance(request, DeliveryRequested)
        endpoint, message = _Endpoint(route, self.runtime), compose(request, route)
        # A file's name stands for its path or its bytes.
        fields = document(request, route, message, lambda each: each.file.name)
        files = [each.file for each in message.media]
        return sent_with(endpoint.url, fields, files, endpoint.redact)

    async def send(self, request: Request, route: WebhookRoute, before_end: BeforeEnd) -> Result:
        if not isinstance(request, DeliveryRequested):
            return _NO_NOTIFICATIONS
        endpoint = _Endpoint(route, self.runtime)
        own = endpoints.delivery_headers(request.delivery.route, request.idempotency_key)
        try:
            chunks, now = await self._chunks(request, route), self.runtime.clock.now()
            spool = spooled(chunks, before_end, secret=endpoint.secret, now=now)
            async with spool as (body_headers, body):
                reply = await self.transport.exchange(
                    "POST",
                    endpoint.url,
                    headers=endpoints.merged(*endpoint.header_layers, own, body_headers),
                    content=body,
                    timeout_s=route.timeout_ms / 1000,
                )
        except OSError as error:
            return self._disk_fault(route, error)
        credentials = [route.token] if route.token else route.headers.values()
        return classify(reply, endpoint.redact, endpoints.token_remedy(credentials))

    @staticmethod
    async def examine(route: WebhookRoute, checkup: Checkup) -> None:
        endpoint = _Endpoint(route, checkup.setup)
        await checkup.connect(endpoint.url, endpoint.redact)

    async def probe_lane(self, route: WebhookRoute, lane: Lane) -> Blocked | None:
        if lane != "work":
            return None
        endpoint = _Endpoint(route, self.runtime)
        reply = await self.transport.exchange("HEAD", endpoint.url, timeout_s=PROBE_TIMEOUT_S)
        return reachability(reply, endpoint.redact)

    async def clean_up(self) -> None:
        await self._copies.sweep()

    async def _chunks(
        self, request: DeliveryRequested, route: WebhookRoute
    ) -> AsyncGenerator[bytes, None]:
        message, encoder = compose(request, route), Encoder(self.runtime.files)
        log_dropped(message.dropped, request)
        if route.media_transport == "base64":
            return encoder.chunks(document(request, route, message, encoder.mark))
        await self._copies.write(request, message.media)
        return encoder.chunks(
            document(request, route, message, lambda each: str(self._copies.path(request, each)))
        )

    def _disk_fault(self, route: WebhookRoute, error: OSError) -> Blocked:
        place = self._copies.directory if route.media_transport == "reference" else gettempdir()
        problem = f"its files cannot be written to {place} ({error.strerror})"
        remedy = "Make room there, and let pixrelay write to it. The route resumes by itself."
        return Blocked("misconfigured", problem, remedy)
