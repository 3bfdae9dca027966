"""Writes from another site, over every route that is served. Chromium has its own test."""

from tests.scheduler.web.api.test_access import call
from tests.support.api import api_client, app_of, served

FOREIGN = [
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:3000"},
    {"Origin": "http://127.0.0.1:3000"},
    {"Origin": "null"},
]
OWN = [
    {},
    {"Origin": "http://127.0.0.1"},
    {"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.test"},
]


async def test_every_write_from_another_site_is_refused_and_nothing_else(world):
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start(schedulerRuntime={"mode": "external"})
    routes = served(app_of(world))
    writes = {route for route in routes if not route.startswith("GET")}

    async with api_client(world, "admin-token") as client:

        async def refused(routes, headers):
            answers = {each: await client.request(*call(each), headers=headers) for each in routes}
            return {each for each, answer in answers.items() if "of another site" in answer.text}

        assert await refused(routes, FOREIGN[0]) == writes
        assert [await refused(writes, headers) for headers in FOREIGN] == [writes] * len(FOREIGN)
        assert [await refused(writes, headers) for headers in OWN] == [set()] * len(OWN)
