"""Opens the log and the file store with replicas, on servers that keep fences when they replicate.

On 2.9.10, several appends with one fence can all win in a replicated stream, so two slots can
own one work. 2.10.27 is the oldest version that was measured to have no such fault.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import structlog
from nats.aio.client import Client
from nats.js.errors import APIError, NotFoundError

from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.versions import REPLICATES_FROM, Version, dotted, server_version

logger = structlog.get_logger()

_NOT_CLUSTERED = 10074


async def open_stores(
    client: Client, namespace: str, clock: Clock, *, replicas: int, disk: Path | None = None
) -> tuple[JetStreamLog, JetStreamFiles]:
    """Open both stores, or refuse and create nothing.

    `replicas` is for streams that do not exist yet. `disk` is an embedded server's directory.
    """
    js = client.jetstream()
    existing = {}
    for stream in (namespace, f"OBJ_{namespace}"):
        with nats_errors("opening the event log"), suppress(NotFoundError):
            existing[stream] = (await js.stream_info(stream)).config.num_replicas or 1
    refuse_unsafe_replication(server_version(client), replicas, existing)
    for stream, count in existing.items():
        if count < replicas:
            logger.warning(
                f"the stream {stream} exists already, with {count} of the {replicas} replicas",
                remedy=f"Run `nats stream edit {stream} --replicas {replicas}`.",
            )
    copies = existing.get(f"OBJ_{namespace}", replicas)
    try:
        log = await JetStreamLog.open(client, namespace, clock, replicas=replicas)
        files = await JetStreamFiles.open(client, namespace, replicas=copies, disk=disk)
    except LogUnavailable as error:
        if isinstance(error.__cause__, APIError) and error.__cause__.err_code == _NOT_CLUSTERED:
            raise UsageError(
                f"PIXRELAY_NATS_REPLICAS is {replicas}, but nats-server is not in a cluster",
                remedy="Name a cluster's servers in PIXRELAY_NATS_URL, or unset the variable.",
            ) from error
        raise
    return log, files


def refuse_unsafe_replication(version: Version, asked: int, existing: Mapping[str, int]) -> None:
    if version >= REPLICATES_FROM:
        return
    risk = (
        f"nats-server {dotted(version)} can accept conflicting appends to a replicated stream, "
        "which would send a work twice"
    )
    upgrade = f"Upgrade every server to {dotted(REPLICATES_FROM)} or later"
    if asked > 1:
        raise UsageError(
            f"PIXRELAY_NATS_REPLICAS is {asked}, but {risk}",
            remedy=f"{upgrade}, or unset the variable.",
        )
    for stream, count in existing.items():
        if count > 1:
            raise PixrelayError(
                f"the stream {stream} has {count} replicas, but {risk}",
                remedy=f"{upgrade}, or run `nats stream edit {stream} --replicas 1`.",
            )
