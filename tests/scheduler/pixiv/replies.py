"""Invented replies with the keys, nesting and types of those recorded from Pixiv.

The only words taken from Pixiv are the protocol's: keys, hosts, and the phrases that classify.py
matches. test_recordings.py compares each shape with its recording, where those are at hand.
"""

API, CDN, STATIC = "https://app-api.pixiv.net", "https://i.pximg.net", "https://s.pximg.net"
POSTED, FOLDER = "2025-06-14T07:45:30+09:00", "img/2025/06/14/07/45/30"
SIZES = ("square_medium", "medium", "large")
TAGS = [
    {"name": "灯台", "translated_name": "lighthouse"},
    {"name": "朝凪", "translated_name": None},
]
SERIES = {"id": 4401, "title": "海辺の一年"}
AVATAR = {"medium": f"{CDN}/user-profile/{FOLDER}/3301_170.png"}
ANONYMOUS = {"id": 3301, "name": "", "account": "", "profile_image_urls": AVATAR}
USER = ANONYMOUS | {"name": "みなと", "account": "minato_sample", "is_followed": False}
# Replies from before 2022 lack the first pair, and listings lack the second.
AI_FIELDS = {"illust_ai_type": 1, "illust_book_style": 0}
COMMENTS = {"total_comments": 7, "comment_access_control": 0}
SEARCH = {"search_span_limit": 86_400}


def work(id):
    return {
        "id": id,
        "title": f"岬の朝 その{id}",
        "caption": "夜明けの<strong>岬</strong>です。<br />&quot;続く&quot;",
        "user": USER,
        "create_date": POSTED,
        "image_urls": {size: f"{CDN}/{size}/{FOLDER}/{id}_p0.jpg" for size in SIZES},
        "page_count": 1,
        "restrict": 0,
        "x_restrict": 0,
        "total_view": 5120,
        "total_bookmarks": 640,
        "visible": True,
        "is_bookmarked": False,
        "is_muted": False,
    }


def illust(id, pages=1):
    """One page is named in `meta_single_page`, and several in `meta_pages`. The other is empty."""
    originals = [f"{CDN}/img-original/{FOLDER}/{id}_p{page}.png" for page in range(pages)]
    several = [{"image_urls": work(id)["image_urls"] | {"original": url}} for url in originals]
    return work(id) | {
        "type": "illust",
        "tags": TAGS,
        "tools": [],
        "series": None,
        "width": 1440,
        "height": 960,
        "sanity_level": 2,
        "page_count": pages,
        "meta_single_page": {"original_image_url": originals[0]} if pages == 1 else {},
        "meta_pages": [] if pages == 1 else several,
    }


def novel(id, series=SERIES):
    """Outside a series, a novel has `{}` where an illustration has null."""
    return work(id) | {
        "tags": [tag | {"added_by_uploaded_user": True} for tag in TAGS],
        "series": series,
        "text_length": 2400,
        "total_comments": 7,
        "is_original": True,
        "is_mypixiv_only": False,
        "is_x_restricted": False,
    }


def hidden(id):
    """A work that the account may not see comes blanked, with a placeholder for its picture."""
    placeholder = f"{STATIC}/common/images/limit_sample.png"
    return illust(id) | {
        **AI_FIELDS,
        "comment_access_control": 0,
        "visible": False,
        "title": "",
        "caption": "",
        "tags": [],
        "user": ANONYMOUS,
        "image_urls": dict.fromkeys(SIZES, placeholder),
        "meta_single_page": {"original_image_url": placeholder},
    }


def next_page(path):
    return {"next_url": f"{API}{path}&offset=30"}


def error(message="", user_message=""):
    words = {"message": message, "user_message": user_message, "reason": ""}
    return {"error": words | {"user_message_details": {}}}


def oauth_error(message):
    system = {"code": 1999, "message": message}
    return {"error": "invalid_grant", "errors": {"system": system}, "has_error": True}


MANGA = {"type": "manga", "series": SERIES, "tools": ["Pencil"], "restriction_attributes": ["x"]}
# The web view spells its ids as text, and an empty `images` as a list.
WEB_VIEW = {
    "id": "601",
    "userId": "3301",
    "title": "岬の朝",
    "caption": "挿絵つき",
    "text": "波の音で目が覚めた。\n\n[pixivimage:501]\n[newpage]灯台の光はもう消えていた。",
    "cdate": POSTED[:10],
    "coverUrl": f"{CDN}/novel-cover-master/{FOLDER}/601.jpg",
    "tags": ["灯台"],
    "rating": {"view": 5120, "like": 320, "bookmark": 640},
    "aiType": 1,
    "isOriginal": True,
    **dict.fromkeys(("seriesId", "seriesTitle", "seriesIsWatched", "seriesNavigation", "marker")),
    **{key: [] for key in ("images", "glossaryItems", "replaceableItemIds")},
    "illusts": {
        "501": {
            "id": "501",
            "page": 1,
            "visible": True,
            "availableMessage": None,
            "user": {"id": "3301", "name": "みなと", "image": AVATAR["medium"]},
            "illust": {
                "title": "挿絵",
                "description": "一枚目\r\n灯台",
                "restrict": 0,
                "xRestrict": 0,
                "sl": 2,
                "tags": [{"tag": "灯台", "userId": "3301"}],
                "images": {"small": None, "medium": f"{CDN}/{FOLDER}/501.jpg", "original": None},
            },
        }
    },
}
# In 2019 the grant came only inside `response`.
GRANT = {
    "access_token": "an-invented-access-token",
    "refresh_token": "an-invented-refresh-token",
    "device_token": "an-invented-device-token",
    "token_type": "bearer",
    "expires_in": 2700,
    "scope": "",
    "user": {
        "id": "3301",
        "name": "みなと",
        "account": "minato_sample",
        "mail_address": "minato@sample.invalid",
        "profile_image_urls": {f"px_{n}x{n}": f"{STATIC}/{n}.png" for n in (16, 50, 170)},
        "x_restrict": 0,
        "is_premium": False,
        "is_mail_authorized": True,
        "require_policy_agreement": False,
    },
}

REPLIES = {
    "autocomplete": {"tags": TAGS},
    "illust_detail": {"illust": illust(501) | AI_FIELDS | COMMENTS},
    "illust_detail_hidden": {"illust": hidden(502)},
    "illust_ranking": {
        "illusts": [
            illust(503) | AI_FIELDS,
            illust(504, pages=3) | AI_FIELDS | MANGA,
        ],
        **next_page("/v1/illust/ranking?mode=week"),
    },
    "illust_ranking_empty": {"illusts": [], "next_url": None},
    "popular_preview_illust": {
        "illusts": [illust(505, pages=2) | {"series": SERIES}],
        **SEARCH,
    },
    "search_illust": {
        "illusts": [illust(506, pages=2) | {"tags": TAGS[:1]}],
        **next_page("/v1/search/illust?word=%E7%81%AF%E5%8F%B0+%E6%9C%9D"),
        **SEARCH,
    },
    "user_illusts": {"illusts": [illust(507, pages=2) | {"total_comments": 7}], "next_url": None},
    "ugoira_illust": {
        "illust": illust(508) | {"type": "ugoira", "tags": TAGS[:1], "total_comments": 7}
    },
    "ugoira_metadata": {
        "ugoira_metadata": {
            "frames": [{"file": f"{frame:06}.png", "delay": 80} for frame in range(5)],
            "zip_urls": {"medium": f"{CDN}/img-zip-ugoira/{FOLDER}/508_ugoira600x600.zip"},
        }
    },
    "novel_detail": {"novel": novel(601)},
    "novel_ranking": {"novels": [novel(602, {})], **next_page("/v1/novel/ranking?mode=week")},
    "novel_series": {
        "novel_series_detail": {
            **SERIES,
            "user": USER,
            "caption": "十二の短編",
            "display_text": "全2話",
            "content_count": 2,
            "total_character_count": 4800,
            "is_original": True,
            "is_concluded": False,
        },
        "novel_series_first_novel": novel(603),
        "novel_series_latest_novel": novel(604),
        "novels": [novel(603), novel(604)],
        "next_url": None,
    },
    "novel_webview_object": WEB_VIEW,
    "popular_preview_novel": {"novels": [novel(605)], **SEARCH},
    "search_novel": {"novels": [novel(606)], **next_page("/v1/search/novel?word=sea"), **SEARCH},
    "user_novels": {"novels": [novel(607, {})], "next_url": None},
    "oauth_token_2019": {"response": GRANT},
    "oauth_error_code_expired": oauth_error("That code is too old"),
    "oauth_error_refresh_token": oauth_error("No such token"),
    "error_access_restricted": error(user_message="This account has left."),
    "error_no_endpoint": error(user_message="Specified end-point doesn't exist"),
    "error_not_found": error(user_message="There is no such work."),
    "error_offset": error('{"offset":["too far"]}'),
    "error_private": error(user_message="Only its author can see this."),
    "error_rate_limit": error("Rate limit reached"),
    "error_token_expired": error("Error occurred at the OAuth process: the token is too old"),
    "error_token_missing": error("Error occurred at the OAuth process: there is no token"),
}
