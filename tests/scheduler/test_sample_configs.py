"""Other people's PixivFlow configs run, with only their hosts pointed at the test's receiver."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from pixrelay.simulator import TOKYO
from pixrelay_shared.config import Pixiv, Schedule, load_config

CONFIGS = Path(__file__).parents[3] / "shared" / "data" / "configs"
TAGS = ["風景", "猫", "空", "桜"]
CHINESE = "雨停了以后，我们沿着河边慢慢地走回家，一路上谁也没有说话，只听见远处传来的钟声。" * 3

pytestmark = pytest.mark.skipif(not CONFIGS.is_dir(), reason="the sample configs are not here")


async def run_all_targets(world, name):
    text = (CONFIGS / name).read_text("utf-8")
    text = re.sub(r"https?://example\.invalid(:\d+)?", world.receiver.base_url, text)
    path = world.directory / name
    path.write_text(text.replace("/api/bot1/", "/api/").replace("/api/bot2/", "/api/"), "utf-8")
    world.env |= dict.fromkeys(re.findall(r"\$\{(?!PIXIV_)(\w+)\}", text), world.receiver.token)
    world.env["PIXIV_REFRESH_TOKEN"] = world.pixiv.refresh_token
    world.env |= {
        "PIXIV_CLIENT_ID": Pixiv().client_id,
        "PIXIV_CLIENT_SECRET": Pixiv().client_secret,
    }
    world.runtime.config = load_config(path, world.env).config
    await world.restart()
    slot = await world.scheduler.triggers.one_off(Schedule(id="all", timeout=86_400_000))
    await world.consumers.settle()
    return world.outcome(slot.slot_id).targets


@pytest.fixture
def stocked(world):
    now = world.clock.now()
    days = [now - timedelta(days=days) for days in (1, 2, 3)] + [datetime(2024, 1, 9, tzinfo=TOKYO)]
    for created in days:
        for tag in TAGS * 8:
            world.pixiv.add_illust(tags=[tag], created=created, bookmarks=600)
        for tag in TAGS:
            world.pixiv.add_novel(tags=[tag], created=created, text=CHINESE)
            world.pixiv.add_novel(tags=[tag], created=created)
    return world


async def test_filter_tag_rankings_fill_every_target(stocked):
    targets = await run_all_targets(stocked, "two-bots-ranking.json")

    assert [target.status for target in targets] == ["submitted"] * 8
    assert len(stocked.receiver.reviews) == 8


async def test_telegram_routes_run_as_far_as_their_refusal(stocked):
    targets = await run_all_targets(stocked, "two-bots-telegram.json")

    assert [target.failure.reason for target in targets] == ["configuration_error"] * 4
    assert stocked.pixiv.requests == []


@pytest.mark.parametrize("name", ["legacy-all-modes.json", "legacy-novels.json"])
async def test_download_only_configs_fill_the_download_directory(stocked, name):
    long_ago = datetime(2020, 1, 1, tzinfo=TOKYO)
    stocked.pixiv.add_novel(id=1002, created=long_ago)
    stocked.pixiv.add_novel(created=long_ago).series_id = 1001
    stocked.pixiv.add_illust(id=1003, created=long_ago)
    stocked.pixiv.add_illust(author_id=1004, created=long_ago)

    targets = await run_all_targets(stocked, name)

    works = [work.id for target in targets for work in target.works]
    saved = {path.name.partition("_")[0] for path in stocked.directory.glob("downloads/**/*.*")}
    assert [target.target_id for target in targets if target.status == "failed"] == []
    assert len(works) == len(set(works)) >= 4
    assert set(map(str, works)) <= saved
