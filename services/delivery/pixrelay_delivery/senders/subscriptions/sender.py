from base64 import b64encode

from pixrelay_delivery.senders import endpoints
from pixrelay_delivery.senders.base import BeforeEnd, Sender
from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.replies import reachability
from pixrelay_delivery.senders.subscriptions.answers import classify
from pixrelay_delivery.senders.subscriptions.signing import signed_headers, signing_keys
from pixrelay_delivery.senders.transport import PROBE_TIMEOUT_S, Setup
from pixrelay_shared.config import Subscription
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.deliveries.results import Blocked, Result, Unwanted
from pixrelay_shared.events.request import EventRequested, Request
from pixrelay_shared.events.values import Lane

_CLOUD_EVENT = {"Content-Type": "application/cloudevents+json; charset=utf-8"}
_SHORTEST_KEY_BYTES = 24  # the least that Standard Webhooks allows


class _Endpoint:
    """The subscription with its variables expanded. Raises a `PixrelayError` if they cannot be."""

    def __init__(self, subscription: Subscription, setup: Setup) -> None:
        self.url = endpoints.resolve_url("url", subscription.url, setup.env)
        self.headers = endpoints.resolve_headers(subscription.headers, setup.env)
        self.keys = signing_keys(subscription.secret, setup.env)
        # One variable may hold several secrets, and a subscriber may quote any one of them.
        each_secret = (b64encode(key).decode().rstrip("=") for key in self.keys)
        self.redact = Redactor(
            setup.env,
            urls=[subscription.url, setup.config.network.proxy.url],
            headers=[*subscription.secrets(), *each_secret],
        )


class SubscriptionSender(Sender[Subscription]):
    """Posts an event byte for byte as the log holds it, which is a CloudEvent."""

    def check(self, request: Request, route: Subscription) -> None:
        _Endpoint(route, self.runtime)

    async def send(self, request: Request, route: Subscription, before_end: BeforeEnd) -> Result:
        assert isinstance(request, EventRequested)
        endpoint = _Endpoint(route, self.runtime)
        record = await self.runtime.log.get(request.event_seq)
        if record is None or record.id != request.idempotency_key:  # `restore --accept-loss`
            return Unwanted(f"the log has lost event {request.event_seq}")
        await before_end()
        signed = signed_headers(record.id, self.runtime.clock.now(), record.raw, endpoint.keys)
        reply = await self.transport.exchange(
            "POST",
            endpoint.url,
            headers=endpoints.merged(endpoint.headers, _CLOUD_EVENT, signed),
            content=record.raw,
            timeout_s=route.timeout_ms / 1000,
        )
        return classify(reply, endpoint.redact)

    @staticmethod
    async def examine(route: Subscription, checkup: Checkup) -> None:
        endpoint = _Endpoint(route, checkup.setup)
        if min(map(len, endpoint.keys)) < _SHORTEST_KEY_BYTES:
            problem = f"a secret has fewer than {_SHORTEST_KEY_BYTES} bytes"
            checkup.report("warning", problem, "Make one with `pixrelay subscriptions secret`.")
        fault = reachability(await checkup.ask("HEAD", endpoint.url), endpoint.redact)
        if checkup.passes(fault, "it takes connections"):
            remedy = "After the next slot, look at `pixrelay subscriptions`."
            checkup.report("unknown", "only a real event can test its secret", remedy)

    async def probe_lane(self, route: Subscription, lane: Lane) -> Blocked | None:
        endpoint = _Endpoint(route, self.runtime)
        reply = await self.transport.exchange("HEAD", endpoint.url, timeout_s=PROBE_TIMEOUT_S)
        return reachability(reply, endpoint.redact)
