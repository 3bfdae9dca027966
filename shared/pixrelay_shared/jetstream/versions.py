"""The oldest versions of nats-server that sync appends and replicate them safely."""

from nats.aio.client import Client

Version = tuple[int, ...]

SYNCS_FROM: Version = (2, 10)
REPLICATES_FROM: Version = (2, 10, 27)


def server_version(client: Client) -> Version:
    version = client.connected_server_version
    return version.major, version.minor, version.patch


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
