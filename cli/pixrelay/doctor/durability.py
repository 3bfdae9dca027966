"""Checks that the servers' versions and settings keep what they have acknowledged."""

from collections.abc import Mapping
from pathlib import Path

import structlog
from nats.js import api

from pixrelay.doctor.findings import Finding, Section
from pixrelay.hosting.backend import Backend
from pixrelay.servers.binaries import install_nats_command
from pixrelay.servers.nats import written_by
from pixrelay_shared.jetstream import versions
from pixrelay_shared.jetstream.versions import Version, dotted

logger = structlog.get_logger()

_LIMITS = ("max_age", "max_msgs", "max_bytes", "max_msgs_per_subject")


def server_warnings(backend: Backend) -> list[Finding]:
    """List what puts events at risk on this nats-server, for the commands that append them."""
    section = Section("nats")
    check_version(section, versions.server_version(backend.nats), backend.servers.nats_directory)
    return [finding for finding in section.findings if finding.status == "warning"]


def log_server_warnings(backend: Backend) -> None:
    for warning in server_warnings(backend):
        logger.warning(warning.message, remedy=warning.remedy)


def check_version(section: Section, version: Version, directory: Path | None) -> None:
    """Warn if nats-server cannot sync or was downgraded. Only an embedded one has a `directory`."""
    if version < versions.SYNCS_FROM:
        section.warn(
            f"nats-server {dotted(version)} does not sync each append, so a power cut can lose "
            "acknowledged events, and a work may then be sent twice",
            f"Run `{install_nats_command()}`, then restart pixrelay."
            if directory
            else "Use nats-server 2.10.27 or later, with `sync_interval: always`.",
        )
    elif directory:
        section.ok("it syncs every append")
    else:
        section.add(
            "unknown",
            "NATS does not tell a client its sync_interval",
            "See that the server's jetstream block has `sync_interval: always`.",
        )
    if directory and (writer := written_by(directory)) > version:
        section.warn(
            f"nats-server {dotted(version)} is older than {dotted(writer)}, which wrote this log",
            f"Run `pixrelay backup`, then go back to {dotted(writer)} or later.",
        )


def check_stream(section: Section, stream: api.StreamConfig, version: Version) -> None:
    name, replicas, before = stream.name, stream.num_replicas or 1, len(section.findings)
    anew = "Run `pixrelay backup`, stop the services, delete the stream, and restore."
    if stream.storage != api.StorageType.FILE:
        section.fail(f"the stream {name} is kept in memory, so a restart empties it", anew)
    if stream.retention != api.RetentionPolicy.LIMITS:
        section.fail(f"the stream {name} drops each message once it is handled", anew)
    if stream.compression == api.StoreCompression.S2:
        section.warn(
            f"the stream {name} is compressed, so after a crash one damaged byte can make "
            "nats-server delete all of it",
            anew,
        )
    limits = [limit for limit in _LIMITS if (getattr(stream, limit) or 0) > 0]
    # Some accounts insist on a size. It is safe if a full stream only refuses new messages.
    refuses = (
        stream.discard == api.DiscardPolicy.NEW and version >= versions.KEEPS_FULL_STREAMS_FROM
    )
    for limit in limits:
        if not (limit == "max_bytes" and refuses):
            section.fail(
                f"the stream {name} has a {limit}, at which it forgets or refuses messages",
                f"Lift the limit with `nats stream edit {name}`.",
            )
    if replicas > 1 and version < versions.REPLICATES_FROM:
        section.fail(
            f"the stream {name} has {replicas} replicas, on a version that can accept "
            "conflicting appends",
            "Upgrade nats-server to 2.10.27 or later, or use one replica.",
        )
    if len(section.findings) == before:
        copies = "one replica" if replicas == 1 else f"{replicas} replicas"
        size = "a size limit that drops nothing," if limits else "no limit"
        section.ok(f"the stream {name} is on disk, with {size} and {copies}")


def check_postgres(section: Section, settings: Mapping[str, str]) -> None:
    """Warn of unsafe settings. They are no failure, since the log can rebuild the tables."""
    risks = {
        "fsync": "can corrupt the tables and the copy of the log",
        "synchronous_commit": "can lose the newest events from the copy of the log",
    }
    off = [name for name in risks if settings[name] == "off"]
    for name in off:
        section.warn(f"{name} is off, so a power cut {risks[name]}", f"Set {name} = on.")
    if not off:
        section.ok("fsync and synchronous_commit are on")
