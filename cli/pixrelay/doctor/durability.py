"""Whether the servers' settings keep what they have acknowledged."""

from collections.abc import Mapping

from nats.js import api

from pixrelay.doctor.findings import Section
from pixrelay_shared.jetstream.versions import REPLICATES_FROM, SYNCS_FROM, Version

_LIMITS = ("max_age", "max_msgs", "max_bytes", "max_msgs_per_subject")


def judge_sync(section: Section, version: Version, *, is_embedded: bool) -> None:
    if version < SYNCS_FROM:
        section.warn(
            "this version syncs every two minutes, so a power cut can lose acknowledged events",
            "Use nats-server 2.10.27 or later, with `sync_interval: always`.",
        )
    elif is_embedded:
        section.ok("it syncs every append")
    else:
        section.add(
            "unknown",
            "NATS does not tell a client its sync_interval",
            "See that the server's jetstream block has `sync_interval: always`.",
        )


def judge_stream(section: Section, stream: api.StreamConfig, version: Version) -> None:
    name, replicas, before = stream.name, stream.num_replicas or 1, len(section.findings)
    anew = "Run `pixrelay backup`, stop the services, delete the stream, and restore."
    if stream.storage != api.StorageType.FILE:
        section.fail(f"the stream {name} is kept in memory, so a restart empties it", anew)
    if stream.retention != api.RetentionPolicy.LIMITS:
        section.fail(f"the stream {name} drops each message once it is handled", anew)
    for limit in _LIMITS:
        if (getattr(stream, limit) or 0) > 0:
            section.fail(
                f"the stream {name} has a {limit}, at which it forgets or refuses messages",
                f"Lift the limit with `nats stream edit {name}`.",
            )
    if replicas > 1 and version < REPLICATES_FROM:
        section.fail(
            f"the stream {name} has {replicas} replicas, on a version that can accept "
            "conflicting appends",
            "Upgrade nats-server to 2.10.27 or later, or use one replica.",
        )
    if len(section.findings) == before:
        copies = "one replica" if replicas == 1 else f"{replicas} replicas"
        section.ok(f"the stream {name} is on disk, with no limit and {copies}")


def judge_postgres(section: Section, settings: Mapping[str, str]) -> None:
    """Only warnings, since the log can rebuild the tables."""
    risks = {
        "fsync": "can corrupt the tables and the copy of the log",
        "synchronous_commit": "can lose the newest events from the copy of the log",
    }
    off = [name for name in risks if settings[name] == "off"]
    for name in off:
        section.warn(f"{name} is off, so a power cut {risks[name]}", f"Set {name} = on.")
    if not off:
        section.ok("fsync and synchronous_commit are on")
