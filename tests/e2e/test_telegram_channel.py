"""A newcomer follows the guide, with real processes. Only the two services' addresses differ."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from functools import partial
from textwrap import dedent

from dotenv import dotenv_values

from tests.manual.pages import code_blocks, sections
from tests.support.collector import Collector
from tests.support.paths import ROOT

GUIDE = sections(ROOT / "docs/guides/chats.md")["A Telegram channel"]


def type_in(deployment, said, command):
    result = deployment.cli(*shlex.split(command)[1:])
    said.append(result.stdout + result.stderr)
    assert result.returncode == 0, said[-1]


def edit(dotenv, values):
    text = dotenv.read_text("utf-8")
    for name, value in values.items():
        text, found = re.subn(f"^{name}=.*", f"{name}={value}", text, flags=re.MULTILINE)
        assert found == 1
    dotenv.write_text(text, "utf-8")


def test_the_guide_ends_with_a_post_in_the_channel(deployment, pixiv, telegram):
    details = {"title": "雨上がり", "author": "Aoi", "tags": ["風景", "青い 空"]}
    work = pixiv.add_illust(pages=2, created=datetime.now(UTC) - timedelta(days=2), **details)
    mine = {
        "PIXIV_REFRESH_TOKEN": deployment.env.pop("PIXIV_REFRESH_TOKEN"),
        "TELEGRAM_BOT_TOKEN": telegram.token,
        "TELEGRAM_CHAT_ID": "@landscapes",
    }
    [init], lines, [doctor, run] = (dedent(code).splitlines() for _, code in code_blocks(GUIDE))
    dotenv, said = deployment.directory / ".env", []
    follow = partial(type_in, deployment, said)

    follow(init)
    edit(dotenv, {name: mine[name] for name in (line.partition("=")[0] for line in lines)})
    edit(dotenv, {"TELEGRAM_API_BASE_URL": telegram.base_url})
    # Nothing may fall through to the real Telegram.
    assert dotenv_values(dotenv)["TELEGRAM_API_BASE_URL"] == telegram.base_url
    assert '"apiBaseUrl": "${TELEGRAM_API_BASE_URL}"' in deployment.config_file.read_text("utf-8")
    follow(doctor)
    assert "the bot may post there" in said[-1]
    assert telegram.posts == []
    with Collector() as collector:
        deployment.env |= collector.env
        follow(run)

    [[first, second]] = telegram.posts
    link = f"https://www.pixiv.net/artworks/{work.id}"
    assert (first["chat"], first["text"]) == ("channel", f"雨上がり\nAoi\n#風景 #青い_空\n{link}")
    assert [each["file"]["size"] for each in (first, second)] == [len(work.page(n)) for n in (0, 1)]
    logs = [path.read_text("utf-8") for path in deployment.data_dir.glob("logs/*")]
    assert any(logs)
    assert "POST receiver" in {span.name for span in collector.spans}
    traces = [request.body for request in collector.requests]
    assert telegram.token.partition(":")[2] not in str([said, logs, traces, deployment.records()])
