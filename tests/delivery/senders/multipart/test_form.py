"""What is sent, and what is stopped before it is."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixrelay_delivery.senders.attachments import safe_file_name
from pixrelay_delivery.senders.multipart.form import Form
from pixrelay_delivery.senders.multipart.limits import objection
from pixrelay_shared.events.values import MediaAsset, StoredFile

MIB = 1024 * 1024


async def test_files_previews_and_fields_arrive_as_they_were(bench, receiver):
    await bench.work(
        {"風景_p0.png": b"\r\n--\x00one", "風景_p1.png": b"two"},
        previews={"a.jpg": b"1", "b.jpg": b"2"},
        fields={"title": "{{title}} {{author}}{{nope}}", "spoiler": True, "n": 2.0, 'a"\r\nb': 1},
        variables={"title": "{{link}}"},
        literal_fields={"note": "{{title}}"},
        media_assets=(MediaAsset(asset_id="1:cover", source_url="https://example.invalid/c"),),
    )

    await bench.run()

    [sent] = receiver.submissions
    assert [(part.filename, part.content) for part in sent.files] == [
        ("風景_p0.png", b"\r\n--\x00one"),
        ("風景_p1.png", b"two"),
    ]
    assert [part.content for part in sent.previews] == [b"1", b"2"]
    fields = sent.fields
    assert json.loads(fields.pop("media_assets")) == [
        {"asset_id": "1:cover", "kind": "image", "source_url": "https://example.invalid/c"}
    ]
    assert fields == {
        "title": "{{link}} {{nope}}",
        "tags": "Pixiv,空,海",
        "link": "https://www.pixiv.net/artworks/101",
        "target_id": "art",
        "work_type": "illustration",
        "work_id": "101",
        "source_ref": "daily@2026-01-05T1000",
        "refetch_request_id": "",
        "spoiler": "true",
        "n": "2",
        "ab": "1",
        "note": "{{title}}",
        "idempotency_key": "key-101",
    }


@pytest.mark.parametrize(
    ("format", "tags"), [("comma", ["a,猫"]), ("repeat", ["a", "猫"]), ("json", ['["a","猫"]'])]
)
async def test_a_list_follows_the_array_format_and_the_key_does_not(start, receiver, format, tags):
    bench = await start(receiver.route(arrayFormat=format, fields={"tags": ["a", "猫"]}))
    await bench.work()

    await bench.run()

    [sent] = receiver.submissions
    assert [part.content.decode() for part in sent.named("tags")] == tags
    assert sent.fields["idempotency_key"] == "key-101"


@pytest.mark.parametrize(
    ("auto", "fields", "key"),
    [
        (True, {"idempotencyKey": "other"}, "key-101"),
        (False, {"idempotency_key": "changed-{{title}}"}, "key-101"),
        (False, {}, None),
    ],
)
async def test_the_key_is_the_requests_own_or_absent(start, receiver, auto, fields, key):
    bench = await start(receiver.route(autoIdempotencyKey=auto))
    await bench.work(fields=fields)

    await bench.run()

    assert receiver.submissions[0].fields.get("idempotency_key") == key


@pytest.mark.parametrize(
    ("path", "setting", "names"),
    [
        ("/api/bot1/v1/submissions", "attach", ["a.txt"]),
        ("/upload", "attach", ["a.ZIP", "a.txt"]),
        ("/upload", "local-only", ["a.txt"]),
    ],
)
async def test_an_archive_goes_only_where_it_is_welcome(start, receiver, path, setting, names):
    bench = await start(receiver.route(url=receiver.base_url + path, archiveDelivery=setting))
    await bench.work({"a.ZIP": b"z", "a.txt": b"t"}, previews={"a.ZIP": b"z", "a.txt": b"t"})

    await bench.run()

    [sent] = receiver.to(path)
    assert [part.filename for part in sent.files] == names
    assert [part.filename for part in sent.previews] == names


@given(st.text(st.characters(), max_size=300))
def test_any_file_name_becomes_safe_and_keeps_its_extension(stem):
    name = safe_file_name(f"{stem}.png")

    assert name.endswith(".png")
    assert len(name.encode()) < 200
    assert not set(name) & set('";\r\n/\\\0')


def test_a_long_name_is_cut_between_characters():
    assert safe_file_name("風" * 100 + ".png") == "風" * 65 + ".png"


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ({"files": {}}, "0 files"),
        ({"files": {f"{n}.png": b"x" for n in range(101)}}, "101 files"),
        ({"files": {"a.png": b""}}, "is empty"),
        ({"previews": {"a.jpg": b"1", "b.jpg": b"2"}}, "2 previews"),
        ({"fields": {"tags": "🎨, !!"}}, "tags"),
        ({"fields": {"link": "pixiv.net"}}, "link"),
        ({"fields": {"refetch_request_id": "{{refetchId}}"}}, "placeholder"),
        ({"fields": {"refetch_request_id": "7"}}, "UUID"),
        ({"key": "k" * 241}, "idempotency key"),
    ],
)
async def test_what_telepost_would_refuse_is_a_dead_letter_unsent(bench, receiver, work, named):
    delivery = await bench.work(**work)

    await bench.run()

    dead = await bench.last(delivery)
    assert named in dead.failure.detail
    assert dead.failure.remedy
    assert (dead.may_have_arrived, receiver.submissions) == (False, [])


@pytest.mark.parametrize(
    ("sizes", "fits"), [([50 * MIB] * 10, True), ([50 * MIB + 1], False), ([50 * MIB] * 11, False)]
)
def test_the_size_limits_bind_telepost_only(sizes, fits):
    files = tuple(StoredFile(name="a.png", key="k", size=size, sha256="") for size in sizes)
    form = Form(files=files, previews=(), fields={"tags": ["a"]})

    assert (objection(form, telepost=True) is None) == fits
    assert objection(form, telepost=False) is None
