"""Receivers that are not TelePost, and those that would not recognise a resend."""

from base64 import b64encode

import pytest
from structlog.testing import capture_logs

from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.delivery import AttemptFailed, AttemptStarted, DeliveryDeadLettered
from tests.delivery.lanes.test_handler import Crash, crash_before
from tests.support.receiver import CUT, WEBHOOK, Reply

DAY = 86400
GALLERY, NOTIFY = "/publish/gallery", "/notify/key"


def gallery(receiver, **keys):
    urls = {"url": receiver.base_url + GALLERY, "notificationUrl": receiver.base_url + NOTIFY}
    return {"type": "httpMultipart", **urls} | keys


def posts(receiver, path):
    return [request for request in receiver.to(path) if request.method == "POST"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, {"ok": True, "url": "https://example.invalid/1"}),
        Reply(200, {"errcode": 0, "errmsg": "ok"}),
        Reply(200, b"Notification(s) sent."),
        Reply(201, {}),
        Reply(204, b""),
    ],
)
async def test_any_2xx_confirms_one_post(start, receiver, reply):
    receiver.always(reply, GALLERY), receiver.always(reply, NOTIFY)
    bench = await start(gallery(receiver))
    sent = [await bench.work(), await bench.notice()]

    await bench.run(DAY)

    assert [await bench.status(each) for each in sent] == ["confirmed", "confirmed"]
    assert (len(posts(receiver, GALLERY)), len(posts(receiver, NOTIFY))) == (1, 1)


@pytest.mark.parametrize(
    "body", [{"ok": False, "description": "no chat"}, {"errcode": 93000, "errmsg": "no chat"}]
)
@pytest.mark.parametrize("path", [GALLERY, NOTIFY, WEBHOOK])
@pytest.mark.parametrize("keys", [{}, {"ack": {}}])
async def test_a_2xx_that_says_it_failed_is_a_dead_letter_at_once(
    start, receiver, path, body, keys
):
    receiver.always(Reply(200, body), path)
    bench = await start(receiver.webhook() if path == WEBHOOK else gallery(receiver, **keys))
    delivery = await (bench.notice() if path == NOTIFY else bench.work())

    await bench.run(DAY)

    dead = await bench.last(delivery)
    assert (len(posts(receiver, path)), dead.may_have_arrived) == (1, False)
    assert "no chat" in dead.failure.detail


async def test_a_route_that_sets_ack_needs_its_envelope_but_not_from_another_host(start, receiver):
    receiver.always(Reply(200, {}), GALLERY), receiver.always(Reply(200, {}), NOTIFY)
    elsewhere = f"http://localhost:{receiver.port}{NOTIFY}"
    bench = await start(gallery(receiver, ack={}, notificationUrl=elsewhere))
    work, notice = await bench.work(), await bench.notice()

    await bench.run()

    assert (await bench.last(work)).answer.code == "unconfirmed"
    assert await bench.status(notice) == "confirmed"


@pytest.fixture(params=[GALLERY, WEBHOOK])
async def forgetful(request, start, receiver):
    """A route that does not deduplicate, and its path."""
    make = receiver.webhook if request.param == WEBHOOK else lambda **k: gallery(receiver, **k)
    receiver.always(Reply(200, {}), request.param)
    return await start(make(deduplicates=False)), request.param


@pytest.mark.parametrize("reply", [CUT, Reply(502), Reply(303)])
async def test_what_may_have_arrived_waits_for_a_person(forgetful, receiver, reply):
    bench, path = forgetful
    receiver.answer(reply, reply, path=path)
    seen, missing = await bench.work(), await bench.work()
    await bench.run(DAY)
    assert [dead.uncertain for dead in bench.log.events(DeliveryDeadLettered)] == [True, True]
    assert len(posts(receiver, path)) == 2

    assert await actions.confirm(bench.log, seen)
    assert await actions.retry(bench.log, missing)
    await bench.run(DAY)

    assert [await bench.status(each) for each in (seen, missing)] == ["confirmed", "confirmed"]
    assert len(posts(receiver, path)) == 3


@pytest.mark.parametrize("downtime", [0, 4 * DAY])
async def test_an_attempt_cut_short_by_a_crash_is_not_repeated(forgetful, receiver, downtime):
    bench, path = forgetful
    delivery = await bench.work()
    crash_before(bench, "DeliveryConfirmed")
    with pytest.raises(Crash):
        await bench.run()

    bench.clock.advance(downtime)
    await bench.restart()
    await bench.run(DAY)

    assert (await bench.last(delivery)).uncertain
    assert len(posts(receiver, path)) == 1


async def test_what_cannot_have_arrived_is_sent_by_itself(forgetful, receiver):
    bench, path = forgetful
    receiver.stop()
    delivery = await bench.work()
    await bench.run(60)
    receiver.start().answer(Reply(429), path=path)

    await bench.run(DAY)

    assert await bench.status(delivery) == "confirmed"


async def test_only_a_dead_letter_that_may_have_arrived_can_be_confirmed(start, receiver):
    receiver.always(Reply(400), GALLERY)
    bench = await start(gallery(receiver))
    delivery = await bench.work()
    assert not await actions.confirm(bench.log, delivery)

    await bench.run()

    assert not await actions.confirm(bench.log, delivery)


async def test_an_outage_during_an_upload_is_logged_once_and_spends_no_attempt(forgetful, receiver):
    bench, path = forgetful
    files, log, outages = bench.runtime.files, bench.log, iter(range(20))
    read, append = files.read, log.append

    async def append_fails_twice(*_args, **_options):
        if next(failures, None) is None:
            log.append = append
        raise LogUnavailable("away")

    async def read_during_an_outage(file):
        nonlocal failures
        if next(outages, None) is not None:
            failures, log.append = iter([1]), append_fails_twice
            raise LogUnavailable("the files are away", remedy="Bring them back.")
        async for chunk in read(file):
            yield chunk

    failures, files.read = None, read_during_an_outage
    delivery = await bench.work()

    with capture_logs() as lines:
        await bench.run(DAY)

    assert await bench.status(delivery) == "confirmed"
    assert [each.spent for each in log.events(AttemptFailed)] == [False] * 20
    [told] = [each for each in lines if "the files are away" in each["event"]]
    assert (told["item"], told["remedy"]) == (delivery.item, "Bring them back.")
    assert (len(log.events(AttemptStarted)), len(posts(receiver, path))) == (21, 1)


@pytest.mark.parametrize("path", [GALLERY, WEBHOOK])
async def test_an_echoed_secret_is_stored_in_no_encoding(start, receiver, path):
    def echo(request):
        sent = f"{request.headers['authorization']} {request.headers['x-key']}"
        wrapped = [b64encode(f"{'x' * n}{sent}".encode()).decode() for n in range(3)]
        heard.extend([sent, sent.upper(), sent.lower(), *wrapped, b"Hush-Key-4711".hex()])
        return Reply(400, {"status": sent, "error": {"message": heard[len(posts(receiver, path))]}})

    heard, url = [], f"http://me:Hush-Pass@127.0.0.1:{receiver.port}{path}"
    route = receiver.webhook() if path == WEBHOOK else gallery(receiver)
    bench = await start(route | {"url": url, "headers": {"X-Key": "Hush-Key-4711"}})
    receiver.always(echo, path)
    for _ in range(7):
        await bench.work()

    await bench.run()

    stored = b"".join(record.raw for record in bench.log.records).decode().lower()
    assert all("***" in dead.answer.message for dead in bench.log.events(DeliveryDeadLettered))
    for secret in ("hush", b64encode(b"me:Hush-Pass").decode().lower(), b"Hush".hex()):
        assert secret not in stored


def test_a_key_in_a_urls_path_is_masked_on_its_own():
    redact = Redactor({}, urls=["http://host/notify/hush-4711", "http://bot/api/v1/submissions"])

    assert redact("no submissions for hush-4711") == "no submissions for ***"
