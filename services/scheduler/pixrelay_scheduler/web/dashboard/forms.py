"""The forms that the buttons send, and who is recorded for them."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Annotated, TypeVar

from litestar.response import Redirect
from msgspec import Meta, Struct, field

from pixrelay_scheduler.web.dashboard.fields import Id, Text, read_form
from pixrelay_scheduler.web.dashboard.notices import Notice, redirect
from pixrelay_scheduler.web.dashboard.rendering import ROOT
from pixrelay_shared.eventlog.actors import Actor, acting, current_actor
from pixrelay_shared.events.block import BlockKind
from pixrelay_shared.web.app import AnyRequest

_OWN_PAGE = re.compile(rf"{ROOT}(/\w+)?(\?[!-~]*)?")
_Moment = Annotated[datetime, Meta(tz=True, description="a time, such as 2026-01-26T10:00:00Z")]


class Form(Struct, frozen=True, kw_only=True):
    """What every button sends: the page that it is on, and perhaps a reason."""

    back: str = ROOT
    reason: str | None = None

    def go_back(self, text: str, *, is_complete: bool = True) -> Redirect:
        address = self.back if _OWN_PAGE.fullmatch(self.back) else ROOT
        return redirect(address, Notice(text, "good" if is_complete else "partial"))


F = TypeVar("F", bound=Form)


@asynccontextmanager
async def pressed(request: AnyRequest, kind: type[F]) -> AsyncIterator[F]:
    """Give the form, and put its reason beside the caller's name on the events of the block."""
    form, caller = await read_form(request, kind), current_actor()
    assert caller, "every POST has one"
    with acting(Actor.checked(caller.name, caller.via, form.reason or caller.reason)):
        yield form


class RowForm(Form, frozen=True, kw_only=True):
    """Names a delivery or an error."""

    id: Id


class DeliveryForm(RowForm, frozen=True, kw_only=True):
    """Names a delivery. If it has died again since `seen`, the form does not mean it."""

    seen: _Moment | None = None
    message: int | None = None


class BulkForm(Form, frozen=True, kw_only=True):
    """Means the dead letters of one route, or of all, that there were at `seen`."""

    route: Text | None = None
    seen: _Moment | None = None


class ScheduleForm(Form, frozen=True, kw_only=True):
    """Names a schedule."""

    id: Text


class TriggerForm(ScheduleForm, frozen=True, kw_only=True):
    """Names a schedule. A form has one key, so a repeat opens nothing."""

    key: str | None = None


class BackfillForm(ScheduleForm, frozen=True, kw_only=True):
    """Names a schedule and a range, whose slots the page has listed."""

    start: Text = field(name="from")
    end: Text = field(name="to")


class SendForm(Form, frozen=True, kw_only=True):
    """Names works, apart by spaces or commas. A form has one key, so a repeat sends nothing."""

    works: Annotated[str, Meta(description="a work's id, or its address on Pixiv")]
    target: Text
    again: bool = False
    key: str | None = None


class BlockForm(Form, frozen=True, kw_only=True):
    """Names what to block or unblock, for one target or for all."""

    kind: Annotated[BlockKind, Meta(description="artist, tag or work")]
    value: Annotated[str, Meta(description="a name, an id or an address on Pixiv")]
    target: Text | None = None
