"""Pictures of every page, wide and narrow, light and dark, with long titles.

python -m tests.scheduler.web.dashboard.screenshots DIRECTORY
"""

import asyncio
import os
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.servers import open_servers
from pixrelay_scheduler.projection.database import Database
from pixrelay_shared.telemetry.logs import configure_logging
from tests.scheduler.web.dashboard import story

PAGES = {
    "overview": "",
    "dead": "/dead",
    "waiting": "/waiting",
    "errors": "/errors",
    "works": "/works",
    "work": "/work?id=100000001",
    "schedules": "/schedules",
    "backfill": "/backfill?id=noon",
    "supply": "/supply",
    "requests": "/requests",
    "acceptance": "/acceptance",
    "taste": "/taste",
    "backtest": "/backtest?set=targets.*.minBookmarks=150",
    "blocks": "/blocks",
    "calendar": "/calendar",
    "day": "/day?date=2026-01-28",
    "slot": "/slot?id=morning@2026-01-26T0800",
    "problem": "/slot?id=none",
}


async def shoot(database, scratch, directory):
    async with (
        story.told(scratch, database, first_day=1, plot=story.LONG, repeats=6) as world,
        story.served(world) as origin,
        story.chromium() as browser,
    ):
        for width, scheme in product((1100, 360), ("light", "dark")):
            async with story.tab(browser, origin, width=width, color_scheme=scheme) as page:
                for name, path in PAGES.items():
                    await page.goto(f"/dashboard{path}")
                    file = directory / f"{name}-{width}-{scheme}.png"
                    await page.screenshot(path=file, full_page=True)


def main(directory):
    configure_logging("error", {}, stream=None, directory=None)
    env = {"PATH": os.environ["PATH"], "PIXRELAY_NATS_URL": "unused"}
    with TemporaryDirectory() as scratch, open_servers(Path(scratch), env) as servers:
        asyncio.run(shoot(Database(servers.database_url, "story"), Path(scratch), Path(directory)))


if __name__ == "__main__":
    main(*sys.argv[1:])
