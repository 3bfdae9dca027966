from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay.simulator.bodies import work_body
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.events.slot import FilesStored
from tests.support.world import target


@pytest.mark.parametrize(
    ("text", "with_and", "with_or"),
    [
        ("山 海 -3D", ["山 海 -3D"], ["山 -3D", "海 -3D"]),
        ("－3D　山　-R-18", ["山 -3D -R-18"], ["山 -3D -R-18"]),
        ("コーヒー ー写真 –3D", ["コーヒー -写真 -3D"], ["コーヒー -写真 -3D"]),
        ("空 (山 OR 海)", ["空 山", "空 海"], ["空", "山", "海"]),
        ("空（山　ＯＲ　海）", ["空 山", "空 海"], ["空", "山", "海"]),
        ("空 山 OR 海", ["空 山", "空 海"], ["空", "山", "海"]),
        ("( 山 or 海 )", ["山", "海"], ["山", "海"]),
        ("(猫(白) OR (犬 空))", ["猫(白)", "犬 空"], ["猫(白)", "犬 空"]),
        ("山 -(3D OR 写真)", ["山 -3D -写真"], ["山 -3D -写真"]),
        ("(山 OR 海", ["山", "海"], ["山", "海"]),
        ("OR 山 OR", ["山"], ["山"]),
        ("R-18 (^o^) 猫(白)", ["R-18 (^o^) 猫(白)"], ["R-18", "(^o^)", "猫(白)"]),
        ("trick or treat", ["trick or treat"], ["trick", "or", "treat"]),
    ],
)
def test_a_text_becomes_plain_searches(text, with_and, with_or):
    terms = parse_search(text)

    assert (terms.searches(), terms.searches(any_word=True)) == (with_and, with_or)


def words_sent(world):
    return {each.query["word"] for each in world.pixiv.api_requests}


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({"tag": "山 海 -3D", "tagRelation": "or"}, [0, 1]),
        ({"tag": "(山 OR 海) -3D"}, [0, 1]),
        ({"tag": "空 (山 OR 川)"}, [0, 4]),
        ({"tag": "(山 OR 海) -3D", "sort": "popular_desc"}, [0, 1]),
        ({"mode": "ranking", "rankingDate": "YESTERDAY", "filterTag": "山 OR 海 -3D"}, [0, 1]),
    ],
)
async def test_alternatives_are_found_and_excluded_words_are_not(world, keys, wanted):
    created = world.clock.now() - timedelta(days=1)
    tags = (["山", "空"], ["海"], ["山", "3DCG"], ["-3D"], ["川", "空"])
    works = [world.add(tags=each, created=created) for each in tags]
    await world.start(target(limit=5, **keys))

    await world.run()

    assert sorted(world.reviewed) == [works[n].id for n in wanted]
    hashtags = world.log.events(FilesStored)[0].parcel.variables["tag"]
    assert hashtags in ("山 海", "空 山 川")


@pytest.mark.parametrize(
    ("where", "unwanted", "wanted"),
    [
        ("partial_match_for_tags", {"tags": ["山", "３ｄＣＧ"]}, {"title": "3D"}),
        ("partial_match_for_tags", {"tags": [("立体", "3D")]}, {"tags": [("山", "not 3D")]}),
        ("exact_match_for_tags", {"tags": ["3D"]}, {"tags": ["3DCG"]}),
        ("title_and_caption", {"caption": "in <b>3D</b>"}, {"caption": '<a href="/3d">山</a>'}),
    ],
)
async def test_an_exclusion_that_pixiv_ignores_still_holds(world, where, unwanted, wanted):
    works = [world.add(**unwanted), world.add(**wanted)]
    world.pixiv.inject(Fault.override(illusts=list(map(work_body, works))), count=None)
    await world.start(target(tag="山 -3D", searchTarget=where, limit=2))

    await world.run()

    assert (world.reviewed, world.fates()[works[0].id]) == ([works[1].id], "filtered")


async def test_choices_that_would_take_too_many_searches_are_left_to_pixiv(world):
    wanted, _ = world.add(tags=["c", "2", "y"]), world.add(tags=["c", "2"])
    await world.start(target(tag="(a OR b OR c OR d OR e) (1 OR 2 OR 3) (x OR y)", limit=2))

    await world.run()

    assert (world.reviewed, len(words_sent(world))) == ([wanted.id], 6)
    assert "(a OR b OR c OR d OR e) 2 y" in words_sent(world)
