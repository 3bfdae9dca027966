"""The page that TelePress makes of a novel."""

import threading

import pytest
from structlog.testing import capture_logs

from tests.scheduler.media.novels.steps import ILLUSTRATED, add, files_fetched, novels, parcel_of
from tests.scheduler.media.novels.texts import CHINESE
from tests.support.receiver import CUT, Reply
from tests.support.telepress import API_KEY, MEDIA_PROXY, TelePress, pictures_in, words_in
from tests.support.waiting import LIMIT_S

PATH = "/publish/rich-novel"


def previewed(url, **keys):
    preview = {"url": url, "headers": {"Authorization": "Bearer ${TELEPRESS_API_KEY}"}} | keys
    return novels(delivery={"target": "bot", "richNovelPreview": preview})


@pytest.fixture(scope="module")
def uploading(tmp_path_factory):
    with TelePress(tmp_path_factory.mktemp("telepress"), media_proxy=False) as running:
        yield running


@pytest.fixture(autouse=True)
def api_key(world):
    world.env["TELEPRESS_API_KEY"] = API_KEY


async def test_downloaded_images_reach_the_page(world, uploading):
    work = add(world, ILLUSTRATED, title="灯塔\n上")
    await world.start(previewed(uploading.url, field="read_online"))

    await world.run()

    page = uploading.pages[-1]
    assert world.receiver.submissions[0].fields["read_online"] == page["url"]
    assert page["title"] == "灯塔 上"
    assert CHINESE.strip() in words_in(page["content"])
    shown = [uploading.uploads[url] for url in pictures_in(page["content"])]
    assert shown == [work.image("11"), work.image("12")]


async def test_on_demand_images_are_linked_and_not_downloaded(world, tmp_path_factory):
    work = add(world, ILLUSTRATED, title="")
    with TelePress(tmp_path_factory.mktemp("telepress"), media_proxy=True) as telepress:
        on_demand = {"materializationPolicy": "on-demand"}
        await world.start(previewed(telepress.url), download=on_demand)

        await world.run()

    [page] = telepress.pages
    assert world.receiver.submissions[0].fields["novel_preview_url"] == page["url"]
    assert page["title"] == f"Novel {work.id}"
    assert pictures_in(page["content"]) == [
        f"{MEDIA_PROXY}/media/i.pximg.net{work.image_path(key)}" for key in work.images
    ]
    assert files_fetched(world, "/novel-cover-original/") == []


async def test_the_authors_words_stay_words_on_the_page(world, uploading):
    words = "<div>门</div> ![窗](images/11.png) [路](https://example.com) <未完"
    add(world, f"{CHINESE}{words}\n好![uploadedimage:11](图一)")
    await world.start(previewed(uploading.url))

    await world.run()

    content = uploading.pages[-1]["content"]
    assert words in words_in(content)
    assert words_in(content).endswith("好!(图一)")
    assert len(pictures_in(content)) == 1


def elements(nodes):
    for node in (node for node in nodes if isinstance(node, dict)):
        yield node["tag"], words_in([node]), node.get("attrs", {}).get("href")
        yield from elements(node.get("children", []))


async def test_every_code_is_rendered_on_the_page(world, uploading):
    text = (
        "[chapter:[b:[[rb:灯台 > とうだい]]]の夜]彼女は[[rb:傘>かさ]]をたたんだ。[jump:2][newpage]"
        "[b:「[i:[[rb:雨>あめ]]]*だ*」]と[[emphasismark:確かに>﹅]]\n"
        "見て![[jumpuri:[[rb:地図>ちず]] > https://example.com/a_(b)?c=1&d=2]]\n"
        "[uploadedimage:11][uploadedimage:12][pixivimage:404-2]"
    )
    add(world, text, images=["11"])
    await world.start(previewed(uploading.url))

    await world.run()

    content = uploading.pages[-1]["content"]
    assert [each for each in elements(content) if each[0] not in ("p", "br")] == [
        ("hr", "", None),  # after the header
        ("h4", "灯台（とうだい）の夜", None),
        ("hr", "", None),
        ("strong", "Page 2", None),
        ("strong", "「雨（あめ）*だ*」", None),
        ("em", "雨（あめ）", None),
        ("strong", "確かに", None),
        ("a", "地図（ちず）", "https://example.com/a_%28b%29?c=1&d=2"),
        ("img", "", None),
        ("a", "(picture on Pixiv)", "https://www.pixiv.net/artworks/404"),
    ]
    assert "彼女は傘（かさ）をたたんだ。(go to page 2)" in words_in(content)
    assert "[" not in words_in(content)


async def test_words_that_look_like_markdown_stay_words(world, uploading):
    lines = [
        *("# 不是标题", "* * *", "===", "---", "1. 第一", "> 引用", "- 你好", "```", "~~~"),
        *("*叹气* __a__ `b` \\n", "[注]: https://example.com", "[注] &amp; [chapter:未完"),
        *("a | b", "--|--"),
    ]
    add(world, "\n".join(lines) + "\n\n    缩进\n[uploadedimage:11]", title="[newpage] *题*")
    await world.start(previewed(uploading.url))

    await world.run()

    content = uploading.pages[-1]["content"]
    assert {tag for tag, _, _ in elements(content)} <= {"p", "br", "hr", "img"}
    assert [line for line in [*lines, "[newpage] *题*"] if line not in words_in(content)] == []


async def test_a_refused_key_costs_only_the_link(world, uploading):
    work = add(world, ILLUSTRATED)
    world.env["TELEPRESS_API_KEY"] = "another-key"
    await world.start(previewed(uploading.url))

    await world.run()

    assert world.reviewed == [work.id]
    assert "401; check richNovelPreview.headers" in parcel_of(world).remarks[0]


async def test_a_novel_without_images_gets_no_page(world):
    work = add(world)
    await world.start(previewed(world.receiver.base_url + PATH))

    await world.run()

    assert (world.reviewed, world.receiver.to(PATH)) == ([work.id], [])


@pytest.mark.parametrize(
    ("reply", "key", "problem"),
    [
        (Reply(500, {"detail": API_KEY}), API_KEY, "answered 500"),
        (Reply(200, b"<html>"), API_KEY, "no http or https `url`"),
        (Reply(200, {"url": "ftp://example.com/page"}), API_KEY, "no http or https `url`"),
        (Reply(200, b" " * 2**21), API_KEY, "exceeds 1 MiB"),
        (CUT, API_KEY, "the request failed"),
        (CUT, f"{API_KEY}\nsecond line", "the request failed"),
        (CUT, None, "${TELEPRESS_API_KEY}, which is not set"),
    ],
)
async def test_a_failure_is_logged_without_secrets_and_never_blocks(world, reply, key, problem):
    work = add(world, ILLUSTRATED)
    world.receiver.always(reply, PATH)
    del world.env["TELEPRESS_API_KEY"]
    world.env |= {"TELEPRESS_API_KEY": key} if key else {}
    await world.start(previewed(world.receiver.base_url + PATH))

    with capture_logs() as logs:
        await world.run()

    assert world.reviewed == [work.id]
    assert "novel_preview_url" not in world.receiver.submissions[0].fields
    [line] = [line for line in logs if line["event"] == "novel_preview_failed"]
    assert problem in line["error"]
    recorded = repr([logs, await world.log.read(">")])
    assert problem in repr(parcel_of(world).remarks)
    assert API_KEY not in recorded
    assert PATH not in recorded


async def test_a_silent_telepress_is_given_up_at_its_timeout(world):
    work, run_ended = add(world, ILLUSTRATED), threading.Event()
    world.receiver.always(lambda _: run_ended.wait(LIMIT_S) and CUT, PATH)
    await world.start(previewed(world.receiver.base_url + PATH, timeoutMs=100))

    await world.run()
    run_ended.set()

    assert world.reviewed == [work.id]
    assert "within 0.1 s" in parcel_of(world).remarks[0]
