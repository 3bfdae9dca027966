"""Works as Pixiv writes them in JSON."""

import re

from pixrelay.simulator.catalogue import Catalogue
from pixrelay.simulator.messages import Json, to_json
from pixrelay.simulator.works import IMAGE_HOST, JST, SimulatedWork

_STATIC = "https://s.pximg.net/common/images"
_PLACEHOLDER = f"{_STATIC}/limit_unviewable_360.png"
_SIZES = ("square_medium", "medium", "large")


def work_body(work: SimulatedWork) -> Json:
    body = _common(work) | (_novel(work) if work.is_novel else _illust(work))
    if not work.visible:
        body |= _hidden(work)
    return {key: value for key, value in {**body, **work.raw_overrides}.items() if value is not ...}


def user_body(id: int, name: str | None) -> Json:
    return {
        "id": id,
        "name": f"Artist {id}" if name is None else name,
        "account": f"user_{id}",
        "profile_image_urls": {"medium": f"{_STATIC}/no_profile.png"},
        "is_followed": False,
    }


def series_body(novels: list[SimulatedWork]) -> Json:
    return {
        "novel_series_detail": {
            "id": novels[0].series_id,
            "title": novels[0].series_title,
            "caption": "",
            "is_original": True,
            "is_concluded": False,
            "content_count": len(novels),
            "total_character_count": sum(len(novel.text) for novel in novels),
            "user": user_body(novels[0].author_id, novels[0].author),
            "display_text": "",
        },
        "novel_series_first_novel": work_body(novels[0]),
        "novel_series_latest_novel": work_body(novels[-1]),
    }


def manga_series_body(works: list[SimulatedWork]) -> Json:
    first = works[0]
    return {
        "illust_series_detail": {
            "id": first.series_id,
            "title": first.series_title,
            "caption": "",
            "cover_image_urls": {"medium": _preview_urls(first, 0)["medium"]},
            "series_work_count": len(works),
            "create_date": first.created.astimezone(JST).isoformat(timespec="seconds"),
            "user": user_body(first.author_id, first.author),
        },
        "illust_series_first_illust": work_body(first),
        "illust_series_latest_illust": work_body(works[-1]),
    }


def ugoira_body(work: SimulatedWork) -> Json:
    return {
        "zip_urls": {"medium": IMAGE_HOST + work.archive_path((600, 600))},
        "frames": [{"file": f"{n:06}.jpg", "delay": delay} for n, delay in enumerate(work.delays)],
    }


def webview_page(work: SimulatedWork, catalogue: Catalogue) -> str:
    embedded = re.findall(r"\[pixivimage:(\d{1,18}(?:-\d{1,4})?)\]", work.text)
    novel = {
        "id": str(work.id),
        "title": work.title,
        "seriesId": work.series_id and str(work.series_id),
        "seriesTitle": work.series_title,
        "seriesIsWatched": None,
        "userId": str(work.author_id),
        "coverUrl": _cover_urls(work)["large"],
        "tags": [name for name, _ in work.tag_pairs],
        "caption": work.caption,
        "cdate": work.created.astimezone(JST).date().isoformat(),
        "rating": {"like": work.bookmarks, "bookmark": work.bookmarks, "view": work.views},
        "text": work.text,
        "marker": None,
        # Pixiv writes an empty map as a list.
        "illusts": {key: _embedded(key, catalogue) for key in embedded} or [],
        "images": {key: uploaded_body(key, work) for key in work.images} or [],
        "seriesNavigation": None,
        "glossaryItems": [],
        "replaceableItemIds": [],
        "aiType": work.ai_type,
        "isOriginal": True,
    }
    return (
        "<!DOCTYPE html>\n<html><head><script>\n"
        "Object.defineProperty(window, 'pixiv', {\n  value: {\n"
        f"    novel: {to_json(novel)},\n    isOwnWork: false,\n"
        "  },\n});\n</script></head><body></body></html>\n"
    )


def _common(work: SimulatedWork) -> Json:
    return {
        "id": work.id,
        "title": work.title,
        "caption": work.caption,
        "restrict": 0,
        "x_restrict": work.x_restrict,
        "user": user_body(work.author_id, work.author),
        "create_date": work.created.astimezone(JST).isoformat(timespec="seconds"),
        "total_view": work.views,
        "total_bookmarks": work.bookmarks,
        "total_comments": 0,
        "is_bookmarked": False,
        "visible": work.visible,
        "is_muted": False,
    }


def _illust(work: SimulatedWork) -> Json:
    pages = [
        {"image_urls": _preview_urls(work, n) | {"original": IMAGE_HOST + work.page_path(n)}}
        for n in range(work.pages)
    ]
    single = work.pages == 1
    width, height = work.page_sizes.get(0, work.size)
    return {
        "type": work.kind,
        "image_urls": _preview_urls(work, 0),
        "tags": [{"name": name, "translated_name": other} for name, other in work.tag_pairs],
        "tools": ["Pillow"],
        "page_count": work.pages,
        "width": width,
        "height": height,
        "sanity_level": 6 if work.x_restrict else 2,
        "series": _series(work),
        "meta_single_page": {"original_image_url": IMAGE_HOST + work.page_path()} if single else {},
        "meta_pages": [] if single else pages,
        "illust_ai_type": work.ai_type,
        "illust_book_style": 0,
        "comment_access_control": 0,
    }


def _novel(work: SimulatedWork) -> Json:
    return {
        "is_original": True,
        "image_urls": _cover_urls(work),
        "tags": [
            {"name": name, "translated_name": other, "added_by_uploaded_user": True}
            for name, other in work.tag_pairs
        ],
        "page_count": work.text.count("[newpage]") + 1,
        "text_length": len(work.text),
        "series": _series(work) or {},
        "is_mypixiv_only": False,
        "is_x_restricted": False,
        "novel_ai_type": work.ai_type,
    }


def _hidden(work: SimulatedWork) -> Json:
    body: Json = {
        "title": "",
        "caption": "",
        "tags": [],
        "user": user_body(work.author_id, ""),
        "image_urls": dict.fromkeys(_SIZES, _PLACEHOLDER),
        "page_count": 1,
        "x_restrict": 0,
        "total_view": 0,
        "total_bookmarks": 0,
    }
    if work.is_novel:
        return body
    return body | {
        "width": 100,
        "height": 100,
        "meta_single_page": {"original_image_url": _PLACEHOLDER},
        "meta_pages": [],
        "illust_ai_type": 0,
    }


def _series(work: SimulatedWork) -> Json | None:
    return {"id": work.series_id, "title": work.series_title} if work.series_id else None


def _preview_urls(work: SimulatedWork, n: int) -> dict[str, str]:
    return _resized(work.preview_path(n), "360x360_70", "540x540_70", "600x1200_90")


def _cover_urls(work: SimulatedWork) -> dict[str, str]:
    if not work.has_cover:
        return dict.fromkeys(_SIZES, f"{_STATIC}/novel_thumb/novel_thumb_0_240mw.jpg")
    return _resized(work.cover_path(), "128x128", "176x352", "240x480_80")


def _resized(path: str, *boxes: str) -> dict[str, str]:
    return {size: f"{IMAGE_HOST}/c/{box}{path}" for size, box in zip(_SIZES, boxes, strict=True)}


def uploaded_body(key: str, work: SimulatedWork) -> Json:
    path = work.image_path(key)
    urls = {"1200x1200": f"{IMAGE_HOST}/c/1200x1200{path}", "original": IMAGE_HOST + path}
    return {"novelImageId": key, "sl": "2", "urls": urls}


def _embedded(key: str, catalogue: Catalogue) -> Json | None:
    id, _, number = key.partition("-")
    work, page = catalogue.find(int(id), novel=False), int(number or 1)
    if work is None or not work.visible or not 1 <= page <= work.pages:
        return None
    author = user_body(work.author_id, work.author)["name"]
    medium = IMAGE_HOST + work.preview_path(page - 1)
    return {
        "visible": True,
        "availableMessage": None,
        "illust": {
            "title": work.title,
            "description": work.caption,
            "restrict": 0,
            "xRestrict": work.x_restrict,
            "sl": 2,
            "tags": [{"tag": name, "userId": str(work.author_id)} for name, _ in work.tag_pairs],
            "images": {"small": None, "medium": medium, "original": None},
        },
        "user": {"id": str(work.author_id), "name": author, "image": f"{_STATIC}/no_profile.png"},
        "id": id,
        "page": page,
    }
