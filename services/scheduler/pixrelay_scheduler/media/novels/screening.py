"""Reads a novel's text and judges it, unless what is already known rules it out."""

import asyncio
from datetime import timedelta

from pixrelay_scheduler.media.novels import language
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.pixiv.models import NovelText, Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Unusable
from pixrelay_shared.config import Target
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import LanguageDetected

_VERDICT_LIFE = timedelta(days=7)


async def read(job: ScanContext, work: Work) -> Novel:
    """Raises `Unusable` or a `PixivError`."""
    target, subject = job.target, subjects.language(work.id)
    if not target.detect_language:
        _check_language(target, None, free=True)
        return Novel(work, await _text(job, work), language="")

    known = await job.recall(subject, LanguageDetected) if target.language_filter else None
    if known and job.now - known.at >= _VERDICT_LIFE:
        known = None
    if known:
        _check_language(target, known.code, free=True)
    content = await _text(job, work)
    code = await asyncio.to_thread(language.detect, work.title, content.text)
    if target.language_filter and (known is None or known.code != code):
        await job.note(subject, LanguageDetected(work_id=work.id, code=code, at=job.now))
    _check_language(target, code, free=False)
    return Novel(work, content, language.describe(code))


async def _text(job: ScanContext, work: Work) -> NovelText:
    content = await job.pixiv.novel_text(work.id)
    if not content.text.strip():
        raise BadReply("Pixiv's novel page holds an empty text")
    return content


def _check_language(target: Target, code: str | None, *, free: bool) -> None:
    if target.language_filter is None:
        return
    if code is None:
        if target.strict_language_filter:
            cause = "it is too short" if target.detect_language else "detectLanguage is off"
            why = f"its language is unknown: {cause}"
            raise Unusable("filtered", why, "strictLanguageFilter", free=free)
    elif (code == language.CHINESE) != (target.language_filter == "chinese"):
        why = f"its language is {language.describe(code) or 'not Chinese'}"
        raise Unusable("filtered", why, "languageFilter", free=free)
