"""Reads the limits of the JetStream account, and fits new streams into them."""

from contextlib import suppress

import msgspec
from nats.aio.client import Client
from nats.js.errors import NotFoundError

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.raw_api import request
from pixrelay_shared.jetstream.versions import KEEPS_FULL_STREAMS_FROM, dotted, server_version

# Newer servers cap a stream at 1,000 consumers unless told a number.
_MANY_CONSUMERS = 100_000
_BYTES_WITH_NO_QUOTA = 2**30
# The log and the files each get a third of the quota, which leaves one to raise either by.
_SHARES = 3


class _Limits(msgspec.Struct, frozen=True):
    """An account's limits. One that is not positive is no limit."""

    max_storage: int = -1
    max_streams: int = -1
    max_consumers: int = -1
    storage_max_stream_bytes: int = -1
    max_bytes_required: bool = False


class Account(msgspec.Struct, frozen=True):
    """What an account stores, and what it may."""

    storage: int = 0
    streams: int = 0
    limits: _Limits = _Limits()
    tiers: dict[str, "Account"] = {}

    @classmethod
    async def read(cls, client: Client, *, replicas: int = 1) -> "Account":
        """Ask for the limits on streams with this many replicas. An account may have tiers."""
        account = msgspec.convert(await request(client, "INFO"), cls)
        return account.tiers.get(f"R{replicas}", account)

    @property
    def consumers_per_stream(self) -> int:
        return self.limits.max_consumers if self.limits.max_consumers > 0 else _MANY_CONSUMERS

    def bytes_per_stream(self, replicas: int) -> int:
        """Return the `max_bytes` of a new stream: -1, unless the account insists on a limit."""
        quota, most = self.limits.max_storage, self.limits.storage_max_stream_bytes
        if not self.limits.max_bytes_required:
            return -1
        if quota <= 0:
            return most if most > 0 else _BYTES_WITH_NO_QUOTA
        share = quota // _SHARES // replicas
        return min(share, most) if most > 0 else share


async def limits_of_new_stream(client: Client, replicas: int) -> tuple[int, int]:
    """Return the `max_consumers` and `max_bytes` that the account allows, or refuse to go on."""
    account, version = await Account.read(client, replicas=replicas), server_version(client)
    if account.limits.max_bytes_required and version < KEEPS_FULL_STREAMS_FROM:
        raise PixrelayError(
            f"the account insists on a size for each stream, and nats-server {dotted(version)} "
            "can drop events from a full one",
            remedy=f"Upgrade it to {dotted(KEEPS_FULL_STREAMS_FROM)} or later, "
            "or turn max_bytes_required off.",
        )
    return account.consumers_per_stream, account.bytes_per_stream(replicas)


class Quota(msgspec.Struct, frozen=True, kw_only=True):
    """A limit on stored bytes, with how to raise it."""

    name: str
    size: int
    free: int
    remedy: str
    holds_files: bool = True


async def quotas(client: Client, namespace: str) -> list[Quota]:
    """List the limits on storage that NATS tells a client: its streams' and its account's."""
    found, replicas = [], 1
    with nats_errors("asking for the limits on storage"):
        for stream in (namespace, f"OBJ_{namespace}"):
            with suppress(NotFoundError):
                info = await client.jetstream().stream_info(stream)
                size, replicas = info.config.max_bytes or 0, info.config.num_replicas or 1
                found.append(
                    Quota(
                        name=f"the stream {stream}",
                        size=size,
                        free=size - info.state.bytes,
                        remedy=f"Raise it with `nats stream edit {stream} --max-bytes SIZE`.",
                        holds_files=stream != namespace,
                    )
                )
        account = await Account.read(client, replicas=replicas)
    size, remedy = account.limits.max_storage, "Raise the account's max_file."
    found.append(
        Quota(name="the JetStream account", size=size, free=size - account.storage, remedy=remedy)
    )
    return [quota for quota in found if quota.size > 0]
