"""A newcomer follows the guide to Discord, with real processes and the fake's webhook."""

from datetime import UTC, datetime, timedelta
from functools import partial
from textwrap import dedent

from tests.e2e.test_telegram_channel import edit, type_in
from tests.manual.pages import code_blocks, sections
from tests.support.collector import Collector
from tests.support.discord import TOKEN
from tests.support.paths import ROOT

GUIDE = sections(ROOT / "docs/guides/chats.md")["A Discord channel"]


def test_the_guide_ends_with_a_post_in_the_channel(deployment, pixiv, discord):
    details = {"tags": ["風景"], "created": datetime.now(UTC) - timedelta(days=2)}
    work = pixiv.add_illust(title="雨上がり", pages=2, **details)
    mine = {
        "PIXIV_REFRESH_TOKEN": deployment.env.pop("PIXIV_REFRESH_TOKEN"),
        "DISCORD_WEBHOOK_URL": discord.url,
    }
    [init], lines, [doctor, run] = (dedent(code).splitlines() for _, code in code_blocks(GUIDE))
    dotenv, said = deployment.directory / ".env", []
    follow = partial(type_in, deployment, said)

    follow(init)
    edit(dotenv, {name: mine[name] for name in (line.partition("=")[0] for line in lines)})
    follow(doctor)
    assert 'Discord accepts its webhook "Pictures"' in said[-1]
    assert discord.messages == []
    with Collector() as collector:
        deployment.env |= collector.env
        follow(run)

    [embed] = discord.messages
    assert embed.embeds[0]["title"] == "雨上がり"
    assert list(embed.files.values()) == [work.page(0), work.page(1)]
    logs = [path.read_text("utf-8") for path in deployment.data_dir.glob("logs/*")]
    traces = [request.body for request in collector.requests]
    assert any(logs)
    assert any("POST" in span.name for span in collector.spans)
    assert TOKEN not in str([said, logs, traces, deployment.records()])
