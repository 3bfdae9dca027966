"""Carries what a button did across the redirect, to the page that follows it.

It travels in a cookie. In the address it would be shown again at each reload, and a link from
elsewhere could put words on our page.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from textwrap import shorten
from typing import Literal

import msgspec
from litestar.response import Redirect
from msgspec import Struct

from pixrelay_scheduler.web.dashboard.rendering import ROOT, Page
from pixrelay_shared.web.app import AnyRequest

_COOKIE = "pixrelay-notice"
_KEPT_S = 60
_LONGEST = 600  # characters, of up to 4 bytes each, and a cookie holds 4,096 bytes


class Notice(Struct, frozen=True):
    """A sentence or two, and whether all that was asked for was done."""

    text: str
    mark: Literal["good", "partial"] = "good"


def redirect(address: str, notice: Notice) -> Redirect:
    response = Redirect(address, status_code=303)
    short = Notice(shorten(notice.text, _LONGEST, placeholder=" …"), notice.mark)
    value = urlsafe_b64encode(msgspec.json.encode(short)).decode().rstrip("=")
    response.set_cookie(_COOKIE, value, _KEPT_S, path=ROOT, httponly=True, samesite="strict")
    return response


def waiting_notice(request: AnyRequest) -> Notice | None:
    if "x-pixrelay-refresh" in request.headers:  # another tab must not use the notice up
        return None
    try:
        value = request.cookies.get(_COOKIE, "")
        return msgspec.json.decode(urlsafe_b64decode(value + "=="), type=Notice)
    except ValueError:
        return None


def forget_notice(page: Page) -> None:
    page.delete_cookie(_COOKIE, path=ROOT)
