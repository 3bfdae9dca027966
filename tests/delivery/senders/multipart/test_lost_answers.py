"""After a lost answer the review is looked up, since TelePost forgets a rejected one's key."""

from datetime import UTC, datetime

import pytest

from pixrelay_shared.config.advice import blind_spots
from tests.support.receiver import CUT, Reply, ok
from tests.support.world import target

HOUR = 3600


@pytest.mark.parametrize("status", ["rejected", "superseded", "publishing", "pending", "deleted"])
async def test_the_review_is_found_and_nothing_is_sent_again(bench, receiver, status):
    receiver.answer(receiver.lose_answer)
    delivery, _sibling = await bench.work(), await bench.work()
    await bench.run()

    receiver.reviews[0]["status"] = status
    await bench.run(HOUR)

    assert (await bench.last(delivery)).answer.remote_id == "1"
    assert (len(receiver.submissions), len(receiver.reviews)) == (2, 2)


@pytest.mark.parametrize(
    "unlike",
    [
        {"variables": {"link": "https://www.pixiv.net/artworks/1019"}},
        {"fields": {"source_ref": "another slot"}},
        {"fields": {"target_id": "another target"}},
    ],
)
async def test_a_review_that_differs_in_one_mark_is_no_match(bench, receiver, unlike):
    receiver.answer(CUT)
    delivery = await bench.work()
    await bench.work(**{"variables": {"link": "https://www.pixiv.net/artworks/101"}} | unlike)

    await bench.run(HOUR)

    assert (await bench.last(delivery)).answer.remote_id == "2"


async def test_a_review_from_before_the_first_attempt_is_no_match(bench, receiver):
    receiver.now = bench.clock.now
    await bench.work(variables={"link": "https://www.pixiv.net/artworks/102"})
    await bench.run()
    bench.clock.advance(1)
    receiver.answer(CUT)
    delivery = await bench.work()

    await bench.run(HOUR)

    assert (await bench.last(delivery)).answer.remote_id == "2"


async def test_a_link_that_all_works_share_finds_nothing(start, receiver):
    fields = receiver.route()["fields"] | {"link": "https://example.invalid/"}
    bench = await start(receiver.route(fields=fields))
    receiver.answer(CUT)
    await bench.work(), await bench.work()

    await bench.run(HOUR)

    assert len(receiver.reviews) == 2


async def test_a_review_is_found_on_a_later_page_of_the_history(bench, receiver):
    def page(review_id, cursor):
        return ok(items=[{"review_id": review_id, "created_at": later}], next_cursor=cursor)

    later = datetime.now(UTC).isoformat()
    receiver.answer(receiver.lose_answer)
    delivery = await bench.work()
    await bench.run()
    receiver.reviews[0] |= {"review_id": 40, "status": "rejected"}
    receiver.answer(page(90, "next"), page(40, None), path="/api/v1/reviews/history")

    await bench.run(HOUR)

    assert (await bench.last(delivery)).answer.remote_id == "40"


@pytest.mark.parametrize("reply", [Reply(502), Reply(429), Reply(403), Reply(200, b"<html>")])
async def test_nothing_is_sent_again_while_the_reviews_cannot_be_read(bench, receiver, reply):
    receiver.answer(receiver.lose_answer)
    receiver.always(reply, "/api/v1/reviews/history")
    delivery = await bench.work()
    await bench.run()
    receiver.reviews[0]["status"] = "rejected"

    await bench.run(HOUR)
    assert "reviews cannot be read" in (await bench.pause()).problem
    receiver.always(None, "/api/v1/reviews/history")
    await bench.run(HOUR)

    assert (await bench.status(delivery), len(receiver.submissions)) == ("confirmed", 1)


@pytest.mark.parametrize("field", ["link", "source_ref", "target_id"])
def test_a_route_that_omits_a_mark_draws_a_warning(world, field):
    def warnings(*targets, **route):
        world.configure(*targets, routes={"bot": world.receiver.route(**route)})
        return [str(each) for each in blind_spots(world.runtime.config, {}) if "card" in str(each)]

    fields = world.receiver.route()["fields"]
    own = {field: fields.pop(field)}

    [warning] = warnings(fields=fields)
    assert f'add "{field}": ' in warning
    assert warnings(target(delivery={"target": "bot", "fields": own}), fields=fields) == []
