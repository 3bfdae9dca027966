"""Lists blocks, and blocks or unblocks an artist, a tag or a work."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from msgspec import Meta, Struct

from pixrelay_scheduler.admin import blocks as actions
from pixrelay_scheduler.admin.blocks import Blocked, Unblocked
from pixrelay_scheduler.reports import blocks
from pixrelay_scheduler.reports.blocks import BlockRow
from pixrelay_scheduler.web.api.v1.context import Api
from pixrelay_scheduler.web.api.v1.inputs import Input, TargetId
from pixrelay_scheduler.web.api.v1.problems import INVALID
from pixrelay_shared.events.block import BlockKind

_VALUE = "an id or an address, an artist's name, or a tag, such as 101"


class BlockQuery(Input, frozen=True, kw_only=True):
    """Which blocks to list."""

    target: TargetId | None = None


class BlockList(Struct, frozen=True):
    """The operators' blocks, newest first, and then those of the config."""

    blocks: list[BlockRow]


class BlockBody(Input, frozen=True, kw_only=True):
    """A block. With no target, it binds all."""

    example = '{"kind": "artist", "value": "https://www.pixiv.net/users/101"}'
    kind: BlockKind
    value: Annotated[int | str, Meta(description=_VALUE)]
    target: TargetId | None = None


@get("/blocks", responses=INVALID)
async def list_blocks(api: Api, given: NamedDependency[BlockQuery]) -> BlockList:
    """List the blocks, or those that bind one target."""
    return BlockList(await blocks.list_blocks(api.runtime.log, api.runtime.config, given.target))


@post("/blocks", status_code=200, responses=INVALID)
async def block(api: Api, given: NamedDependency[BlockBody]) -> Blocked:
    """Add a block, and withdraw the blocked works that still wait. This is safe to repeat."""
    log, config, now = api.runtime.log, api.runtime.config, api.runtime.clock.now()
    value = str(given.value)
    return await actions.block(log, api.query, config, now, given.kind, value, given.target)


@post("/blocks/unblock", status_code=200, responses=INVALID)
async def unblock(api: Api, given: NamedDependency[BlockBody]) -> Unblocked:
    """Lift an operator's block. One in the config stays. This is safe to repeat."""
    log, config = api.runtime.log, api.runtime.config
    return await actions.unblock(log, config, given.kind, str(given.value), given.target)


HANDLERS = (list_blocks, block, unblock)
