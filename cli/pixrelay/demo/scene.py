"""The works on the demo's Pixiv, and the config that picks among them."""

from datetime import timedelta

from pixrelay.simulator import PixivSimulator


def publish_works(pixiv: PixivSimulator) -> None:
    """Add four works. The two newest fail the target's filters, so the third is picked."""
    hours_ago = [pixiv.now - timedelta(hours=hours) for hours in range(1, 5)]
    pixiv.add_illust(
        title="生成された街", tags=["風景"], bookmarks=900, ai_type=2, created=hours_ago[0]
    )
    pixiv.add_illust(title="練習", tags=["風景"], bookmarks=3, created=hours_ago[1])
    pixiv.add_illust(
        title="雨上がりの空", tags=["風景", "空"], bookmarks=1250, pages=3, created=hours_ago[2]
    )
    pixiv.add_illust(title="桜並木", tags=["風景", "桜"], bookmarks=480, created=hours_ago[3])


def config(refresh_token: str, inbox_url: str) -> dict[str, object]:
    route = {
        "type": "httpMultipart",
        "url": f"{inbox_url}/api/v1/submissions",
        "scheduleOutcomeUrl": f"{inbox_url}/api/v1/schedule/outcomes",
        "fields": {
            "title": "{{title}}",
            "tags": "{{workTags}}",
            "note": "{{author}}, {{bookmarkCount}} bookmarks",
            "link": "{{link}}",
        },
    }
    target = {
        "id": "landscapes",
        "type": "illustration",
        "tag": "風景",
        "limit": 1,
        "minBookmarks": 100,
        "excludeAI": True,
        "storageMode": "cache",
        "delivery": {"target": "telepost"},
    }
    return {
        "pixiv": {"refreshToken": refresh_token},
        "network": {"requestPacingMs": 0},
        "schedules": [{"id": "demo"}],
        "delivery": {"targets": {"telepost": route}, "outboxRetryBaseMs": 1000},
        "targets": [target],
    }
