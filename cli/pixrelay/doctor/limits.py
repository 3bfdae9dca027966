"""Checks that pixrelay fits into the limits of its JetStream account and its streams."""

from collections.abc import Sequence

from nats.js.api import StreamConfig

from pixrelay.doctor.findings import Section
from pixrelay.doctor.local import check_space
from pixrelay_shared.config import Config
from pixrelay_shared.jetstream.account import Account, Quota
from pixrelay_shared.text import count

_STREAMS = 2
_USUAL_CONSUMERS = 7  # five of the scheduler's, and two that hold notes
_READERS = 3
_OLD_SERVERS = " If nats-server refuses the change, as 2.9 does, upgrade it first."


def check_quota(section: Section, quota: Quota) -> None:
    message = f"{quota.name} has {quota.free / 2**20:,.0f} of {quota.size / 2**20:,.0f} MiB free"
    if quota.holds_files:
        check_space(section, quota.name, quota.free, quota.remedy)
    elif quota.free < quota.size // 5:
        section.warn(message, f"{quota.remedy} Nothing runs while the log is full.")
    else:
        section.ok(message)


def check_streams(section: Section, account: Account, existing: Sequence[StreamConfig]) -> None:
    """Fail unless the account has room for those of pixrelay's streams that do not exist yet."""
    most, missing = account.limits.max_streams, _STREAMS - len(existing)
    if missing and 0 < most < account.streams + missing:
        section.fail(
            f"the account may have {count(most, 'stream')} and has {account.streams}, "
            f"but pixrelay needs {missing} more",
            f"Raise the account's max_streams to {account.streams + missing}.",
        )


def check_consumers(
    section: Section, account: Account, log: StreamConfig | None, config: Config
) -> None:
    """Check the log's own limit too, which stays as it is when the account's is raised."""
    needed, owners = durable_consumers(config), {"the account": account.limits.max_consumers}
    if log:
        owners[f"the stream {log.name}"] = log.max_consumers or 0
    for owner, most in owners.items():
        if 0 < most < needed + _READERS:
            caveat = "" if owner == "the account" else _OLD_SERVERS
            section.add(
                "warning" if most > needed else "failure",
                f"{owner} may have {count(most, 'consumer')}, but this config needs {needed}, "
                f"and {_READERS} more for reads",
                f"Raise its max_consumers to {needed + _READERS}, and by one for each subscriber "
                f"that reads the stream.{caveat}",
            )


def durable_consumers(config: Config) -> int:
    """Count the consumers that both services keep on the log under this config."""
    return _USUAL_CONSUMERS + len(config.lanes) + len(config.delivery.followed)
