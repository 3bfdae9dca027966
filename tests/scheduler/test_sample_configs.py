"""Configs written for PixivFlow run as they are."""

from datetime import datetime, timedelta

import pytest

from pixrelay.simulator import JST
from tests.support.samples import load_sample, run_all_targets, with_configs

CHINESE = "雨停了以后，我们沿着河边慢慢地走回家，一路上谁也没有说话，只听见远处传来的钟声。" * 3

pytestmark = with_configs


def load_and_stock(world, sample):
    """Load the config, and publish works under each of its tags. Returns the config."""
    config = load_sample(world, sample)
    words = " ".join(each.filter_tag or each.tag or each.topic or "" for each in config.targets)
    tags, now = sorted(set(words.split())), world.clock.now()
    days = [now - timedelta(days=days) for days in (1, 2, 3)] + [datetime(2024, 1, 9, tzinfo=JST)]
    for created in days:
        for tag in tags * 8:
            world.pixiv.add_illust(tags=[tag], created=created, bookmarks=600)
        for tag in tags:
            world.pixiv.add_novel(tags=[tag], created=created, text=CHINESE)
            world.pixiv.add_novel(tags=[tag], created=created)
    return config


async def test_filter_tag_rankings_fill_every_target(world, configs):
    count = len(load_and_stock(world, configs / "two-bots-ranking.json").targets)

    targets = await run_all_targets(world)

    assert [target.status for target in targets] == ["submitted"] * count
    assert len(world.receiver.reviews) == count


async def test_telegram_routes_run_as_far_as_their_refusal(world, configs):
    count = len(load_and_stock(world, configs / "two-bots-telegram.json").targets)

    targets = await run_all_targets(world)

    assert [target.failure.reason for target in targets] == ["configuration_error"] * count
    assert world.pixiv.requests == []


@pytest.mark.parametrize("name", ["legacy-all-modes.json", "legacy-novels.json"])
async def test_download_only_configs_fill_the_download_directory(world, configs, name):
    config, long_ago = load_and_stock(world, configs / name), datetime(2020, 1, 1, tzinfo=JST)
    for each in config.targets:
        if each.novel_id:
            world.pixiv.add_novel(id=each.novel_id, created=long_ago)
        if each.series_id:
            world.pixiv.add_novel(created=long_ago).series_id = each.series_id
        if each.illust_id:
            world.pixiv.add_illust(id=each.illust_id, created=long_ago)
        if each.user_id:
            world.pixiv.add_illust(author_id=int(each.user_id), created=long_ago)

    targets = await run_all_targets(world)

    works = [work.id for target in targets for work in target.works]
    files = config.storage.download_directory.rglob("*.*")
    assert [target.target_id for target in targets if target.status == "failed"] == []
    assert len(works) == len(set(works)) >= 4
    assert set(map(str, works)) <= {path.name.partition("_")[0] for path in files}
