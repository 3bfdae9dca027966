"""The made-up channel of `demo --serve`: its config, and what artists post for it each day."""

from datetime import timedelta
from functools import partial
from random import Random

from pixrelay.demo.landscapes import paint
from pixrelay.simulator import PixivSimulator
from pixrelay.simulator.catalogue import Details

ZONE = "Asia/Tokyo"
HOURS = {"morning": 8, "evening": 20}
# How often the reviewers publish each artist. They never like the first, so a block is suggested.
ARTISTS = {"stock_scenes": 0, "青井": 0.95, "mizuki": 0.9, "こはる": 0.9, "Lin": 0.8, "灯里": 0.9}

_TITLES = {
    "風景": [
        *("雨上がりの坂道", "Harbour at dawn", "遠い山なみ", "午後の丘", "First light", "山间小路"),
        *("帰り道", "Above the clouds", "夏の終わり", "霧の朝", "Where the road ends", "远山"),
        *("峠にて", "The long way home", "春を待つ", "Valley study", "夕焼けと稜線", "晨雾"),
    ],
    "星空": ["月と稜線", "Night walk", "星を数える", "冬の星座", "After midnight", "夜明け前"],
    "旅行記": ["山あいの駅で", "A week in the hills", "沿河而行", "灯台までの道"],
}
_SIZES = ((480, 360), (480, 320), (400, 400), (360, 480))


def post_works(pixiv: PixivSimulator, tag: str, number: int, random: Random) -> None:
    """Add works that are popular enough for a target, and two that its filters remove."""
    popular = [random.randrange(120, 4000) for _ in range(number)]
    for n, bookmarks in enumerate([*popular, random.randrange(100), 900]):
        [artist] = random.choices(range(len(ARTISTS)), [3, 2, 2, 2, 2, 2])
        details = Details(
            title=random.choice(_TITLES[tag]),
            author=list(ARTISTS)[artist],
            author_id=2001 + artist,
            tags=[tag, "オリジナル", random.choice(["背景", "水彩", "山", "空"])],
            bookmarks=bookmarks,
            views=bookmarks * random.randrange(5, 15),
            ai_type=2 if n > number else 1,
            x_restrict=int(tag == "星空" and random.random() < 0.15),  # only to show the blur
            created=pixiv.now - timedelta(minutes=random.randrange(5, 300)),
            size=random.choice(_SIZES),
        )
        if tag == "旅行記":
            work = pixiv.add_novel(cover=random.random() < 0.3, **details)
        else:
            work = pixiv.add_illust(extension="jpg", **details)
        work.paint = partial(paint, at_night=tag == "星空")


def config(refresh_token: str, reviewers_url: str) -> dict[str, object]:
    route = {
        "type": "httpMultipart",
        "url": f"{reviewers_url}/api/v1/submissions",
        "fields": {"title": "{{title}}", "author": "{{author}}", "tags": "{{workTags}}"},
        "followReviews": {"enabled": True},
    }
    usual = {"type": "illustration", "limit": 1, "minBookmarks": 100, "excludeAI": True}
    usual |= {"storageMode": "cache", "delivery": {"target": "telepost"}}
    crons = {id: f"0 {hour} * * *" for id, hour in HOURS.items()}
    crons["sunday"] = f"0 {HOURS['evening']} * * 0"
    every = {"enabled": True, "timezone": ZONE}
    return {
        "pixiv": {"refreshToken": refresh_token},
        "network": {"requestPacingMs": 0},
        "schedulerRuntime": {"catchUpMissedRuns": False},
        "schedules": [
            every | {"id": "morning", "cron": crons["morning"], "targetIds": ["landscapes"]},
            every | {"id": "evening", "cron": crons["evening"], "targetIds": ["night-sky"]},
            every | {"id": "sunday", "cron": crons["sunday"], "targetIds": ["travel"]},
        ],
        "delivery": {"targets": {"telepost": route}},
        "targets": [
            usual | {"id": "landscapes", "tag": "風景", "limit": 2},
            usual
            | {
                "id": "night-sky",
                "tag": "星空",
                "r18": True,
                "learnFromReviews": {"enabled": True},
            },
            usual | {"id": "travel", "tag": "旅行記", "type": "novel"},
        ],
    }
