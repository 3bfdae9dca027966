"""Tokens and the body limit, over every route that is served."""

import asyncio
import re
import socket

import httpx
import pytest

from pixrelay_delivery.web.app import create_app as create_delivery_app
from pixrelay_shared.web.server import serving
from tests.support.api import api_client, app_of, monitor_of, served

TOKENS = {"triggerToken": "trigger-token", "manualToken": "manual-token"}
TOKENS |= {"adminToken": "admin-token", "readToken": "read-token"}
OPEN = {"GET /health", "GET /ready"}
REFUSED = (401, 403)
PAGES = {"adminToken": " /dashboard", "readToken": "GET /dashboard"}
LIMIT = 64 * 1024


@pytest.fixture
async def routes(world):
    world.env |= {"PIXRELAY_ADMIN_TOKEN": "admin-token", "PIXRELAY_READ_TOKEN": "read-token"}
    await world.start(schedulerRuntime={"mode": "external"})
    return served(app_of(world))


def call(route):
    return re.sub(r"\{\w+\}", "1", route).split()


async def test_without_a_token_only_health_and_readiness_answer(world, routes):
    async with api_client(world) as client:
        statuses = {route: (await client.request(*call(route))).status_code for route in routes}
        options = {(await client.options(call(route)[1])).status_code for route in routes}

    assert statuses == dict.fromkeys(routes, 401) | dict.fromkeys(OPEN, 200)
    assert options == {405}


async def test_with_no_token_set_every_other_route_is_off(world, routes):
    world.env.clear()
    world.configure(schedulerRuntime={"mode": "external"})

    async with api_client(world, "admin-token") as client:
        statuses = {route: (await client.request(*call(route))).status_code for route in routes}

    assert statuses == dict.fromkeys(routes, 503) | dict.fromkeys(OPEN, 200)


@pytest.mark.parametrize("scheme", TOKENS)
async def test_a_token_opens_the_routes_that_the_document_says(world, routes, scheme):
    async with api_client(world, TOKENS[scheme]) as client:
        paths = (await client.get("/openapi.json")).json()["paths"]
        opened = {r for r in routes if (await client.request(*call(r))).status_code not in REFUSED}

    pages = {route for route in routes if PAGES.get(scheme, "no page") in route}
    assert opened - OPEN == pages | {
        f"{method.upper()} {path}"
        for path, operations in paths.items()
        for method, operation in operations.items()
        if {scheme: []} in operation["security"]
    }


@pytest.mark.parametrize("admin_token", ["admin-token", ""])
async def test_the_read_token_opens_no_write(world, routes, admin_token):
    world.env["PIXRELAY_ADMIN_TOKEN"] = admin_token
    writes = [route for route in routes if not route.startswith("GET ")]
    before = await world.log.head()

    async with api_client(world, "read-token") as client:
        page = await client.get("/dashboard")
        as_bearer = {r: await client.request(*call(r)) for r in writes}
        as_password = {r: await client.request(*call(r), auth=("a", "read-token")) for r in writes}

    assert page.status_code == 200
    for answers in (as_bearer, as_password):
        for route, answer in answers.items():
            has_own_token = re.search(" /(internal|jobs)", route)
            assert answer.status_code == (401 if has_own_token else 403), route
            assert has_own_token or "PIXRELAY_ADMIN_TOKEN" in answer.text
    assert await world.log.head() == before


async def test_the_read_token_opens_the_metrics_of_a_lone_delivery_service(world, routes):
    app = create_delivery_app(monitor_of(world.log.head, world.scheduler.runtime))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        tokens = ("read-token", "admin-token", "trigger-token")
        answers = [await client.get("http://127.0.0.1/metrics", auth=("", t)) for t in tokens]

    assert [answer.status_code for answer in answers] == [200, 200, 401]
    assert served(app) == OPEN | {"GET /metrics"}


async def test_a_browser_is_asked_for_the_admin_token_as_a_password(world, routes):
    async with api_client(world) as client:
        asked = await client.get("/admin/logs")
        right = await client.get("/admin/logs", auth=("anyone", "admin-token"))
        as_name = await client.get("/admin/logs", auth=("admin-token", ""))
        garbled = await client.get("/admin/logs", headers={"Authorization": b"Basic \xff="})
        elsewhere = await client.get("/capabilities", auth=("anyone", "manual-token"))

    assert asked.headers["www-authenticate"].startswith("Basic realm=")
    answers = (right, as_name, garbled, elsewhere)
    assert [answer.status_code for answer in answers] == [200, 401, 401, 401]


async def unfinished(listener, route, framing):
    """The status for a body that never ends, so the server cannot have waited for all of it."""
    reader, writer = await asyncio.open_connection(*listener.getsockname())
    writer.write("{} {} HTTP/1.1\r\nHost: test\r\n".format(*call(route)).encode() + framing)
    line = await asyncio.wait_for(reader.readline(), 10)
    writer.close()
    return int(line.split()[1])


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: %d\r\n\r\n" % (LIMIT + 1),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b" % (2**30, bytes(LIMIT + 1)),
    ],
    ids=["counted", "chunked"],
)
async def test_a_long_body_is_refused_unread_on_every_route(world, routes, framing):
    for app in (app_of(world), create_delivery_app(monitor_of(world.log.head))):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with serving(app, listener):
                statuses = {await unfinished(listener, route, framing) for route in served(app)}

        assert statuses == {413}


async def test_a_body_at_the_limit_arrives_whole_and_a_client_hears_of_a_longer_one(world, routes):
    async def in_chunks(size):
        yield b" " * (size - 53)
        yield b'{"requestId": "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"}'

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/internal/targets/art/refetch"
        client = httpx.AsyncClient(headers={"Authorization": "Bearer manual-token"})
        async with serving(app_of(world), listener), client:
            bodies = (in_chunks(LIMIT), in_chunks(LIMIT + 1), bytes(2**20))
            answers = [await client.post(url, content=body) for body in bodies]

    assert [answer.status_code for answer in answers] == [202, 413, 413]
    assert answers[2].json() == {"status": "error", "error": "a body may hold 65536 bytes"}
