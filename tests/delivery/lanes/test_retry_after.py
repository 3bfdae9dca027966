"""A receiver sets its own pace, whichever sender talks to it."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
from structlog.testing import capture_logs

from pixrelay_delivery.senders.retry_after import LONGEST_S, retry_after_s
from pixrelay_shared.events.delivery import RouteEvent, RoutePaused
from tests.support.receiver import CUT, NOTIFICATIONS, SUBMISSIONS, WEBHOOK, Reply

DATE = "Sun, 06 Nov 1994 08:49:37 GMT"


def wait(status, text, body=None):
    return Reply(status, body, {"Retry-After": str(text), "Date": DATE})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("12", 12),
        (" 012 ", 12),
        ("1.5", 2),
        ("Sun, 06 Nov 1994 08:51:37 GMT", 120),
        ("Sunday, 06-Nov-94 08:51:37 GMT", 120),
        ("Sun Nov  6 08:51:37 1994", 120),
        ("Sun, 06 Nov 1994 17:51:37 +0900", 120),
        ("9" * 5000, LONGEST_S),
        ("Fri, 31 Dec 9999 23:59:59 GMT", LONGEST_S),
        ("Sun, 06 Nov 1994 08:00:00 GMT", None),
        ("Sun, 31 Feb 1994 08:51:37 GMT", None),
        (f"Sun, 06 Nov {'9' * 30} 08:51:37 GMT", None),
        *((text, None) for text in ("0", "-5", "", "soon", "inf", "nan", "1e3")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_the_header_is_read_in_every_form(text, seconds):
    assert retry_after_s(429, httpx.Headers({"Retry-After": text, "Date": DATE})) == seconds


def test_a_date_counts_from_our_clock_if_the_receiver_tells_none():
    until = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)

    assert 3000 < retry_after_s(503, httpx.Headers({"Retry-After": until})) <= 3600


@pytest.fixture(params=["TelePost", "a gallery", "a webhook", "a notice", "a callback"])
async def sender(request, start, receiver):
    """A service, a function that gives it one more request, and the path that this goes to."""
    gallery = receiver.route(url=receiver.base_url + WEBHOOK, readinessUrl=None)
    route = {"a gallery": gallery, "a webhook": receiver.webhook()}.get(request.param)
    bench = await start(route or receiver.route(), outboxRetryBaseMs=1000)
    if request.param == "a notice":
        return bench, bench.notice, NOTIFICATIONS
    if request.param == "a callback":
        return bench, lambda: bench.notice("job_event", url=receiver.base_url + WEBHOOK), WEBHOOK
    return bench, bench.work, WEBHOOK if route else SUBMISSIONS


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (wait(429, 12), 12),
        (wait(503, 90), 90),
        (wait(429, "Sun, 06 Nov 1994 08:51:37 GMT"), 120),
        (wait(503, 45, {"status": "failed"}), 45),
    ],
)
async def test_the_receiver_hears_nothing_for_as_long_as_it_asks(sender, receiver, reply, seconds):
    bench, request, path = sender
    receiver.answer(reply, path=path)
    first = await request()
    await bench.run()
    heard, second = len(receiver.requests), await request()

    await bench.run(5)
    await bench.restart()
    await bench.run(seconds - 5.5)
    assert len(receiver.requests) == heard

    await bench.run(3)
    assert [await bench.status(each) for each in (first, second)] == ["confirmed"] * 2


async def test_a_408_is_retried(sender, receiver):
    bench, request, path = sender
    receiver.answer(Reply(408), Reply(408, {"status": "failed"}), path=path)
    delivery = await request()

    await bench.run(10)

    state = await bench.state(delivery)
    assert (state.status, state.attempt) == ("confirmed", 3)


async def test_repeated_wishes_are_one_pause_and_a_429_spends_no_attempt(start, receiver):
    bench = await start(receiver.webhook())
    times = []

    def refuse(request):
        times.extend([bench.clock.now()] * (request.method == "POST"))
        return wait(429, 12)

    receiver.always(refuse, path=WEBHOOK)
    delivery = await bench.work()

    with capture_logs() as lines:
        await bench.run(200)

    assert [round((each - times[0]).total_seconds()) for each in times] == [*range(0, 200, 12)]
    assert {pause.at for pause in bench.log.events(RoutePaused)} == {times[0]}
    assert [line["log_level"] for line in lines] == ["error"]
    assert (await bench.state(delivery)).spent == 0


async def test_a_probe_honours_it_and_stores_nothing(bench, receiver):
    receiver.always(wait(503, 100), path="/ready")
    await bench.work()

    await bench.run(350)

    assert len(receiver.to("/ready")) == 4
    assert len(bench.log.events(RouteEvent)) == 1


@pytest.mark.parametrize("status", [429, 503])
async def test_the_search_for_a_lost_answer_honours_it(bench, receiver, status):
    receiver.answer(receiver.lose_answer)
    receiver.answer(wait(status, 300), path="/api/v1/reviews")
    delivery = await bench.work()
    await bench.run(31)
    heard = len(receiver.requests)

    await bench.run(280)
    assert len(receiver.requests) == heard

    await bench.run(30)
    assert (await bench.status(delivery), len(receiver.submissions)) == ("confirmed", 1)


async def test_a_503_is_still_not_repeated_to_a_receiver_that_would_post_twice(start, receiver):
    bench = await start(receiver.webhook(deduplicates=False))
    receiver.answer(wait(503, 60), path=WEBHOOK)
    delivery = await bench.work()

    await bench.run(600)

    assert (await bench.last(delivery)).uncertain
    assert len(receiver.hooks) == 1


async def test_following_a_review_honours_it(world):
    await world.start(routes={"bot": world.receiver.route(followReviews={"enabled": True})})
    world.add()
    review = "/api/v1/reviews/1"
    world.receiver.answer(wait(429, 600), CUT, path=review)
    await world.fire()

    await world.consumers.settle(within=600, reviews=True)
    assert len(world.receiver.to(review)) == 1

    await world.consumers.settle(within=10, reviews=True)
    assert len(world.receiver.to(review)) == 2
