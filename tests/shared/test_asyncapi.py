"""docs/asyncapi.json says what the log really holds."""

import json
import re

from jsonschema import Draft7Validator

from pixrelay_shared import asyncapi
from pixrelay_shared.deliveries import actions
from pixrelay_shared.events import subjects
from pixrelay_shared.events.catalogue import EVENT_TYPES, SUBJECTS
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from tests.support.paths import ROOT
from tests.support.receiver import error

COMMITTED = (ROOT / "docs" / "asyncapi.json").read_text("utf-8")
DOCUMENT = json.loads(COMMITTED)
MESSAGES = DOCUMENT["components"]["messages"]


def problems(name, event):
    """AsyncAPI's schemas are those of draft 7."""
    schema = MESSAGES[name]["payload"] | {"components": DOCUMENT["components"]}
    return [problem.message for problem in Draft7Validator(schema).iter_errors(event)]


def test_the_committed_document_is_current():
    rewrite = "python -m pixrelay_shared.asyncapi > docs/asyncapi.json"

    assert json.loads(asyncapi.render()) == DOCUMENT, rewrite


def test_every_event_type_is_on_a_channel_and_the_public_ones_come_first():
    channels = DOCUMENT["channels"].values()
    carried = {MESSAGES[name]["name"] for channel in channels for name in channel["messages"]}
    tags = [channel["tags"][0]["name"] for channel in channels]

    assert carried == EVENT_TYPES.keys()
    assert tags == ["public"] * 4 + ["internal"] * (len(SUBJECTS) - 4)


async def test_real_events_fit_their_schemas_and_their_channels(world):
    world.add(x_restrict=1)
    world.add()
    world.receiver.answer(error(500, "internal"), error(400, "invalid_tags"))
    await world.start()
    await world.run()
    await actions.retry(world.log, world.log.events(DeliveryDeadLettered)[0].delivery)
    await world.run()
    filters = [
        (name, re.sub(r"{\w+}", "*", channel["address"]))
        for channel in DOCUMENT["channels"].values()
        for name in channel["messages"]
    ]

    for record in world.log.records:
        assert problems(record.name, json.loads(record.raw)) == []
        subject = f"pixrelay.{record.subject}"
        assert record.name in {name for name, each in filters if subjects.matches(each, subject)}
    assert len({record.name for record in world.log.records}) >= 20

    outcome = json.loads((await world.log.last("settled.>")).raw)
    assert problems("SlotOutcome", outcome)
    assert problems("DeliveryOutcome", outcome | {"data": outcome["data"] | {"result": "lost"}})
