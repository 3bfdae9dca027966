"""Turns Pixiv's replies into models. A reply with nothing usable in it raises `BadReply`."""

import re
from datetime import datetime

from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.pixiv.lenient import Fields, fields, items, natural, parse, text, url
from pixrelay_scheduler.pixiv.models import (
    Frame,
    Listing,
    Malformed,
    NovelText,
    PageUrls,
    Tag,
    Ugoira,
    Work,
)
from pixrelay_shared.config import TOKYO
from pixrelay_shared.events.values import WorkType

# Pixiv's word for each type, in paths, parameters and keys.
NOUN: dict[WorkType, str] = {"illustration": "illust", "novel": "novel"}

# Several times what Pixiv lets an author enter. This text goes into events, which must fit NATS.
_LONGEST_TITLE = 500
_LONGEST_NAME = 100
_MOST_TAGS = 50

_PLACEHOLDER = "/common/images/limit_"
_UPLOADED_SIZES = ("original", "1200x1200", "480mw", "240mw")
_NOVEL_OBJECT = re.compile(r"\bnovel:\s*(?=\{)")


def listing(type: WorkType, body: bytes) -> Listing:
    reply, key = parse(body), f"{NOUN[type]}s"
    # A reply without the list is a failure. Reading it as "no works" would hide an outage.
    if not isinstance(reply.get(key), list):
        raise BadReply(f"Pixiv's reply has no list of {key}")
    entries = [work(type, entry) for entry in items(reply[key])]
    return Listing(
        works=tuple(entry for entry in entries if isinstance(entry, Work)),
        malformed=tuple(entry for entry in entries if isinstance(entry, Malformed)),
        next_url=text(reply.get("next_url")) or None,
    )


def detail(type: WorkType, body: bytes) -> Work:
    found = work(type, parse(body).get(NOUN[type]))
    if isinstance(found, Malformed):
        raise BadReply(f"Pixiv's reply describes no usable work: {found.reason}")
    return found


def work(type: WorkType, value: object) -> Work | Malformed:
    """Decode one entry. Only the id and an illustration's pages are required."""
    entry = fields(value)
    work_id = natural(entry.get("id"))
    if not work_id:
        return Malformed(None, "the entry has no id")

    user, images = fields(entry.get("user")), fields(entry.get("image_urls"))
    page_count = natural(entry.get("page_count")) or 1
    pages = _pages(entry) if type == "illustration" else ()
    picture = url(images.get("large"), images.get("medium"), images.get("square_medium"))
    visible = (
        entry.get("visible") not in (False, "false")
        and natural(user.get("id")) != 0
        and not any(_PLACEHOLDER in (u or "") for u in (picture, *(p.original for p in pages)))
    )
    if visible and type == "illustration":
        usable = sum(bool(page.best_first) for page in pages)
        page_count = max(page_count, len(pages))
        if usable < page_count:
            return Malformed(work_id, f"only {usable} of {page_count} pages have an image URL")

    return Work(
        id=work_id,
        type=type,
        is_ugoira=entry.get("type") == "ugoira",
        is_manga=entry.get("type") == "manga",
        title=text(entry.get("title"))[:_LONGEST_TITLE],
        caption=text(entry.get("caption")),
        author=text(user.get("name"))[:_LONGEST_NAME],
        author_id=natural(user.get("id")) or 0,
        tags=_tags(entry.get("tags")),
        created=_moment(entry.get("create_date")) if visible else None,  # placeholders make it up
        bookmarks=_count(entry, "total_bookmarks", "bookmark_count"),
        views=_count(entry, "total_view", "view_count"),
        x_restrict=natural(entry.get("x_restrict")),
        ai_type=natural(entry.get(f"{NOUN[type]}_ai_type")) or 0,
        page_count=page_count,
        visible=visible,
        series_title=text(fields(entry.get("series")).get("title"))[:_LONGEST_TITLE] or None,
        pages=pages if visible else (),
        cover_url=picture if visible and type == "novel" else None,
    )


def unread_fields(type: WorkType, value: object) -> list[str]:
    """Name the fields that filters and ranking need, and for which `work` had to use a default."""
    entry, decoded = fields(value), work(type, value)
    if isinstance(decoded, Malformed) or not decoded.visible:
        return []
    numbers = ("total_bookmarks", "total_view", "x_restrict", f"{NOUN[type]}_ai_type")
    tags = entry.get("tags")
    is_read = {name: natural(entry.get(name)) is not None for name in numbers} | {
        "title": isinstance(entry.get("title"), str),
        "user": bool(decoded.author_id),
        "tags": isinstance(tags, list) and bool(tags) == bool(decoded.tags),
        "create_date": decoded.created is not None,
        "type": type == "novel" or entry.get("type") in ("illust", "manga", "ugoira"),
        "original": all(page.original for page in decoded.pages),
    }
    return [name for name in is_read if not is_read[name]]


def autocomplete(body: bytes) -> tuple[Tag, ...]:
    tags = parse(body).get("tags")
    if not isinstance(tags, list):
        raise BadReply("Pixiv's reply has no list of tags")
    return _tags(tags)


def ugoira(body: bytes) -> Ugoira:
    metadata = fields(parse(body).get("ugoira_metadata"))
    archives = fields(metadata.get("zip_urls"))
    zip_url = url(archives.get("medium"), *archives.values())
    frames = tuple(_frame(fields(frame)) for frame in items(metadata.get("frames")))
    if zip_url is None or not frames:
        raise BadReply("the ugoira's metadata lacks its archive or its frames")
    return Ugoira(zip_url, frames)


def novel_text(page: bytes) -> NovelText:
    """Read the `novel:` object out of the webview's script."""
    html = page.decode(errors="replace")
    for match in _NOVEL_OBJECT.finditer(html):
        try:
            novel = parse(html, start=match.end())
        except BadReply:
            continue  # other script on the page may use the same word
        if isinstance(novel.get("text"), str):
            return NovelText(
                text=_story(novel["text"], "novel page"),
                cover_url=url(novel.get("coverUrl")),
                uploaded_images=_resolve(novel.get("images"), ("urls",), _UPLOADED_SIZES),
                embedded_illusts=_resolve(
                    novel.get("illusts"), ("illust", "images"), ("original", "medium", "small")
                ),
            )
    raise BadReply("Pixiv's novel page holds no `novel:` object with a text")


def website_novel_text(body: bytes) -> NovelText:
    """Read the website's reply, which has no addresses for the works that the text embeds."""
    novel = fields(parse(body).get("body"))
    return NovelText(
        text=_story(novel.get("content"), "website"),
        cover_url=url(novel.get("coverUrl")),
        uploaded_images=_resolve(novel.get("textEmbeddedImages"), ("urls",), _UPLOADED_SIZES),
    )


def _story(value: object, source: str) -> str:
    if not text(value).strip():
        raise BadReply(f"Pixiv's {source} holds an empty text")
    return text(value)


def _pages(entry: Fields) -> tuple[PageUrls, ...]:
    sizes = [fields(fields(page).get("image_urls")) for page in items(entry.get("meta_pages"))]
    if not sizes:
        original = fields(entry.get("meta_single_page")).get("original_image_url")
        sizes = [{"original": original, **fields(entry.get("image_urls"))}]
    return tuple(
        PageUrls(url(page.get("original")), url(page.get("large")), url(page.get("medium")))
        for page in sizes
    )


def _tags(value: object) -> tuple[Tag, ...]:
    entries = ({"name": tag} if isinstance(tag, str) else fields(tag) for tag in items(value))
    return tuple(
        Tag(name[:_LONGEST_NAME], text(entry.get("translated_name"))[:_LONGEST_NAME] or None)
        for entry in entries
        if (name := text(entry.get("name")))
    )[:_MOST_TAGS]


def _count(entry: Fields, key: str, older_key: str) -> int:
    return natural(entry.get(key)) or natural(entry.get(older_key)) or 0


def _moment(value: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text(value))
    except ValueError:
        return None
    if not 1970 <= moment.year < 9999:  # changing zone overflows at the calendar's ends
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=TOKYO)


def _frame(entry: Fields) -> Frame:
    file, delay = text(entry.get("file")), natural(entry.get("delay"))
    if not file or delay is None:
        raise BadReply("a frame of the ugoira lacks its file or its delay")
    return Frame(file, delay)


def _resolve(images: object, path: tuple[str, ...], sizes: tuple[str, ...]) -> dict[str, str]:
    """Map each key to its best URL. Pixiv sends `[]` for no images and null for a lost one."""
    resolved = {}
    for key, entry in fields(images).items():
        for step in path:
            entry = fields(entry).get(step)
        urls = fields(entry)
        best = url(*(urls.get(size) for size in sizes), *urls.values())
        if best and _PLACEHOLDER not in best:
            resolved[text(key)] = best
    return resolved
