"""What the client presents to Pixiv, and the second source of a novel's text."""

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.oauth import Login
from pixrelay_shared.config import ConfigError
from tests.support.world import TAG, target

IOS = ("PixivIOSApp/7.19.1 (iOS 16.7.2; iPhone12,8)", "ios", "16.7.2", "7.19.1")
ANDROID = ("PixivAndroidApp/6.1.0 (Android 14; Sample)", "android", "14", "6.1.0")


def identity(request):
    names = ("user-agent", "app-os", "app-os-version", "app-version")
    return tuple(request.headers.get(name) for name in names)


@pytest.mark.parametrize(
    ("keys", "expected", "language"),
    [
        ({}, IOS, "en"),
        ({"userAgent": ANDROID[0], "acceptLanguage": " zh_CN"}, ANDROID, "zh-CN"),
        (
            {"userAgent": "own", "acceptLanguage": "ja, en;q=0.8"},
            ("own", *[None] * 3),
            "ja, en;q=0.8",
        ),
    ],
)
async def test_every_request_has_one_identity_a_referer_and_a_language(
    world, keys, expected, language
):
    world.add()
    await world.start(pixiv={"refreshToken": world.pixiv.refresh_token} | keys)

    await world.run()

    sent = {
        (identity(each), each.headers["referer"], each.headers["accept-language"])
        for each in world.pixiv.requests
    }
    assert sent == {(expected, "https://app-api.pixiv.net/", language)}


@pytest.mark.parametrize("language", ["中文", "English", "en\nja"])
async def test_a_language_that_is_no_code_is_refused(world, language):
    with pytest.raises(ConfigError, match=r"acceptLanguage.*such as en, ja or zh-CN"):
        world.configure(pixiv={"refreshToken": "a-refresh-token", "acceptLanguage": language})


async def test_a_login_code_is_redeemed_as_the_app_that_it_was_issued_to(pixiv, connect):
    login = Login.begin()

    await (await connect()).finish_login(login, pixiv.log_in(login.url))

    assert [identity(each)[1] for each in pixiv.requests] == ["android"]


@pytest.mark.parametrize(
    "keys", [{"r18": True}, {"mode": "ranking", "rankingMode": "day_r18", "tag": None}]
)
async def test_only_a_target_that_wants_r18_leaves_out_the_ios_filter(world, keys):
    world.add(x_restrict=1), world.add(), world.add()
    await world.start(target(id="before"), target(id="r18", **keys), target(id="after", tag="空"))

    outcome = await world.run()

    requests = world.pixiv.api_requests
    assert [each.query.get("filter") for each in requests[:2]] == ["for_ios", None]
    assert {each.query["filter"] for each in requests if each.query.get("word") == "空"} == {
        "for_ios"
    }
    assert outcome.pixiv_requests == len(requests)


@pytest.mark.parametrize(
    "message",
    [
        "Specified end-point doesn't exist",
        "指定されたエンドポイントは存在しません",
        "指定的端点不存在",
    ],
)
async def test_a_removed_endpoint_is_no_deleted_work_in_any_language(pixiv, session, message):
    pixiv.inject(Fault.status(404, user_message=message))

    with pytest.raises(errors.BadReply):
        await session.detail("illustration", 1)


@pytest.mark.parametrize(
    "fault",
    [
        Fault.raw("<html>A new viewer</html>", content_type="text/html"),
        Fault.raw('novel: {"text": ""},', content_type="text/html"),
        Fault.raw("<html>Moved</html>", status=404, content_type="text/html"),
        Fault.status(404, user_message="Specified end-point doesn't exist"),
        Fault.status(500),
    ],
)
async def test_the_website_gives_the_text_when_the_apps_page_breaks(world, fault):
    work = world.pixiv.add_novel(tags=[TAG], text="雨停了。[uploadedimage:7]")
    world.pixiv.inject(fault, path="/webview/", count=None)
    await world.start(target(type="novel"))

    await world.run()

    [sent] = world.receiver.submissions
    assert sent.files[0].content.decode().endswith(work.text)
    assert work.image_path("7") in sent.fields["media_assets"]
    [asked] = [each for each in world.pixiv.requests if each.path.startswith("/ajax/")]
    assert "authorization" not in asked.headers


@pytest.mark.parametrize("fault", [None, Fault.cloudflare(), Fault.status(404), Fault.status(429)])
async def test_the_websites_refusal_is_neither_a_deletion_nor_a_pause(pixiv, session, clock, fault):
    work = pixiv.add_novel(x_restrict=0 if fault else 1)
    pixiv.inject(Fault.raw("<html></html>"), path="/webview/")
    if fault:
        pixiv.inject(fault, path="/ajax/", count=None)

    with pytest.raises(errors.BadReply, match="no `novel:` object"):
        await session.novel_text(work.id)

    await session.detail("novel", work.id)
    assert (session.api_requests, clock.sleeps) == (3, [])
