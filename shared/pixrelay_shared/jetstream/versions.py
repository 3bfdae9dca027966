"""The oldest versions of nats-server that sync appends, replicate them and keep them safely."""

from nats.aio.client import Client

Version = tuple[int, ...]

SYNCS_FROM: Version = (2, 10)
REPLICATES_FROM: Version = (2, 10, 27)
# At its max_bytes, 2.9.10 can drop the oldest message although it was told to refuse the newest.
KEEPS_FULL_STREAMS_FROM: Version = (2, 10, 27)


def server_version(client: Client) -> Version:
    version = client.connected_server_version
    return version.major, version.minor, version.patch


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
