"""What a request carries besides its sender's own headers."""

import asyncio
from types import SimpleNamespace

import httpx
import pytest

from pixrelay_delivery.senders.transport import Transport
from tests.delivery.bench import config_with
from tests.support.waiting import LIMIT_S


@pytest.fixture
async def headers_of(receiver):
    """Make a request to a server that sets a cookie, and return the headers that arrived."""
    heads = []

    async def answer(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 204 OK\r\nConnection: close\r\nSet-Cookie: session=1\r\n\r\n")
        writer.close()

    async def headers_of(login="", **headers):
        url = httpx.URL(f"http://{login}127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        await transport.exchange("GET", url, headers=headers, timeout_s=LIMIT_S)
        return httpx.Headers([line.split(": ") for line in heads[-1].strip().splitlines()[1:]])

    transport = Transport(SimpleNamespace(config=config_with(receiver.route()), env={}))
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield headers_of
    await transport.close()


async def test_a_login_in_the_url_is_sent_decoded_as_basic_authentication(headers_of):
    assert (await headers_of("me:p%40ss@"))["Authorization"] == "Basic bWU6cEBzcw=="


async def test_neither_a_login_nor_a_cookie_reaches_the_next_request(headers_of):
    await headers_of("me:pass@")

    sent = await headers_of()

    assert set(sent) == {"host", "accept", "accept-encoding", "connection", "user-agent"}


async def test_a_senders_header_replaces_the_usual_one_in_any_case(headers_of):
    assert (await headers_of(ACCEPT="text/plain")).get_list("Accept") == ["text/plain"]
