import pytest

from pixrelay_shared.config.addresses import parse_address

ADDRESSES = {
    "illustration": [
        "https://www.pixiv.net/artworks/12",
        "https://www.pixiv.net/en/artworks/12?utm_source=share#big_0",
        "http://pixiv.net/zh-tw/artworks/12/",
        "pixiv.net/i/12",
        "HTTPS://WWW.PIXIV.NET/ARTWORKS/12",
        "https://touch.pixiv.net/member_illust.php?mode=medium&illust_id=12",
        "www.pixiv.net/member_illust.php?id=7&amp;illust_id=12&mode=manga",
        "pixiv://illusts/12",
        "https://i.pximg.net/img-original/img/2026/01/05/11/00/00/12_p0.png",
        "https://i.pximg.net/c/540x540_70/img-master/img/2026/01/05/11/00/00/12-0af3_p1.jpg",
        "山 | Artist 7 #pixiv https://www.pixiv.net/artworks/12",
        "\u200b<https://www.pixiv.net/artworks/12>\r\n",
        "[pixiv.net/artworks/12](https://www.pixiv.net/artworks/12)",
        "看这个：https://www.pixiv.net/artworks/１２。",
        "https://www.pixiv.net/artworks/12,",
    ],
    "novel": [
        "https://www.pixiv.net/novel/show.php?id=12#3",
        "https://www.pixiv.net/en/novel/show.php?mode=cover&id=12",
        "https://pixiv.net/n/12",
        "pixiv://novels/12",
    ],
    "user": [
        "https://www.pixiv.net/users/12",
        "https://www.pixiv.net/en/users/12/artworks/2026?p=2",
        "https://www.pixiv.net/users/12/bookmarks/artworks/風景",
        "https://www.pixiv.net/u/12",
        "https://www.pixiv.net/member.php?id=12",
        "https://www.pixiv.net/member_illust.php?type=all&id=12",
        "https://www.pixiv.net/novel/member.php?id=12",
        "pixiv://users/12",
    ],
    "novel_series": [
        "https://www.pixiv.net/novel/series/12",
        "https://www.pixiv.net/en/novel/series/12?p=2",
        "https://www.pixiv.net/series.php?id=12",
    ],
    "manga_series": [
        "https://www.pixiv.net/user/7/series/12",
        "https://www.pixiv.net/en/user/7/series/12?p=2#seriesContents",
    ],
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind, texts in ADDRESSES.items() for text in texts]
)
def test_an_address_gives_its_kind_and_id(kind, text):
    assert parse_address(text) == (kind, 12)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "12",
        "https://www.pixiv.net/",
        "https://www.pixiv.net/artworks/0",
        "https://www.pixiv.net/artworks/12x",
        "https://www.pixiv.net/artworks/" + "9" * 19,
        "https://www.pixiv.net/tags/12/artworks",
        "https://pixiv.me/someone",
        "https://notpixiv.net/artworks/12",
        "https://example.com/www.pixiv.net/artworks/12",
        "https://www.pixiv.net/users/12 https://www.pixiv.net/users/13",
        "https://www.pixiv.net/users/12,https://www.pixiv.net/users/13",
        pytest.param("pixiv.net/member.php?" + "&" * 10**6, id="a megabyte"),
    ],
)
def test_other_text_is_no_address(text):
    assert parse_address(text) is None
