"""What the commands say of learning from reviews."""

from pixrelay_scheduler.projection import history, writer
from tests.support.verdicts import DISLIKED, LIKED, ON, followed, give_verdicts
from tests.support.world import TAG


async def test_taste_shows_likes_and_forecasts_before_it_is_switched_on(world, cli):
    await give_verdicts(world)
    await world.start(routes=followed(world))
    cli.use_config(), cli.use_clock()

    text = await cli.text("taste", "--limit", "1")

    rows = [line.split() for line in text.splitlines()]
    assert [(row[0], row[-3]) for row in rows if {LIKED, DISLIKED} & {*row}] == [
        (LIKED, "10"),
        (DISLIKED, "0"),
    ]
    for words in ("bot: 10 of 20 published", "No target uses it", "over 20 forecasts"):
        assert words in text


async def test_taste_brings_the_tables_up_to_date_with_no_time_limit(world, cli, monkeypatch):
    await give_verdicts(world)
    await world.start(routes=followed(world))
    cli.use_config(), cli.use_clock()
    write, within, steps = writer.write, history._within, []
    monkeypatch.setattr(writer, "write", lambda *a, **k: steps.append("write") or write(*a, **k))
    monkeypatch.setattr(history, "_within", lambda s: steps.append("limit") or within(s))

    assert "bot: 10 of 20 published" in await cli.text("taste")
    assert steps == ["write", "limit"]


async def test_a_dry_run_gives_each_chance_or_says_why_it_has_none(world, cli, pixiv):
    await give_verdicts(world)
    pixiv.add_illust(tags=[TAG, LIKED], bookmarks=300, views=3000)
    token = {"refreshToken": pixiv.refresh_token}
    await world.start(routes=followed(world), learnFromReviews=ON, pixiv=token)
    cli.use_config(), cli.use_clock()

    learnt = await cli.text("run", "--dry-run")
    cli.lose_postgres()
    usual = await cli.text("run", "--dry-run")

    assert "reordered by what 20 verdicts had taught" in learnt
    assert f"% likely: {LIKED} was published 10 times in 10" in learnt
    assert "newest first, as the verdicts could not be read\nCannot use PostgreSQL" in usual
