"""Our client and pixivpy, which was written against the real Pixiv, page through the same lists."""

from types import SimpleNamespace

import pytest
from pixivpy3 import AppPixivAPI

from pixrelay_scheduler.pixiv.errors import Forbidden, NotFound

OWN, OTHER = 1000, 55


@pytest.fixture
def pixivpy(pixiv):
    client = AppPixivAPI(timeout=30)
    client.requests.trust_env = False
    client.set_api_proxy(pixiv.url)  # the login goes there too
    client.auth(refresh_token=pixiv.refresh_token)
    yield client
    client.requests.close()


@pytest.fixture(params=["illustration", "novel"])
def kind(request, pixiv):
    is_novel = request.param == "novel"
    return SimpleNamespace(
        type=request.param,
        noun="novel" if is_novel else "illust",
        add=pixiv.add_novel if is_novel else pixiv.add_illust,
    )


def theirs(method, **query):
    """The ids on each page, as pixivpy's manual says to follow `next_url`."""
    pages = []
    while query:
        assert len(pages) < 10, "the pages go round in a circle"
        reply = method(**query)
        pages.append([work.id for work in reply.illusts or reply.novels or ()])
        query = AppPixivAPI.parse_qs(reply.next_url)
    return pages


async def ours(listings):
    return [[work.id for work in page.works] async for page in listings]


def in_pages(works):
    return [[work.id for work in works[at : at + 30]] for at in range(0, len(works), 30)]


async def test_the_feed_holds_the_works_of_those_followed(pixiv, pixivpy, session, kind):
    works = [kind.add(author_id=n % 3 + 1) for n in range(99)][::-1]
    pixiv.follow(1)
    pixiv.follow(2, private=True)
    feed = getattr(pixivpy, f"{kind.noun}_follow")

    expected = in_pages([work for work in works if work.author_id != 3])
    assert await ours(session.followed_works(kind.type)) == expected
    assert theirs(feed, restrict="all") == expected
    assert theirs(feed, restrict="public") == in_pages([w for w in works if w.author_id == 1])


async def test_bookmarks_come_in_the_order_of_their_making(pixiv, pixivpy, session, kind):
    works = [kind.add() for _ in range(70)]
    for n, work in reversed(list(enumerate(works))):
        pixiv.bookmark(work, user_id=OTHER, labels=["空"] * (n % 2))
    pixiv.bookmark(secret := kind.add(), private=True)
    pixiv.bookmark(secret, user_id=OTHER, private=True)
    listed = getattr(pixivpy, f"user_bookmarks_{kind.noun}")

    assert await ours(session.bookmarks(kind.type, OTHER)) == in_pages(works)
    assert "max_bookmark_id" in pixiv.api_requests[-1].query
    assert theirs(listed, user_id=OTHER) == in_pages(works)
    assert await ours(session.bookmarks(kind.type, OTHER, label="空")) == in_pages(works[1::2])
    assert theirs(listed, user_id=OTHER, tag="空") == in_pages(works[1::2])
    assert await ours(session.bookmarks(kind.type, OWN, private=True)) == [[secret.id]]
    assert await ours(session.bookmarks(kind.type, OTHER, private=True)) == [[]]


async def test_a_new_bookmark_does_not_shift_the_later_pages(pixiv, session):
    works = [pixiv.add_illust() for _ in range(31)]
    for work in works:
        pixiv.bookmark(work)
    listing = session.bookmarks("illustration", OWN)
    await anext(listing)

    pixiv.bookmark(pixiv.add_illust())

    assert await ours(listing) == [[works[0].id]]


async def test_related_works_page_by_the_array_of_those_viewed(pixiv, pixivpy, session):
    seed = pixiv.add_illust(tags=["山", "海"])
    closest = pixiv.add_illust(tags=["山", "海"], bookmarks=0)
    others = [pixiv.add_illust(tags=["山"], bookmarks=100 - n) for n in range(64)]
    pixiv.add_illust(tags=["街"])

    assert await ours(session.related(seed.id)) == in_pages([closest, *others])
    assert sum(key.startswith("viewed[") for key in pixiv.api_requests[-1].query) == 60
    assert theirs(pixivpy.illust_related, illust_id=seed.id) == in_pages([closest, *others])


async def test_a_series_of_manga_begins_with_its_latest(pixiv, session):
    episodes = [pixiv.add_illust(series="旅") for _ in range(31)]
    pixiv.add_illust(series="街")

    assert await ours(session.manga_series(episodes[0].series_id)) == in_pages(episodes[::-1])
    with pytest.raises(NotFound):
        await ours(session.manga_series(404))


async def test_a_users_manga_can_be_left_out(pixiv, pixivpy, session):
    works = [pixiv.add_illust(author_id=7, manga=bool(n % 2)) for n in range(64)][::-1]

    assert await ours(session.user_works("illustration", 7)) == in_pages(works)
    assert await ours(session.user_works("illustration", 7, manga=False)) == in_pages(works[1::2])
    assert theirs(pixivpy.user_illusts, user_id=7) == in_pages(works[1::2])


async def test_a_deleted_user_is_refused_and_a_suspended_one_is_empty(pixiv, session, kind):
    kind.add(author_id=7), kind.add(author_id=8)
    pixiv.remove_user(7)
    pixiv.remove_user(8, suspended=True)

    with pytest.raises(Forbidden):
        await ours(session.user_works(kind.type, 7))
    assert await ours(session.user_works(kind.type, 8)) == [[]]
