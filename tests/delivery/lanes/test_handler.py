import asyncio
import logging
import threading

import pytest
from structlog.testing import capture_logs

from pixrelay_delivery.senders.transport import MAX_REPLY_BYTES
from pixrelay_shared.deliveries import actions
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import DONE, Superseded, route_consumer
from pixrelay_shared.events.delivery import AttemptFailed, AttemptStarted, DeliveryDiscarded
from tests.delivery.bench import ImpatientTransport
from tests.support.receiver import CUT, Received, Reply, error, failure, ok
from tests.support.waiting import LIMIT_S, eventually

HOUR = 3600


def handler_of(bench):
    return bench.consumers.queues[route_consumer("bot", "work").name].handler


class Crash(Exception):
    """The process dies here."""


def crash_before(bench, event_name):
    append = bench.log.append

    async def crashing(subject, event, **options):
        if type(event).__name__ == event_name:
            bench.log.append = append
            raise Crash
        return await append(subject, event, **options)

    bench.log.append = crashing


async def test_a_work_is_sent_once_however_often_its_message_returns(bench, receiver):
    delivery = await bench.work()
    await bench.run()

    assert await handler_of(bench)(bench.requests[0]) == DONE

    assert await bench.story(delivery) == ["AttemptStarted", "DeliveryConfirmed"]
    assert len(receiver.submissions) == 1
    assert (await bench.last(delivery)).answer.remote_id == "1"


async def test_each_kind_of_notification_goes_to_its_own_url(bench, receiver):
    await bench.notice()
    await bench.notice("summary", {"slot_id": "s"})
    await bench.notice("verdict", {"disposition": "failed"})

    await bench.run()

    assert receiver.notices == [{"text": "何もない", "idempotency_key": "key-notice-101"}]
    assert receiver.outcomes == [{"slot_id": "s"}]
    assert receiver.refetch_outcomes == [{"disposition": "failed"}]
    assert await bench.consumers.idle()


async def test_a_notification_whose_url_is_gone_is_discarded(start, receiver):
    bench = await start(receiver.route(notificationUrl=None))
    delivery = await bench.notice()

    await bench.run()

    assert "notificationUrl" in (await bench.last(delivery)).why


async def test_a_lost_answer_is_retried_with_the_same_key_after_the_backoff(start, receiver):
    bench = await start(receiver.route(fields={"tags": "with nothing to find its review by"}))
    receiver.answer(receiver.lose_answer)
    delivery = await bench.work()

    await bench.run(14)
    assert (await bench.last(delivery)).may_have_arrived
    await bench.run(16)

    assert await bench.status(delivery) == "confirmed"
    assert (len(receiver.submissions), len(receiver.reviews)) == (2, 1)


async def test_the_config_sets_the_backoff_and_twelve_failures_end_it(start, receiver):
    bench = await start(receiver.route(), outboxRetryBaseMs=1000, outboxRetryMaxMs=2000)
    receiver.always(failure(503, "retryable_failure", reason="Bad Gateway"))
    delivery = await bench.work()

    await bench.run(21)

    assert "Bad Gateway" in (await bench.last(delivery)).failure.detail
    assert len(receiver.submissions) == 12


async def test_a_receiver_that_never_answers_meets_the_timeout(bench, receiver):
    release = threading.Event()
    receiver.answer(lambda _: release.wait(LIMIT_S) and CUT)
    await bench.restart(transport=ImpatientTransport(bench.runtime, 0.05))
    delivery = await bench.work()

    await bench.run()
    release.set()

    failed = await bench.last(delivery)
    assert (failed.answer.code, failed.may_have_arrived) == ("timeout", True)


async def test_an_attempt_cut_short_by_a_crash_is_resent_at_once(start, receiver):
    bench = await start(receiver.route(fields={"tags": "with nothing to find its review by"}))
    delivery = await bench.work()
    crash_before(bench, "DeliveryConfirmed")
    with pytest.raises(Crash):
        await bench.run()

    await bench.restart()
    await bench.run()

    assert await bench.story(delivery) == ["AttemptStarted", "AttemptStarted", "DeliveryConfirmed"]
    assert len(receiver.reviews) == 1


async def test_nothing_is_sent_until_the_attempt_is_in_the_log(bench, receiver):
    await bench.work()
    crash_before(bench, "AttemptStarted")

    with pytest.raises(Crash):
        await bench.run()

    assert receiver.submissions == []


async def test_a_worker_that_overslept_leaves_the_message_to_its_successor(bench, receiver):
    first, second = threading.Event(), threading.Event()
    receiver.answer(
        lambda _: first.wait(LIMIT_S) and CUT,
        lambda request: second.wait(LIMIT_S) and receiver.like_telepost(request),
    )
    delivery = await bench.work()
    message, old_service = bench.requests[0], bench.service
    sleeper = asyncio.create_task(handler_of(bench)(message))
    await eventually(lambda: len(receiver.submissions) == 1)
    await bench.restart()
    successor = asyncio.create_task(handler_of(bench)(message))
    await eventually(lambda: len(receiver.submissions) == 2)

    with pytest.raises(PixrelayError, match="under way"):
        await actions.discard(bench.log, delivery, "no", bench.clock.now())
    first.set()
    assert await sleeper == Superseded()
    second.set()
    assert await successor == DONE

    assert bench.log.events(AttemptFailed) == []
    await old_service.close()


async def test_workers_send_the_works_of_a_slot_in_order(bench, receiver):
    for size in (4_000_000, 1, 1000, 1):
        await bench.work({"a.txt": b"x" * size})

    await asyncio.gather(*map(handler_of(bench), bench.requests))

    assert [sent.fields["work_id"] for sent in receiver.submissions] == ["101", "102", "103", "104"]


def preparing(receiver):
    receiver.reviews.append({"review_id": 1, "key": "key-101", "status": "preparing"})
    receiver.reviews[0] |= {"created_at": "", "request": Received("POST", "", {}, b"", [])}
    return receiver.reviews[0]


@pytest.mark.parametrize(("outcome", "sends"), [("pending", 1), ("rejected", 1), ("failed", 2)])
async def test_a_preparing_review_is_polled_and_resent_only_if_it_fails(
    bench, receiver, outcome, sends
):
    review = preparing(receiver)
    delivery = await bench.work()
    await bench.run(200)
    assert await bench.story(delivery) == ["AttemptStarted", "AttemptFailed"]

    review["status"] = outcome
    await bench.run(30)

    assert await bench.status(delivery) == "confirmed"
    assert (len(receiver.submissions), len(receiver.reviews)) == (sends, 1)


async def test_the_hourly_limit_does_not_hold_back_a_preparing_review(bench, receiver):
    review, receiver.limit = preparing(receiver), 1
    delivery, _ = await bench.work(), await bench.work()
    await bench.run(10)

    review["status"] = "pending"
    await bench.run(30)

    assert await bench.status(delivery) == "confirmed"
    assert (await bench.pause()).cause == "rate_limited"


@pytest.mark.parametrize(("status", "sends"), [("rejected", 1), ("publishing", 1), ("failed", 2)])
async def test_the_retry_of_a_failed_review_looks_at_it_first(bench, receiver, status, sends):
    review = preparing(receiver)
    receiver.answer(failure(400, "permanent_failure", status="failed", review_id=1))
    delivery = await bench.work()
    await bench.run()
    assert (await bench.last(delivery)).may_have_arrived

    review["status"] = status
    await actions.retry(bench.log, delivery)
    await bench.run()

    assert await bench.status(delivery) == "confirmed"
    assert (len(receiver.submissions), len(receiver.reviews)) == (sends, 1)


async def test_a_work_published_under_another_key_is_a_duplicate(bench, receiver):
    receiver.answer(ok(business_status="duplicate_existing", status="published", review_id=3))
    delivery = await bench.work()

    await bench.run()

    assert await bench.status(delivery) == "duplicate"


async def test_a_refetch_that_is_over_frees_the_work_even_across_a_crash(bench, receiver):
    receiver.answer(failure(400, "permanent_failure", reason="refetch attempt is failed"))
    delivery = await bench.work()
    crash_before(bench, "DeliveryDiscarded")
    with pytest.raises(Crash):
        await bench.run()
    assert not await actions.retry(bench.log, delivery)

    await bench.run()

    assert (await bench.story(delivery))[1:] == ["DeliveryDeadLettered", "DeliveryDiscarded"]
    assert not (await bench.last(delivery)).may_have_arrived


@pytest.mark.parametrize("contents", [{}, {"file-1": b"evil"}])
async def test_a_missing_or_damaged_file_is_a_dead_letter(bench, receiver, contents):
    delivery = await bench.work()
    bench.runtime.files.contents = contents

    await bench.run()

    dead = await bench.last(delivery)
    assert "page.txt" in dead.failure.detail
    assert (dead.may_have_arrived, receiver.submissions) == (False, [])


async def test_each_dead_letter_is_retried_once_with_the_fields_of_today(bench, receiver):
    receiver.answer(error(400, "invalid_link"), error(400, "invalid_link"))
    delivery = await bench.work()
    assert not await actions.retry(bench.log, delivery)
    await bench.run()
    bench.reload(receiver.route(fields={"tags": "mended"}))

    for _ in range(2):
        assert await actions.retry(bench.log, delivery)
        assert await actions.retry(bench.log, delivery)
        await bench.run()

    assert await bench.status(delivery) == "confirmed"
    assert len(receiver.submissions) == 3
    assert receiver.submissions[-1].fields == {"tags": "mended", "idempotency_key": "key-101"}


async def test_an_old_message_does_not_drive_a_retried_delivery(bench, receiver):
    receiver.answer(error(400, "invalid_link"), CUT)
    delivery = await bench.work()
    await bench.run()
    await actions.retry(bench.log, delivery)
    await bench.run()
    bench.clock.advance(HOUR)

    assert await handler_of(bench)(bench.requests[0]) == DONE

    assert len(bench.log.events(AttemptStarted)) == 2


async def test_a_discarded_delivery_is_never_sent(bench, receiver):
    delivery = await bench.work()

    assert await actions.discard(bench.log, delivery, "unwanted", bench.clock.now())
    assert not await actions.discard(bench.log, delivery, "again", bench.clock.now())
    await bench.run()

    assert [event.why for event in bench.log.events(DeliveryDiscarded)] == ["unwanted"]
    assert receiver.requests == []


async def test_no_secret_reaches_an_event_or_a_log_line(start, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.token = "hush-token"
    url = f"{receiver.route()['url']}?key=${{KEY}}"
    route = receiver.route(url=url, headers={"Authorization": "Bearer ${TOKEN}", "X-A": "hush-a"})
    bench = await start(route, env={"TOKEN": "hush-token", "KEY": "hush-key"})
    echo = "hush-token hush-key hush-a \0" + "hush-token" * 500
    receiver.answer(error(429, echo, echo), error(500, echo, echo), error(400, echo, echo))
    delivery = await bench.work()

    with capture_logs() as lines:
        await bench.run(HOUR)

    dead = await bench.last(delivery)
    assert dead.answer.message.startswith("*** *** *** ")
    assert len(dead.answer.message) == 300
    assert "hush" not in f"{[record.raw for record in bench.log.records]} {lines} {caplog.text}"


async def test_a_reply_beyond_the_limit_is_not_read(bench, receiver):
    receiver.answer(Reply(201, {"data": {"review_id": 1}, "padding": "x" * MAX_REPLY_BYTES}))
    delivery = await bench.work()

    await bench.run()

    assert (await bench.last(delivery)).answer.code == "unconfirmed"
