"""What each version of nats-server can be trusted with."""

from collections.abc import Sequence

from nats.aio.client import Client

Version = tuple[int, ...]

SYNCS_FROM: Version = (2, 10)
REPLICATES_FROM: Version = (2, 10, 27)


def server_version(client: Client) -> Version:
    told = client.connected_server_version
    return told.major, told.minor, told.patch


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))
