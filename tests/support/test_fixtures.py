"""The fixtures and helpers that the other tests stand on."""

import hashlib
import io
import socket
import sys

import httpx
import nats
import psycopg
import pytest
from PIL import Image

from tests.support.isolation import GUARD, Guard
from tests.support.relay import Relay
from tests.support.servers import delete_namespace
from tests.support.waiting import LIMIT_S, eventually, wait_until


async def test_deleting_a_namespace_spares_the_others(nats_url, database_url, namespace):
    doomed = f"x{namespace}"
    async with await nats.connect(nats_url) as client:
        jetstream = client.jetstream()
        with psycopg.connect(database_url, autocommit=True) as database:
            for name in (namespace, doomed):
                await jetstream.add_stream(name=name)
                await jetstream.create_object_store(f"{name}_files")
                database.execute(f"CREATE SCHEMA {name}_raw")

            delete_namespace(doomed)

            names = [name for (name,) in database.execute("SELECT nspname FROM pg_namespace")]
        names += [stream.config.name for stream in await jetstream.streams_info()]

    left = {name for name in names if namespace in name}
    assert left == {namespace, f"OBJ_{namespace}_files", f"{namespace}_raw"}


def test_a_relay_takes_the_database_away_and_brings_it_back(database_url):
    with Relay(database_url) as relay, psycopg.connect(relay.url, autocommit=True) as before:
        relay.down()
        with pytest.raises(psycopg.OperationalError):
            before.execute("SELECT 1")
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(relay.url)

        relay.up()

        with psycopg.connect(relay.url) as after:
            assert after.execute("SELECT 1").fetchone() == (1,)


def test_a_relay_reaches_a_unix_socket(tmp_path_factory):
    directory = tmp_path_factory.mktemp("s")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{directory}/.s.PGSQL.5432")
        server.listen()
        with (
            Relay(f"postgresql://me@/db?host={directory}") as relay,
            socket.create_connection(("127.0.0.1", relay.port)) as client,
            server.accept()[0] as accepted,
        ):
            client.sendall(b"hello")

            assert accepted.recv(5) == b"hello"
            assert relay.url == f"postgresql://me@127.0.0.1:{relay.port}/db"


async def test_a_nats_client_reconnects_through_a_relay(nats_url):
    with Relay(nats_url) as relay:
        options = {"reconnect_time_wait": 0.05, "max_reconnect_attempts": -1}
        async with await nats.connect(relay.url, **options) as client:
            relay.down()
            await eventually(lambda: client.is_reconnecting)
            relay.up()

            assert await eventually(lambda: client.is_connected)


@pytest.mark.parametrize(
    ("event", "arguments", "refused"),
    [
        ("socket.getaddrinfo", ("example.invalid", 443), ["example.invalid"]),
        ("socket.getaddrinfo", (b"example.invalid", 443), ["example.invalid"]),
        ("socket.connect", (None, ("192.0.2.1", 443)), ["192.0.2.1"]),
        ("socket.getaddrinfo", ("localhost", 80), []),
        ("socket.connect", (None, ("::1", 80, 0, 0)), []),
        ("socket.connect", (None, "/run/a.sock"), []),
    ],
)
def test_the_guard_refuses_all_but_loopback(event, arguments, refused):
    guard = Guard()  # called by hand: no socket is opened
    guard.active = True

    if refused:
        with pytest.raises(PermissionError):
            guard(event, arguments)
    else:
        guard(event, arguments)

    assert guard.refused == refused


def test_the_guard_watches_every_test():
    with pytest.raises(PermissionError):
        sys.audit("socket.getaddrinfo", "example.invalid")  # the event alone, with no look-up

    GUARD.refused.remove("example.invalid")


def test_a_review_survives_a_killed_telepost_and_reaches_the_channel(telepost):
    picture = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(picture, "PNG")
    route = telepost.route()
    httpx.post(
        route["url"],
        headers=route["headers"],
        data={"title": "風景", "tags": "landscape", "idempotency_key": "k1"},
        files={"files": ("a.png", picture.getvalue())},
        timeout=LIMIT_S,
    ).raise_for_status()
    [card] = wait_until(telepost.cards)

    telepost.kill()
    telepost.start()
    telepost.press("approve", review_id=card["review_id"])

    [post] = wait_until(lambda: telepost.messages("channel"))
    assert "風景" in post["text"]
    assert post["file"]["sha256"] == hashlib.sha256(picture.getvalue()).hexdigest()
    assert telepost.file(post["file"]["sha256"]) == picture.getvalue()
