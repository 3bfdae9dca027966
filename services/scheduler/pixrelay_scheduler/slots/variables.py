"""The values behind the `{{name}}` templates of a route's fields."""

import re
from datetime import UTC, date, datetime
from uuid import UUID

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config import Target
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.events.slot import SlotOpened

_RATINGS = {0: ("all-ages", "AllAges"), 1: ("R-18", "R18"), 2: ("R-18G", "R18G")}


def slot_variables(slot: SlotOpened, target: Target) -> dict[str, str]:
    tag = target.filter_tag or target.tag or target.topic_name or ""
    if tag == target.search_text:  # receivers make hashtags of it, and `-3D` or `OR` is none
        tag = " ".join(parse_search(tag).wanted)
    refetch = slot.request if slot.kind == "refetch" else None
    return {
        "scheduleId": slot.schedule_id,
        "triggerSource": slot.trigger,
        "slotId": slot.slot_id,
        "executionId": slot.slot_id,
        "slotName": slot.name,
        "slotDate": slot.local_date.isoformat(),
        "occurrenceAt": utc_millis(slot.occurrence_at),
        "refetchRequestId": canonical_uuid(refetch.key) if refetch else "",
        "type": target.type,
        "targetId": target.id or "",
        "topic": target.topic_name or "",
        "tag": tag,
        "topicTag": target.topic_name or tag,
    }


def work_variables(work: Work, *, ranking_date: date | None, language: str = "") -> dict[str, str]:
    rating = work.x_restrict
    unknown = ("unknown", "") if rating is None else (f"unknown({rating})", f"XRestrict{rating}")
    rating_label, rating_tag = unknown if rating is None else _RATINGS.get(rating, unknown)
    in_series = work.type == "novel" and work.series_title
    return {
        "title": work.title,
        "seriesTitle": work.series_title or "",
        "displayTitle": f"《{work.series_title}》 {work.title}" if in_series else work.title,
        "author": work.author,
        "pixivId": str(work.id),
        "workId": str(work.id),
        "workTags": ",".join(tag.name for tag in work.tags),
        "link": link(work.type, work.id),
        "spoiler": "true" if rating else "false",
        "xRestrict": "" if rating is None else str(rating),
        "xRestrictLabel": rating_label,
        "xRestrictTag": rating_tag,
        "bookmarkCount": short_count(work.bookmarks),
        "viewCount": short_count(work.views),
        "publishedDate": work.created.date().isoformat() if work.created else "",
        "rankingDate": ranking_date.isoformat() if ranking_date else "",
        "language": language,
    }


def canonical_uuid(key: str) -> str:
    """Return the key as a dashed lower-case UUID, or the empty string if it is no UUID."""
    digits = re.sub(r"^urn:uuid:|[{}-]", "", key.lower())
    return str(UUID(digits)) if re.fullmatch(r"[0-9a-f]{32}", digits) else ""


def link(work_type: str, work_id: int) -> str:
    path = "novel/show.php?id=" if work_type == "novel" else "artworks/"
    return f"https://www.pixiv.net/{path}{work_id}"


def short_count(count: int) -> str:
    """Write 1250 as `1.3k` and 34567 as `3.5w`, in integer arithmetic so that ties round up."""
    if count < 1000:
        return str(count)
    unit, suffix = (10_000, "w") if count >= 10_000 else (1000, "k")
    whole, tenth = divmod((count * 10 + unit // 2) // unit, 10)
    return f"{whole}.{tenth}{suffix}" if tenth else f"{whole}{suffix}"


def utc_millis(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
