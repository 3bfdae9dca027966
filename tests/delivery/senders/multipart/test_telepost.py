"""Against the real TelePost. Only Telegram is a fake."""

import io
from datetime import UTC, datetime
from hashlib import sha256

import pytest
from PIL import Image

from pixrelay_delivery.senders.replies import NoReply
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.deliveries import actions
from pixrelay_shared.events.delivery import AttemptFailed
from tests.delivery.bench import SLOT, ImpatientTransport
from tests.support.telepost import TelePost
from tests.support.waiting import eventually


def png():
    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "PNG")
    return file.getvalue()


@pytest.fixture
async def bench(start, telepost):
    return await start(telepost.route())


async def until_confirmed(bench, delivery):
    async def is_confirmed():
        await bench.run(5)
        return await bench.status(delivery) == "confirmed"

    await eventually(is_confirmed)


async def test_bytes_and_names_arrive_and_a_resend_is_a_replay(bench, telepost):
    text = "吾輩は猫である".encode() * 50_000
    files = {"風景.png": png(), '《風景》 "空";海;🎨.txt': text, "blocked.zip": b"PK"}
    first = await bench.work(files, key="same")
    second = await bench.work(files, key="same")

    await bench.run()

    assert (await bench.last(first)).answer.code == "accepted"
    assert (await bench.last(second)).answer.code == "idempotent_replay"
    assert len(telepost.cards()) == 1
    shown = {
        m["file"]["sha256"]: m["file"]["name"] for m in telepost.messages("review") if m["file"]
    }
    assert shown[sha256(text).hexdigest()] == "《風景》 空海🎨.txt"
    assert sha256(png()).hexdigest() in shown


async def test_the_json_bodies_get_the_answers_that_we_expect(bench, telepost):
    outcome = {"schedule_id": "daily", "slot_id": SLOT, "status": "failed", "targets": []}
    verdict = {"request_id": "0b0e5c1e-0000-4000-8000-000000000000", "disposition": "failed"}
    sent = [await bench.notice(), await bench.notice("summary", outcome)]
    unknown = await bench.notice("verdict", verdict)

    await bench.run()

    assert [await bench.status(delivery) for delivery in sent] == ["confirmed", "confirmed"]
    assert (await bench.last(unknown)).answer.code == "unknown_attempt"
    assert any("何もない" in message["text"] for message in telepost.messages("review"))


async def test_a_bad_token_pauses_even_a_large_upload_and_a_good_one_drains(start, telepost):
    route = telepost.route(headers={"Authorization": "Bearer ${BOT_TOKEN}"})
    bench = await start(route, env={"BOT_TOKEN": "tp_wrong"})
    delivery = await bench.work({"long.txt": b"x" * 20_000_000})
    await bench.run(60)
    assert (await bench.pause()).cause == "unauthorized"
    assert (await bench.state(delivery)).attempt == 1

    bench.runtime.env = {"BOT_TOKEN": telepost.token}
    await bench.restart()
    await bench.run(5)

    assert await bench.status(delivery) == "confirmed"
    assert await bench.pause() is None


async def test_the_hourly_limit_holds_works_back_until_it_is_reset(start, tmp_path):
    with TelePost(tmp_path, env={"SUBMIT_LIMIT_PER_HOUR": "2"}) as telepost:
        bench = await start(telepost.route())
        *_, third = [await bench.work() for _ in range(3)]
        await bench.run(120)
        notice = await bench.notice()
        await bench.run()
        assert (await bench.pause()).cause == "rate_limited"
        assert (await bench.state(third)).attempt == 1
        assert await bench.status(notice) == "confirmed"

        telepost.stop()
        telepost.start()
        await bench.run(31)

        assert len(telepost.cards()) == 3


async def test_telegrams_faults_are_retried_or_dead_lettered_and_give_one_card(bench, telepost):
    telepost.faults([{"method": "sendDocument", "status": 502, "count": 100}])
    delivery = await bench.work()
    await bench.run()
    assert (await bench.last(delivery)).answer.code == "retryable_failure"

    telepost.faults([{"method": "sendDocument", "status": 403, "count": 100}])
    await bench.run(30)
    assert (await bench.last(delivery)).failure.reason == "telegram_failed"

    telepost.faults([])
    await actions.retry(bench.log, delivery)
    await bench.run()

    assert await bench.status(delivery) == "confirmed"
    assert len(telepost.cards()) == 1


async def test_a_slow_upload_is_awaited_through_its_review(bench, telepost):
    telepost.faults([{"method": "sendDocument", "delay": 5}])
    await bench.restart(transport=ImpatientTransport(bench.runtime, 1.5))
    delivery = await bench.work()

    await until_confirmed(bench, delivery)

    assert [event.answer.code for event in bench.log.events(AttemptFailed)] == ["timeout"]
    assert len(telepost.cards()) == 1


@pytest.mark.parametrize("action", ["reject", "approve", None])
async def test_a_card_whose_answer_was_lost_is_found_whatever_became_of_it(bench, telepost, action):
    class LosesOneAnswer(Transport):
        has_lost = False

        async def exchange(self, method, url, **options):
            reply = await super().exchange(method, url, **options)
            if method != "POST" or self.has_lost:
                return reply
            self.has_lost = True
            return NoReply("connection_lost", "reset", connected=True)

    await bench.work()
    await bench.run()
    bench.clock.advance((datetime.now(UTC) - bench.clock.now()).total_seconds())
    await bench.restart(transport=LosesOneAnswer(bench.runtime))
    delivery = await bench.work()
    await bench.run()
    if action:
        telepost.press(action, review_id=2)
        await eventually(lambda: len(telepost.cards()) == 1)

    await until_confirmed(bench, delivery)

    assert await bench.story(delivery) == ["AttemptStarted", "AttemptFailed", "DeliveryConfirmed"]
    assert (await bench.last(delivery)).answer.remote_id == "2"
    assert len(telepost.cards()) == (1 if action else 2)
