"""One attempt at a work, in two steps: `prepare` before the work is locked, `download` after.

Both may raise `Unusable` or a `PixivError`.
"""

import asyncio
from functools import partial
from typing import BinaryIO

from pixrelay_scheduler.media import gif, illustrations, ugoira
from pixrelay_scheduler.media.disk import using_temporary_files
from pixrelay_scheduler.media.downloads import Downloads, Fetch
from pixrelay_scheduler.media.novels import language, parcel
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.pixiv.errors import NotFound
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.attempt_rules import ILLUSTRATION_RULES, NOVEL_RULES, FirstPage
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.system_errors.skips import Skip, Unusable
from pixrelay_shared.events.values import Parcel


async def prepare(context: ScanContext, work: Work) -> Fetch:
    """Apply the rules that need no file. This costs at most one API request."""
    _refuse(await known_objection(context, work))
    with using_temporary_files():
        if work.type == "novel":
            return await _prepare_novel(context, work)
        if not work.is_ugoira:
            return _prepare_illustration(context, work)
        animation = await context.pixiv.ugoira(work.id)
        gif.check_frames(animation.frames)
        return partial(ugoira.fetch, ugoira=animation)


async def known_objection(context: ScanContext, work: Work) -> Skip | None:
    """Apply the rules that need no request, such as those that recall an earlier attempt."""
    every = NOVEL_RULES if work.type == "novel" else () if work.is_ugoira else ILLUSTRATION_RULES
    for rule in every:
        if rule.before and rule.is_on(context) and (skip := await rule.before(context, work)):
            return skip
    return None


async def download(context: ScanContext, work: Work, fetch: Fetch) -> Parcel:
    """Download and store the work, or its new version if it was edited since it was listed."""
    if context.is_dry_run:
        return Parcel(files=())
    with using_temporary_files():
        try:
            return await Downloads(context, work).run(fetch)
        except NotFound:
            if work.type == "novel" or (edited := await _if_edited(context, work)) is None:
                raise
        return await Downloads(context, edited).run(await prepare(context, edited))


async def _prepare_novel(context: ScanContext, work: Work) -> Fetch:
    rules = [rule for rule in NOVEL_RULES if rule.is_on(context)]
    content = await context.pixiv.novel_text(work.id)
    code = None
    if context.target.detect_language:
        code = await asyncio.to_thread(language.detect, work.title, content.text)
    novel = Novel(work, content, code)
    for rule in rules:
        _refuse(rule.after and await rule.after(context, novel))
    return partial(parcel.fetch, novel=novel)


def _prepare_illustration(context: ScanContext, work: Work) -> Fetch:
    checks = [rule.after for rule in ILLUSTRATION_RULES if rule.after and rule.is_on(context)]

    async def check_first_page(file: BinaryIO) -> str | None:
        page = FirstPage(work, file)
        for check in checks:
            _refuse(await check(context, page))
            file.seek(0)
        return page.picture_hash

    return partial(illustrations.fetch, check_first_page=check_first_page if checks else None)


def _refuse(skip: Skip | None) -> None:
    if skip:
        raise Unusable(skip)


async def _if_edited(context: ScanContext, work: Work) -> Work | None:
    """Return the work anew if an edit has moved its files: a 404 does not prove a deletion."""
    context.pixiv.forget(work.type, work.id)
    current = await context.pixiv.detail(work.type, work.id)
    if not current.visible:
        raise Unusable(Skip("access_denied", "Pixiv has hidden it since it was listed"))
    before, after = ([page.best_first[0] for page in each.pages] for each in (work, current))
    return current if before != after else None
