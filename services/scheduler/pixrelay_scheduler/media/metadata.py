"""Makes the JSON files that describe a downloaded work, with PixivFlow's names and keys."""

import json

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.slots.variables import link


def metadata_files(work: Work, label: str) -> dict[str, bytes]:
    """Return the files by name: one for each page, or one for a novel."""
    facts = {
        "pixiv_id": work.id,
        "title": work.title,
        "author": {"id": str(work.author_id), "name": work.author},
        "tags": [
            {"name": tag.name}
            | ({"translated_name": tag.translated_name} if tag.translated_name else {})
            for tag in work.tags
        ],
        "original_url": link(work.type, work.id),
        "create_date": work.created.isoformat() if work.created else None,
        "download_tag": label,
        "type": work.type,
        "total_bookmarks": work.bookmarks,
        "total_view": work.views,
    }
    stem, pages = f"{work.id}_{work.type}", len(work.pages)
    if pages <= 1:
        return {f"{stem}.json": as_json(facts)}
    return {
        f"{stem}_p{number}.json": as_json(facts | {"page_number": number, "total_pages": pages})
        for number in range(1, pages + 1)
    }


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2).encode() + b"\n"
