"""A confirmed delivery records what was sent and to which origin, and never a secret."""

from hashlib import sha256

import httpx
import pytest

from pixrelay_delivery.senders.sent import origin
from pixrelay_shared.deliveries import actions
from pixrelay_shared.events.delivery import Sent
from tests.support.receiver import CUT, WEBHOOK, Receiver, Reply, error


async def confirmed(bench, request, seconds=0):
    delivery = await request
    await bench.run(seconds)
    return (await bench.last(delivery)).sent


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:pw@Example.com:443/hook/key?token=1#top", "https://example.com"),
        ("http://[::1]:8080/a", "http://[::1]:8080"),
        ("https://例え.jp/a", "https://xn--r8jz45g.jp"),
    ],
)
def test_an_origin_is_the_scheme_host_and_port(url, expected):
    assert origin(httpx.URL(url)) == expected


async def test_a_form_is_recorded_as_the_receiver_got_it(bench, receiver):
    work = bench.work({"a.png": b"a"}, previews={"a.jpg": b"b"}, fields={"note": "{{title}}\n2"})

    sent = await confirmed(bench, work)

    [got] = receiver.submissions
    assert sent == Sent(origin=receiver.base_url, fields=got.fields, files=("a.png", "a.jpg"))
    assert sent.fields["note"] == "風景\n2"


async def test_repeated_parts_are_a_list_and_a_file_that_was_left_out_is_absent(start, receiver):
    route = receiver.route(arrayFormat="repeat", capabilities={"maxAttachmentsPerMessage": 1})
    bench = await start(route)

    sent = await confirmed(bench, bench.work({"a.png": b"a", "b.png": b"b"}))

    assert (sent.fields["tags"], sent.files) == (["Pixiv", "空,海"], ("a.png",))


async def test_a_webhooks_json_is_recorded_with_names_for_its_files(start, receiver):
    bench = await start(receiver.webhook(mediaTransport="base64"))

    sent = await confirmed(bench, bench.work({"a.png": b"a"}))

    got = receiver.hooks[0].json
    got["message"]["media"][0]["dataBase64"] = "a.png"
    got["message"]["parts"][1]["media"]["dataBase64"] = "a.png"
    assert sent == Sent(origin=receiver.base_url, fields=got, files=("a.png",))


async def test_a_notice_and_a_callback_record_their_own_origins(start, receiver):
    with Receiver() as other:
        url = other.base_url + WEBHOOK
        bench = await start(receiver.route(notificationUrl=url))

        assert await confirmed(bench, bench.notice()) == Sent(origin=other.base_url)
        assert await confirmed(bench, bench.notice("job_event", url=url)) == Sent(
            origin=other.base_url
        )


async def test_no_secret_of_the_url_the_headers_or_the_fields_enters_the_log(start, receiver):
    env = {"PATH_KEY": "secret-in-path", "TOKEN": "secret-in-header"}
    fields = {
        "api_key": "secret-as-key",
        "accessToken": "secret-as-token",
        "password": "secret-as-password",
        "echo": "use secret-in-header or secret-in-query",
        "author": "{{title}}",
    }
    url = receiver.base_url + "/in/${PATH_KEY}?sig=secret-in-query"
    route = {"type": "httpMultipart", "url": url, "headers": {"X-Token": "${TOKEN}"}}
    bench = await start(route | {"fields": fields}, env=env)
    receiver.always(Reply(200), path="/in/secret-in-path")

    sent = await confirmed(bench, bench.work())

    assert receiver.requests[0].fields["api_key"] == "secret-as-key"
    assert sent.fields == dict.fromkeys(("api_key", "accessToken", "password"), "***") | {
        "echo": "use *** or ***",
        "author": "風景",
        "idempotency_key": "key-101",
    }
    assert [each.name for each in bench.log.records if b"secret-" in each.raw] == []


async def test_a_long_value_is_cut_and_ends_in_its_digest(bench):
    text = "長" * 100_000

    sent = await confirmed(bench, bench.work(fields={"note": text}))

    assert sent.fields["note"] == f"{text[:4096]}… sha256:{sha256(text.encode()).hexdigest()}"


async def test_a_review_that_is_found_later_records_the_attempt_that_made_it(bench, receiver):
    receiver.answer(receiver.lose_answer)
    delivery = await bench.work()
    await bench.run()
    bench.reload(receiver.route(fields=receiver.route()["fields"] | {"title": "changed"}))

    await bench.run(60)

    assert (await bench.last(delivery)).sent.fields == receiver.submissions[0].fields


async def test_an_operators_word_records_the_attempt_that_may_have_arrived(bench, receiver):
    receiver.answer(CUT, error(429, "rate_limited"))
    delivery = await bench.work()
    await bench.run()
    bench.reload(receiver.route(fields=receiver.route()["fields"] | {"title": "changed"}))
    receiver.limit = receiver.used = 1
    await bench.run(60)
    bench.clock.advance(72 * 3600)
    await bench.run()

    assert await actions.confirm(bench.log, delivery)

    assert [each.fields["title"] for each in receiver.submissions] == ["風景", "changed"]
    assert (await bench.last(delivery)).sent.fields["title"] == "風景"


async def test_a_url_that_changes_as_an_attempt_starts_is_not_recorded_wrongly(start, receiver):
    env = {"URL": "http://127.0.0.1:9/old"}
    bench = await start(receiver.webhook(url="${URL}"), env=env)
    bench.runtime.reread_secrets = lambda: env.update(URL=receiver.base_url + WEBHOOK)

    sent = await confirmed(bench, bench.work(), seconds=10)

    assert (sent.origin, len(receiver.hooks)) == (receiver.base_url, 1)
