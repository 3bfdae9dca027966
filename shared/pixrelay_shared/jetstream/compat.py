"""Accepts a JetStream context from callers that do not pass the client."""

from nats.aio.client import Client
from nats.js import JetStreamContext

AnyClient = Client | JetStreamContext


def client_of(client: AnyClient) -> Client:
    return client._nc if isinstance(client, JetStreamContext) else client
