"""The server answers without delay, and clients that hold connections cannot starve it."""

import asyncio
import resource
import socket
from contextlib import ExitStack, asynccontextmanager, closing, suppress

import httpx
import pytest
from litestar import Request, get, post
from structlog.testing import capture_logs

from pixrelay_shared.web import server
from pixrelay_shared.web.app import new_app
from tests.support.task_faults import with_code
from tests.support.waiting import LIMIT_S

IDLE_S = 0.3
LARGE = 16 * 2**20


@get("/slow")
async def slow() -> str:
    await asyncio.sleep(3 * IDLE_S)
    return "done"


@get("/large")
async def large() -> bytes:
    return bytes(LARGE)


@post("/echo")
async def echo(request: Request) -> bytes:
    return await request.body()


@pytest.fixture
async def port(monkeypatch):
    monkeypatch.setattr(server, "_IDLE_S", IDLE_S, raising=False)
    monkeypatch.setattr(server, "_MAX_CONNECTIONS", 2, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with server.serving(new_app([slow, large, echo]), listener):
            yield listener.getsockname()[1]


@asynccontextmanager
async def having_sent(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(data)
    try:
        yield reader
    finally:
        writer.close()


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /slow HTTP/1.1\r\nHo",
        b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf",
        b"GET /none HTTP/1.1\r\nHost: x\r\n\r\nGET /",
    ],
    ids=["nothing", "half a head", "half a body", "half a second request"],
)
async def test_a_connection_that_sends_no_whole_request_is_closed_quietly(port, sent):
    with capture_logs() as lines:
        async with asyncio.timeout(3), having_sent(port, sent) as reader:
            with suppress(ConnectionResetError):
                await reader.read()
        async with httpx.AsyncClient(verify=False) as client:
            answer = await client.post(f"http://127.0.0.1:{port}/echo", content=b"next")

    assert (answer.content, lines) == (b"next", [])


async def test_a_refused_body_that_never_ends_is_cut_off(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % 2**50)

    async def send_for_ever():
        while True:
            writer.write(bytes(1024))
            await writer.drain()
            await asyncio.sleep(IDLE_S / 10)

    async with asyncio.timeout(LIMIT_S):
        assert b" 413 " in await reader.readline()
        with closing(writer), pytest.raises(ConnectionError):
            await send_for_ever()


async def test_slow_answers_are_not_cut_even_at_the_limit(port):
    async with httpx.AsyncClient(verify=False, base_url=f"http://127.0.0.1:{port}") as client:
        answers = await asyncio.gather(*(client.get("/slow") for _ in range(3)))

    assert [answer.text for answer in answers] == ["done"] * 3


async def test_a_client_that_does_not_take_its_answer_makes_way(port):
    request = b"GET /large HTTP/1.1\r\nHost: x\r\n\r\n"
    async with (
        having_sent(port, request),
        having_sent(port, request),
        httpx.AsyncClient(verify=False) as client,
    ):
        answer = await client.get(f"http://127.0.0.1:{port}/large")

    assert len(answer.content) == LARGE


async def test_an_accepted_socket_sends_small_writes_at_once(monkeypatch):
    accepted, transports = server._Connection.connection_made, []

    def noting(connection, transport):
        transports.append(transport)
        accepted(connection, transport)

    monkeypatch.setattr(server._Connection, "connection_made", noting)
    listener = server.listen("127.0.0.1", 0, setting="PORT")
    request = b"GET /none HTTP/1.1\r\nHost: x\r\n\r\n"
    async with (
        having_sent(listener.getsockname()[1], request) as reader,  # before anything serves
        server.serving(new_app([]), listener),
    ):
        await reader.readline()
        [client] = [transport.get_extra_info("socket") for transport in transports]

        assert client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.fixture
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 2048:
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_service_works_beside_more_idle_sockets_than_it_has_descriptors(
    deployment, receiver, pixiv, tmp_path, many_descriptors
):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))\n"
        # Otherwise the sockets would time out, and make room by themselves.
        "from pixrelay_shared.web import server; server._IDLE_S = 3600"
    )
    up = deployment.start("up", env=with_code(tmp_path, code))

    with ExitStack() as sockets:
        for _ in range(1100):
            sockets.enter_context(socket.create_connection(("127.0.0.1", up.port), timeout=LIMIT_S))
        health = httpx.get(f"{up.url}/health", timeout=LIMIT_S, trust_env=False, verify=False)
        deployment.outcome(deployment.trigger())

    assert (health.status_code, len(receiver.reviews)) == (200, 1)
    assert up.output.count("HTTP connections are open") == 1
    assert "[ERROR]" not in up.output
