"""httpx on asyncio's own connections, against servers that end them in awkward ways."""

import asyncio
import os
import socket
import ssl
from contextlib import AsyncExitStack

import httpcore
import httpx
import pytest

from pixrelay_shared.config import Proxy
from pixrelay_shared.web.client import new_client
from pixrelay_shared.web.streams import AsyncioBackend
from tests.support.certificates import Authority
from tests.support.ports import free_port
from tests.support.waiting import LIMIT_S, eventually

HEAD_END = b"\r\n\r\n"
EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("streams") / "certificates")


@pytest.fixture(params=["http", "https"])
async def client_of(request, authority):
    """Start a server that runs `answer` on each connection, and return a client of it."""
    tls = None
    if request.param == "https":
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(*authority.issue("receiver"))
    writers = []

    async def client_of(answer):
        async def serve(reader, writer):
            writers.append(writer)
            await reader.readuntil(HEAD_END)
            await answer(reader, writer)

        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
        stack.callback(server.close)
        client = new_client(Proxy(), {"SSL_CERT_FILE": str(authority.file)}, timeout=LIMIT_S)
        client.base_url = f"{request.param}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client.served = writers
        return await stack.enter_async_context(client)

    async with AsyncExitStack() as stack:
        yield client_of
    for writer in writers:
        if not writer.is_closing():
            writer.transport.abort()


async def endless():
    while True:
        yield bytes(2**16)


async def stay_silent(reader, writer):
    pass


async def test_large_bodies_pass_whole_both_ways_though_only_a_close_ends_the_answer(client_of):
    content = os.urandom(5_000_000)

    async def echo(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + await reader.readexactly(len(content)))
        writer.close()

    client = await client_of(echo)

    assert (await client.post("/", content=content)).content == content


async def test_a_connection_is_used_again(client_of):
    async def answer_twice(reader, writer):
        writer.write(EMPTY)
        await reader.readuntil(HEAD_END)
        writer.write(EMPTY)

    client = await client_of(answer_twice)

    assert [(await client.get("/")).status_code for _ in range(2)] == [200, 200]
    assert len(client.served) == 1


@pytest.mark.parametrize("last_words", [b"", b"HTTP/1.1 408 Request Timeout\r\n\r\n"])
async def test_a_connection_that_the_server_has_given_up_takes_no_request(client_of, last_words):
    async def answer_once(reader, writer):
        writer.write(EMPTY)

    client = await client_of(answer_once)
    await client.get("/")
    [first] = client.served

    first.write(last_words)
    first.close()
    await first.wait_closed()

    assert (await client.post("/", content=b"once")).status_code == 200


async def test_a_close_is_seen_before_the_event_loop_has_had_a_turn():
    with socket.create_server(("127.0.0.1", 0)) as server:
        stream = await AsyncioBackend().connect_tcp(*server.getsockname())
        with server.accept()[0]:
            assert not stream.get_extra_info("is_readable")

        assert stream.get_extra_info("is_readable")
        await stream.aclose()


async def test_a_refusal_is_heard_though_the_body_has_not_left(client_of):
    async def refuse(reader, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        if writer.can_write_eof():
            writer.write_eof()
        else:
            writer.close()

    client = await client_of(refuse)

    assert (await client.post("/", content=endless())).status_code == 413


async def test_a_server_that_takes_nothing_holds_the_body_back_until_the_timeout(client_of):
    client = await client_of(stay_silent)

    with pytest.raises(httpx.WriteTimeout):
        await client.post("/", content=endless(), timeout=httpx.Timeout(LIMIT_S, write=0.05))


@pytest.mark.parametrize("size", [20_000, 2**19])
async def test_a_chunk_has_left_the_process_before_the_next_is_asked_for(client_of, size):
    """A sender looks at its delivery before the last chunk, which must not be a look too early."""
    readers, written = [], 0

    async def read_later(reader, writer):
        readers.append(reader)

    async def chunks():
        nonlocal written
        while True:
            yield bytes(size)
            written += size

    client = await client_of(read_later)
    with pytest.raises(httpx.WriteTimeout):  # which drops what the process still holds
        await client.post(
            "/",
            content=chunks(),
            headers={"Content-Length": str(2**40)},
            timeout=httpx.Timeout(LIMIT_S, write=0.05),
        )

    [reader] = await eventually(lambda: readers)
    assert len(await reader.read()) >= written - 1


async def test_a_server_that_never_answers_meets_the_timeout(client_of):
    client = await client_of(stay_silent)

    with pytest.raises(httpx.ReadTimeout):
        await client.get("/", timeout=httpx.Timeout(LIMIT_S, read=0.05))


async def test_an_answer_that_is_not_read_holds_the_server_back(client_of):
    async def flood(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

    client = await client_of(flood)
    async with client.stream("GET", "/"):
        [writer] = client.served
        most = 64 * 2**20

        with pytest.raises(TimeoutError):  # noqa: PT012
            for _ in range(most // 2**20):
                writer.write(bytes(2**20))
                await asyncio.wait_for(writer.drain(), 0.1)


async def test_a_request_that_is_given_up_ends_its_connection(client_of):
    begun, ended = [], []

    async def read_on(reader, writer):
        begun.append(await reader.readexactly(4))
        ended.append(await reader.read())

    client = await client_of(read_on)
    request = asyncio.create_task(client.post("/", content=b"body"))
    await eventually(lambda: begun)

    request.cancel()

    await eventually(lambda: ended)


async def test_a_refused_connection_is_a_connect_error():
    async with new_client(Proxy(), {}, timeout=LIMIT_S) as client:
        with pytest.raises(httpx.ConnectError, match="All connection attempts failed"):
            await client.get(f"http://127.0.0.1:{free_port()}/")


@pytest.mark.parametrize("is_seen_first", [False, True])
async def test_a_close_in_place_of_the_handshake_is_not_taken_for_a_timeout(is_seen_first):
    with socket.create_server(("127.0.0.1", 0)) as server:
        stream = await AsyncioBackend().connect_tcp(*server.getsockname())
        with server.accept()[0] as peer:
            peer.shutdown(socket.SHUT_WR)
            if is_seen_first:
                assert await stream.read(1) == b""

            with pytest.raises(httpcore.ConnectError, match="closed during the TLS handshake"):
                await stream.start_tls(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "receiver", LIMIT_S)
