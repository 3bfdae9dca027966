"""The page of acceptance."""

import html
import re

from tests.support.api import api_client
from tests.support.world import TAG, target

HOSTILE = '<script>"[/b]'


async def test_the_page_counts_verdicts_and_shows_text_as_text(world):
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    route = world.receiver.route(followReviews={"enabled": True})
    await world.start(target(limit=13), routes={"bot": route})
    for tag in [HOSTILE] * 9 + ["sky"] * 4:
        world.add(tags=[TAG, tag])
    await world.run()
    for review in world.receiver.reviews:
        review["status"] = "published" if "sky" in review["request"].fields["tags"] else "rejected"
    await world.consumers.settle(within=3600, reviews=True)
    world.add(tags=[TAG, "sky"])
    await world.run()

    async with api_client(world, "admin-token") as client:
        page, other, late, bad = [
            await client.get(f"/dashboard/acceptance?{query}")
            for query in ("", "route=other", "since=2900-01-01", "since=soon")
        ]
        mended = ""
        for whom in ("art", ""):
            block = {"kind": "tag", "value": HOSTILE, "target": whom}
            await client.post("/dashboard/blocks/add", data=block)
            mended += (await client.get("/dashboard/acceptance")).text
            await client.post("/dashboard/blocks/lift", data=block)

    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page.text)).split())
    assert "art 31% · 4 of 13 published · 9 rejected · 1 in review" in text
    assert f"{HOSTILE} 0% · 0 of 9 published" in text
    assert ("Block tag" in page.text, "Block tag" in mended) == (True, False)
    assert HOSTILE not in page.text
    assert "The config has no route &#39;other&#39;." in other.text
    assert "No reviews" in late.text
    assert bad.status_code == 400
