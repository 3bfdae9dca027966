import asyncio
import hmac
import threading
import tracemalloc
from base64 import b64decode
from functools import partial
from pathlib import Path
from random import Random
from urllib.parse import unquote

import pytest

from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_delivery.senders.webhook.body import Encoder, spooled
from pixrelay_shared.deliveries import actions
from pixrelay_shared.events.values import MediaAsset, StoredFile
from tests.delivery.bench import SLOT
from tests.support.clock import FakeClock
from tests.support.receiver import CUT, WEBHOOK, Reply
from tests.support.waiting import LIMIT_S

LINK = "https://www.pixiv.net/artworks/101"
DAY = 86400


def says(status, word=None, **more):
    return Reply(status, ({"status": word} if word else {}) | more)


@pytest.fixture
async def bench(start, receiver):
    return await start(receiver.webhook())


@pytest.fixture
def outbox(tmp_path):
    return tmp_path / "downloads" / "outbox"


def files_of(hook):
    return [Path(item["path"]) for item in hook.json["message"]["media"]]


async def test_a_work_is_one_message_whose_paths_hold_its_files(bench, receiver, outbox):
    receiver.answer(says(200, "sent", message_id=7), path=WEBHOOK)
    delivery = await bench.work(
        {"../空.png": b"page"},
        media_assets=(MediaAsset(asset_id="page-1", source_url="https://example.invalid/1.png"),),
        variables={"spoiler": "true", "triggerSource": "cron"},
    )

    await bench.run()

    [hook] = receiver.hooks
    [path] = files_of(hook)
    item = {"kind": "image", "mime": "image/png", "size": 4, "path": str(path)}
    item |= {"sourceUrl": "https://example.invalid/1.png", "assetId": "page-1"}
    assert hook.json == {
        "schemaVersion": 1,
        "idempotencyKey": "key-101",
        "deliveryTarget": "bot",
        "work": {
            "id": "101",
            "type": "illustration",
            "title": "風景",
            "sourceUrl": LINK,
            "spoiler": True,
            "tags": ["空", "海"],
        },
        "message": {
            "text": f"風景\n{LINK}",
            "mediaTransport": "reference",
            "parts": [{"kind": "text"}, {"kind": "image", "media": item}],
            "media": [item],
            "dropped": [],
        },
        "delivery": {
            "idempotencyKey": "key-101",
            "slotId": SLOT,
            "targetId": "art",
            "executionId": SLOT,
            "triggerSource": "cron",
        },
    }
    assert (path.parent.parent, path.read_bytes()) == (outbox, b"page")
    assert path.stat().st_mode & 0o777 == path.parent.stat().st_mode & 0o666
    assert not {"authorization", "x-webhook-signature"} & hook.headers.keys()
    assert (await bench.last(delivery)).answer.remote_id == "7"


@pytest.mark.parametrize("transport", ["reference", "base64"])
async def test_the_signature_covers_the_time_and_the_bytes_sent(start, receiver, transport):
    route = receiver.webhook(
        mediaTransport=transport,
        token="${TOKEN}",
        signingSecret="${SECRET}",
        headers={"authorization": "overridden", "X-Room": "5"},
    )
    bench = await start(route, env={"TOKEN": "a-token", "SECRET": "秘密"})
    await bench.work({"a.png": bytes(700_000)}, key="pixivflow:猫\r\n:1")

    await bench.run()

    [hook] = receiver.hooks
    stamp = str(int(bench.clock.now().timestamp()))
    digest = hmac.new("秘密".encode(), f"{stamp}.".encode() + hook.body, "sha256").hexdigest()
    assert hook.headers["x-webhook-timestamp"] == stamp
    assert hook.headers["x-webhook-signature"] == f"sha256={digest}"
    assert (hook.headers["authorization"], hook.headers["x-room"]) == ("Bearer a-token", "5")
    assert hook.headers["x-pixivflow-delivery"] == "bot"
    assert unquote(hook.headers["x-idempotency-key"]) == hook.json["idempotencyKey"]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (says(200), "confirmed"),
        (Reply(200, b"thanks"), "confirmed"),
        (says(201, "Published"), "confirmed"),
        (says(200, "rejected"), "dead"),
        (says(503, "failed"), "dead"),
        (says(200, "already_exists"), "duplicate"),
        (says(409), "duplicate"),
        (says(202, "queued"), "waiting"),
        (says(400, "processing"), "waiting"),
        (says(503, error="invalid upstream"), "waiting"),
        (says(200, "maybe"), "waiting"),
        (CUT, "waiting"),
        (says(400, "ok"), "dead"),
        (says(403), "dead"),
        (says(302), "dead"),
    ],
)
async def test_the_word_and_the_status_decide(bench, receiver, reply, status):
    receiver.answer(reply, path=WEBHOOK)
    delivery = await bench.work()

    await bench.run()

    state = await bench.state(delivery)
    assert (state.status, state.spent, await bench.pause()) == (status, 1, None)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(says(401, "invalid"), "unauthorized"), (says(429), "rate_limited"), (None, "not_ready")],
)
async def test_a_fault_of_the_route_pauses_it_and_spends_no_attempt(bench, receiver, reply, cause):
    receiver.always(reply, path=WEBHOOK) if reply else receiver.stop()
    delivery = await bench.work()
    await bench.run(60)
    assert ((await bench.pause()).cause, (await bench.state(delivery)).spent) == (cause, 0)

    receiver.start().always(None, path=WEBHOOK)
    await bench.run(70)

    assert (await bench.status(delivery), await bench.pause()) == ("confirmed", None)


async def test_timeout_ms_bounds_the_wait_for_an_answer(start, receiver):
    bench, release = await start(receiver.webhook(timeoutMs=100)), threading.Event()
    receiver.answer(lambda _: release.wait(LIMIT_S) and CUT, path=WEBHOOK)
    delivery = await bench.work()

    await bench.run()
    release.set()

    assert (await bench.last(delivery)).answer.message == "no answer in 0.1 s"


async def test_secrets_that_the_receiver_echoes_are_not_stored(start, receiver):
    bench = await start(receiver.webhook(token="the-token", signingSecret="the-secret"))
    receiver.answer(says(400, error="the-token and the-secret are wrong"), path=WEBHOOK)
    delivery = await bench.work()

    await bench.run()

    assert (await bench.last(delivery)).answer.message == "*** and *** are wrong"


async def test_base64_counts_both_copies_against_the_limit(start, receiver):
    bench = await start(receiver.webhook(mediaTransport="base64", maxInlineBytes=23))
    files = {"a.png": b"1234", "b.txt": b"5"}
    delivery = await bench.work(files)
    await bench.run()
    assert "take 24 bytes" in (await bench.last(delivery)).failure.detail
    assert receiver.requests == []

    bench.reload(receiver.webhook(mediaTransport="base64", maxInlineBytes=24))
    await actions.retry(bench.log, delivery)
    await bench.run()

    message = receiver.hooks[0].json["message"]
    assert [b64decode(item["dataBase64"]) for item in message["media"]] == list(files.values())
    assert [part["media"] for part in message["parts"][1:]] == message["media"]


class RepeatingStore:
    """Its chunk does not divide into groups of three bytes."""

    chunk = Random(0).randbytes(2**17)

    async def read(self, file):
        for _ in range(file.size // len(self.chunk)):
            yield self.chunk


def encoded(chunks):
    file = StoredFile(name="a.png", key="a", size=chunks * len(RepeatingStore.chunk), sha256="")
    encoder = Encoder(RepeatingStore())
    return encoder.chunks(encoder.mark(Attachment(0, file, None)))


async def test_base64_is_continuous_across_chunks():
    text = b"".join([chunk async for chunk in encoded(chunks=4)])

    assert b64decode(text.strip(b'"'), validate=True) == RepeatingStore.chunk * 4


async def test_a_32_mib_file_is_signed_and_sent_in_under_4_mib_of_memory():
    tracemalloc.start()
    try:
        signed = spooled(
            encoded(chunks=256), partial(asyncio.sleep, 0), secret="secret", now=FakeClock().now()
        )
        async with signed as (headers, body):
            sent = sum([len(chunk) async for chunk in body])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert sent == int(headers["Content-Length"]) > 2**25 * 4 / 3
    assert peak < 4 * 2**20


@pytest.mark.parametrize("transport", ["reference", "base64"])
async def test_a_damaged_file_is_a_dead_letter_and_nothing_of_it_is_sent_or_left(
    start, receiver, outbox, transport
):
    bench = await start(receiver.webhook(mediaTransport=transport))
    delivery = await bench.work()
    bench.runtime.files.contents["file-1"] = b"other"

    await bench.run()

    assert (await bench.status(delivery), receiver.requests) == ("dead", [])
    assert {path.name for path in outbox.glob("*/*")} <= {".delivery.json"}


async def test_referenced_files_stay_until_a_day_after_the_confirmation(bench, receiver, outbox):
    receiver.answer(says(503), says(400), path=WEBHOOK)
    delivery = await bench.work()

    async def is_kept_after(seconds):
        bench.clock.advance(seconds)
        await bench.service.sync_routes()
        return files_of(receiver.hooks[0])[0].exists()

    for status in ("waiting", "dead"):
        await bench.run()
        assert await bench.status(delivery) == status
        assert await is_kept_after(2 * DAY)
    await actions.retry(bench.log, delivery)
    await bench.run()
    await bench.restart()

    assert await is_kept_after(DAY - 1)
    assert not await is_kept_after(1)
    assert list(outbox.iterdir()) == []


async def test_a_discard_clears_its_own_files_and_no_others(bench, receiver, outbox):
    receiver.always(says(400), path=WEBHOOK)
    discarded, _ = await bench.work(), await bench.work()
    await bench.run()
    (outbox / "mine").mkdir()

    await actions.discard(bench.log, discarded, "not wanted", bench.clock.now())
    await bench.service.sync_routes()

    assert [files_of(hook)[0].exists() for hook in receiver.hooks] == [False, True]
    assert (outbox / "mine").is_dir()


async def test_a_resend_restores_a_file_that_the_receiver_took_away(bench, receiver):
    receiver.answer(lambda hook: files_of(hook)[0].unlink() or says(503), path=WEBHOOK)
    await bench.work()

    await bench.run(30)

    first, second = receiver.hooks
    assert (first.body, files_of(second)[0].read_bytes()) == (second.body, b"page")


async def test_an_outbox_that_cannot_be_written_pauses_the_route(bench, receiver, outbox):
    outbox.parent.write_text("in the way")
    delivery = await bench.work()
    await bench.run(10)
    await bench.service.sync_routes()
    assert str(outbox) in (await bench.pause()).problem

    outbox.parent.unlink()
    await bench.run(30)

    assert (await bench.status(delivery), len(receiver.hooks)) == ("confirmed", 1)
