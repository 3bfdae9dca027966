"""Targets that name a work, a series or a user."""

from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources.pool import Pool, detailed, read, tries, unknown

_LONGEST_SERIES = 10_000
_ONE_PAGE = 30


def one_work(context: ScanContext, work_id: int) -> Pool:
    pages = detailed(context, [unknown(context, work_id)])
    return Pool(source=f"{context.target.type} {work_id}", pages=pages, window=1, tries=1)


def series(context: ScanContext, series_id: int) -> Pool:
    pages = read(context, context.pixiv.series(series_id), _LONGEST_SERIES)
    source = f"series {series_id}, in its order"
    return Pool(source=source, pages=pages, window=_LONGEST_SERIES, tries=tries(context))


def user(context: ScanContext, user_id: int) -> Pool:
    """Only the newest are listed, so a schedule follows the user and does not dig backwards."""
    newest = context.target.limit or _ONE_PAGE
    pages = read(context, context.pixiv.user_works(context.target.type, user_id), newest)
    source = f"the newest {newest} of user {user_id}"
    return Pool(source=source, pages=pages, window=newest, tries=tries(context))
