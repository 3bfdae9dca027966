"""Blocks and unblocks an artist, a tag or a work. No service needs to be running."""

import re
from datetime import datetime
from typing import assert_never

from msgspec import Struct

from pixrelay_scheduler.admin.targets import find_target
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.blocks import BlockRow, list_blocks
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.works import parse_work
from pixrelay_shared.blocks.lists import withdrawal
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.config import Config
from pixrelay_shared.config.addresses import KIND_NAMES, parse_address
from pixrelay_shared.config.problems import quoted
from pixrelay_shared.deliveries.decider import DECIDER, Withdraw
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog, LogUnavailable
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.block import Block, BlockAdded, BlockKind, BlockLifted
from pixrelay_shared.events.delivery import DeliveryDiscarded
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import is_control, normalize, printable

LONGEST_VALUE = 200

_INVISIBLE = "\u200b\u200e\u200f\ufeff"


class Withdrawal(Struct, frozen=True, kw_only=True):
    """A blocked work that was waiting on a route."""

    delivery_id: int
    route: str
    slot_id: str
    work: WorkSummary
    is_withdrawn: bool
    """False if it is being sent. It is withdrawn only if that attempt fails."""
    may_have_arrived: bool
    """An attempt has no known result, or a chat has a part of it, so it may be seen anyway."""


class Blocked(Struct, frozen=True, kw_only=True):
    """The result of `block`."""

    block: Block
    is_new: bool
    withdrawals: list[Withdrawal] | None
    """None if the tables were away. The delivery service withdraws the works all the same."""


class Unblocked(Struct, frozen=True, kw_only=True):
    """The result of `unblock`."""

    block: Block
    was_blocked: bool
    remaining: list[BlockRow]
    """The blocks of the same value that still stand: in the config, or for other targets."""


async def block(
    log: EventLog,
    query: Query,
    config: Config,
    now: datetime,
    kind: BlockKind,
    value: str,
    target_id: str | None = None,
) -> Blocked:
    """Record the block, and withdraw the blocked works that wait. A repeat records nothing."""
    wanted = Block(kind, _parse_value(kind, value), target_id)
    if target_id is not None and find_target(config, target_id).id is None:
        raise UsageError(
            f"target {target_id} has no id, so a block would pass to another if the targets moved",
            remedy="Give it an `id` in the config, or block for all targets.",
        )
    head = await log.head()
    is_new = await BlockStore(log).change(BlockAdded(wanted))
    withdrawals = await _withdraw(log, query, config, now, after=head)
    return Blocked(block=wanted, is_new=is_new, withdrawals=withdrawals)


async def unblock(
    log: EventLog, config: Config, kind: BlockKind, value: str, target_id: str | None = None
) -> Unblocked:
    """Lift an operator's block, also that of a target which has left the config."""
    wanted = Block(kind, _parse_value(kind, value), target_id)
    was_blocked = await BlockStore(log).change(BlockLifted(wanted))
    if target_id is not None and not was_blocked:
        find_target(config, target_id)
    remaining = [
        row
        for row in await list_blocks(log, config, target_id)
        if row.kind == kind and normalize(row.value) == normalize(wanted.value)
    ]
    return Unblocked(block=wanted, was_blocked=was_blocked, remaining=remaining)


async def _withdraw(
    log: EventLog, query: Query, config: Config, now: datetime, *, after: int
) -> list[Withdrawal] | None:
    """Do at once what the delivery service would do before each work's next attempt.

    That service may be first, so the works that it withdrew past `after` are listed too.
    """
    try:
        rows = await list_deliveries(query, "waiting", "sending")
    except LogUnavailable:
        raise
    except PixrelayError:
        return None
    blocks, deliveries, found = await BlockStore(log).load(), Aggregates(log, DECIDER), []
    requests = [await log.get(row.id) for row in rows if row.lane == "work"]
    requests += await _withdrawn(log, after=after)
    for id, record in sorted({each.seq: each for each in requests if each}.items()):
        if not isinstance(request := record.event, DeliveryRequested):
            continue
        if end := withdrawal(request, config, blocks):
            command = Withdraw(delivery=request.delivery, now=now, end=end)
            decision = await deliveries.execute(request.delivery.subject, command, record.as_cause)
            found.append(
                Withdrawal(
                    delivery_id=id,
                    route=request.delivery.route,
                    slot_id=request.delivery.slot_id,
                    work=request.work,
                    is_withdrawn=decision.state.status == "discarded",
                    may_have_arrived=decision.state.in_doubt,
                )
            )
    return found


async def _withdrawn(log: EventLog, *, after: int) -> list[Record | None]:
    """Return the request of each delivery that a block withdrew past `after`."""
    events = (each.event for each in await log.read("delivery.>", after=after))
    ended = (each for each in events if isinstance(each, DeliveryDiscarded) and each.is_blocked)
    return [await log.last(each.delivery.request_subject) for each in ended]


def _parse_value(kind: BlockKind, text: str) -> str:
    match kind:
        case "work":
            return str(parse_work(text)[1])
        case "artist":
            if (address := parse_address(text)) and address.kind == "user":
                return str(address.id)
            remedy = "Give an id, a name, or an address such as https://www.pixiv.net/users/123."
            return _parse_name(text, "artist", remedy)
        case "tag":  # Pixiv's pages and TelePost's cards show a tag behind a hash sign
            return _parse_name(re.sub(r"^\s*[#＃]", "", text), "tag", "Give the tag itself.")
        case _:
            assert_never(kind)


def _parse_name(text: str, what: str, remedy: str) -> str:
    """Return the name without the space and the invisible marks that come with a paste."""
    name = text.strip().strip(_INVISIBLE).strip()
    if address := parse_address(name):
        why = f"it is the address of {KIND_NAMES[address.kind]}"
    elif re.match(r"https?://|(www\.)?pixiv\.(net|me)/", name, re.IGNORECASE):
        why = "pixrelay cannot read one from that address"
    elif len(name) > LONGEST_VALUE:
        why = f"it is longer than {LONGEST_VALUE} characters"
    elif not name or any(map(is_control, name)):
        why = "it has a line break or another control character" if name else "it is empty"
    else:
        return name
    raise UsageError(f"{printable(quoted(text))} names no {what}: {why}", remedy=remedy)
