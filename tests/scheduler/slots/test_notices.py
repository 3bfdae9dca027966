"""The language of what reviewers read."""

import json
import re
from string import Formatter

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.slots import notices
from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.words import Words
from tests.support.receiver import error
from tests.support.world import target

CHINESE = re.compile("[\u3000-\u9fff\uff00-\uffef]")


@pytest.mark.parametrize(("keys", "is_chinese"), [({}, True), ({"language": "en"}, False)])
async def test_notices_and_outcomes_are_in_the_configs_language(world, keys, is_chinese):
    told = target(noMatchPolicy={"notify": True})
    await world.start(told, schedule={"maxConsecutiveFailures": 2}, **keys)
    await world.run()
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.run()
    world.pixiv.inject(Fault.status(500), path="/v1/search", count=None)
    await world.run()

    texts = [each["text"] for each in world.receiver.notices]
    texts += [json.dumps(each, ensure_ascii=False) for each in world.receiver.outcomes]

    assert [bool(CHINESE.search(text)) for text in texts] == [is_chinese] * 7


async def test_an_english_notice_is_a_sentence_with_cause_and_remedy(world):
    await world.start(target(noMatchPolicy={"notify": True}), language="en")

    await world.run()

    assert [each["text"] for each in world.receiver.notices] == [
        "Target art of daily@2026-01-05T1000 submitted nothing: no work was found (no_candidate). "
        "Try again later, or widen the dates and tags."
    ]


def test_both_languages_tell_the_same_values():
    def values(template):
        return {name for _, name, _, _ in Formatter().parse(template) if name}

    every = [each for each in vars(notices).values() if isinstance(each, Words)]
    every += [words for meaning in MEANINGS.values() for words in (meaning.text, meaning.hint)]

    assert [each for each in every if values(each.zh) != values(each.en)] == []
    assert [each for each in every if CHINESE.search(each.en)] == []
