import asyncio
from datetime import date, datetime, timedelta

import pytest

from pixrelay.simulator import JST, Fault, PixivSimulator
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.models import Frame, Search, Tag
from pixrelay_scheduler.pixiv.session import ReplyCache
from pixrelay_scheduler.pixiv.transport import api_url

LANDSCAPE = Search("landscape")


async def ids(pages):
    return [work.id async for page in pages for work in page.works]


async def test_a_work_arrives_as_it_was_posted(pixiv, session):
    posted = pixiv.add_illust(
        title="山と川/😀", tags=[("風景", "landscape"), "sky"], pages=3, bookmarks=7, ai_type=2
    )

    [work] = (await anext(session.search("illustration", Search("風景")))).works

    assert (work.id, work.title, work.bookmarks, work.ai_type) == (posted.id, "山と川/😀", 7, 2)
    assert work.tags == (Tag("風景", "landscape"), Tag("sky"))
    assert work.created.isoformat() == "2026-01-05T11:00:00+09:00"
    assert [page.original[-7:] for page in work.pages] == ["_p0.png", "_p1.png", "_p2.png"]
    assert await session.detail("illustration", posted.id) == work


async def test_a_page_is_fetched_only_when_it_is_asked_for(pixiv, session):
    pixiv.populate(days=1, per_day=70)

    pages = session.search("illustration", LANDSCAPE)
    assert pixiv.requests == []

    await anext(pages)
    assert session.api_requests == 1


async def test_a_session_repeats_no_request_but_a_new_one_does(pixiv, connect):
    pixiv.populate(days=1, per_day=70)
    account = await connect()
    session = account.session()

    first, second = await asyncio.gather(
        *(ids(session.search("illustration", LANDSCAPE)) for _ in range(2))
    )
    assert first == second
    assert len(pixiv.api_requests) == session.api_requests == 3

    await ids(account.session().search("illustration", LANDSCAPE))
    assert len(pixiv.api_requests) == 6


async def test_a_works_unusable_reply_is_remembered_and_a_listings_is_not(pixiv, session):
    work = pixiv.add_novel(x_restrict=1)  # which the website does not give either
    pixiv.inject(Fault.raw("<html></html>", content_type="text/html"), count=2)

    for _ in range(2):
        with pytest.raises(errors.BadReply, match="no `novel:` object"):
            await session.novel_text(work.id)
    with pytest.raises(errors.BadReply):
        await anext(session.user_works("novel", work.author_id))

    assert (await anext(session.user_works("novel", work.author_id))).works[0].id == work.id
    assert len(pixiv.api_requests) == 3


def test_a_full_cache_forgets_the_least_recently_used():
    cache = ReplyCache(capacity=10)
    cache.put("a", 1, size=4)
    cache.put("b", 2, size=4)
    cache.get("a")

    cache.put("c", 3, size=4)

    assert [cache.get(key) for key in "abc"] == [1, None, 3]


async def test_an_unpublished_ranking_is_asked_for_again(pixiv, session, clock):
    yesterday = clock.now() - timedelta(days=1)
    low, high = (pixiv.add_illust(created=yesterday, bookmarks=n) for n in (1, 2))
    assert await ids(session.ranking("illustration", "day", date(2026, 1, 4))) == []

    clock.advance(3600)  # noon in Japan

    assert await ids(session.ranking("illustration", "day", date(2026, 1, 4))) == [high.id, low.id]


async def test_paging_ends_cleanly_at_the_offset_limit(pixiv, session):
    pixiv.populate(days=1, per_day=5100)
    near_the_limit = "https://app-api.pixiv.net/v1/search/illust?word=landscape&offset=4980"
    pixiv.inject(Fault.override(next_url=near_the_limit))

    found = await ids(session.search("illustration", LANDSCAPE))

    assert (len(found), session.api_requests) == (60, 2)


async def test_paging_ends_cleanly_if_pixiv_lowers_that_limit(pixiv, session):
    pixiv.populate(days=1, per_day=40)
    pixiv.inject(Fault.status(400, message='{"offset":["Offset must be no more than 9"]}'), after=1)

    assert len(await ids(session.search("illustration", LANDSCAPE))) == 30


async def test_a_repeated_cursor_ends_the_listing(pixiv, session):
    pixiv.populate(days=1, per_day=70)
    same = "https://app-api.pixiv.net/v1/search/illust?word=landscape&offset=30"
    pixiv.inject(Fault.override(next_url=same), count=None)

    assert len(await ids(session.search("illustration", LANDSCAPE))) == 60


async def test_next_url_cannot_send_the_token_elsewhere(pixiv, session):
    pixiv.populate(days=1, per_day=40)
    with PixivSimulator() as elsewhere:
        lure = f"{elsewhere.url}/v1/search/illust?word=landscape&offset=30"
        pixiv.inject(Fault.override(next_url=lure))

        assert len(await ids(session.search("illustration", LANDSCAPE))) == 40
        assert elsewhere.requests == []


@pytest.mark.parametrize("origin", ["http://other.test:81", "https://u:p@other.test", "//x.test"])
def test_without_a_base_url_next_url_stays_on_the_api_host(origin):
    assert api_url(f"{origin}/v1/x?a=%E5%B1%B1") == "https://app-api.pixiv.net/v1/x?a=%E5%B1%B1"


@pytest.mark.parametrize(
    ("start", "end", "sent"),
    [
        (None, None, (None, None)),
        (date(2026, 1, 1), date(2026, 1, 2), ("2026-01-01", "2026-01-02")),
        (date(2026, 1, 1), None, ("2026-01-01", "2026-01-05")),
        (None, date(2025, 12, 31), ("2025-01-01", "2025-12-31")),
    ],
)
async def test_a_search_sends_both_dates_or_neither(pixiv, session, start, end, sent):
    await anext(session.search("novel", Search("sky", start_date=start, end_date=end)))

    query = pixiv.api_requests[0].query
    assert (query.get("start_date"), query.get("end_date")) == sent


async def test_search_days_are_japanese_days(pixiv, session):
    midnight, day = datetime(2026, 1, 3, tzinfo=JST), date(2026, 1, 3)
    works = [
        pixiv.add_illust(created=midnight + timedelta(seconds=s)) for s in (-1, 0, 86399, 86400)
    ]

    search = Search("landscape", sort="date_asc", start_date=day, end_date=day)

    assert await ids(session.search("illustration", search)) == [works[1].id, works[2].id]


@pytest.mark.parametrize("type", ["illustration", "novel"])
@pytest.mark.parametrize(
    ("search", "titles"),
    [
        (Search("sky"), ["lake", "hill"]),
        (Search("sky", "exact_match_for_tags"), ["hill"]),
        (Search("sky c++&x=1"), ["lake"]),
        (Search("hill", "title_and_caption"), ["hill"]),
    ],
)
async def test_search_targets(pixiv, session, type, search, titles):
    add = pixiv.add_novel if type == "novel" else pixiv.add_illust
    add(title="hill", tags=["sky"])
    add(title="lake", tags=["blue_sky", "c++&x=1"])

    page = await anext(session.search(type, search))

    assert [work.title for work in page.works] == titles


async def test_without_premium_only_the_preview_is_by_popularity(pixiv, session):
    popular, newer = pixiv.add_illust(bookmarks=900), pixiv.add_illust(bookmarks=1)
    search = Search("landscape", sort="popular_desc")

    preview = await session.popular_preview("illustration", search)

    assert [work.id for work in preview.works] == [popular.id, newer.id]
    assert await ids(session.search("illustration", search)) == [newer.id, popular.id]


async def test_hidden_and_malformed_works_do_not_fail_their_neighbours(pixiv, session):
    good, hidden = pixiv.add_illust(), pixiv.add_illust(visible=False)
    broken = pixiv.add_illust(raw_overrides={"image_urls": None, "meta_single_page": ...})

    page = await anext(session.search("illustration", LANDSCAPE))

    assert [(w.id, w.visible) for w in page.works] == [(hidden.id, False), (good.id, True)]
    assert page.works[0].pages == ()
    assert [entry.work_id for entry in page.malformed] == [broken.id]


async def test_a_user_lists_newest_first_and_a_series_in_order(pixiv, session):
    chapters = [pixiv.add_novel(series="Rivers", author_id=7) for _ in range(31)]
    pixiv.add_novel(series="Hills")
    picture = pixiv.add_illust(author_id=7)

    assert await ids(session.series(chapters[0].series_id)) == [c.id for c in chapters]
    assert await ids(session.user_works("novel", 7)) == [c.id for c in reversed(chapters)]
    assert await ids(session.user_works("illustration", 7)) == [picture.id]
    assert (await session.detail("novel", chapters[0].id)).series_title == "Rivers"


async def test_a_deleted_work_is_not_found(pixiv, session):
    work = pixiv.add_illust()
    pixiv.remove(work.id)

    with pytest.raises(errors.NotFound) as raised:
        await session.detail("illustration", work.id)

    assert raised.value.status == 404


async def test_an_ugoira_keeps_its_timing_unless_it_is_hidden(pixiv, session):
    work, hidden = pixiv.add_ugoira(delays=[30, 40]), pixiv.add_ugoira(visible=False)

    assert (await session.detail("illustration", work.id)).is_ugoira
    ugoira = await session.ugoira(work.id)
    assert ugoira.frames == (Frame("000000.jpg", 30), Frame("000001.jpg", 40))
    with pytest.raises(errors.NotFound):
        await session.ugoira(hidden.id)


async def test_a_novel_resolves_the_images_that_exist(pixiv, session):
    art = pixiv.add_illust(pages=2)
    text = (
        'novel: {"text":"x"},\n isOwnWork _cf_chl_opt </script>'
        f"[uploadedimage:1][uploadedimage:2][pixivimage:{art.id}-2][pixivimage:9]"
    )
    posted = pixiv.add_novel(text=text, images=["1"])

    novel = await session.novel_text(posted.id)

    assert novel.text == text
    assert novel.uploaded_images == {"1": "https://i.pximg.net" + posted.image_path("1")}
    assert novel.embedded_illusts == {f"{art.id}-2": "https://i.pximg.net" + art.preview_path(1)}


async def test_autocomplete_gives_tags_with_translations(pixiv, session):
    pixiv.add_illust(tags=[("青空", "blue sky"), "海"])

    assert await session.autocomplete("空") == (Tag("青空", "blue sky"),)
