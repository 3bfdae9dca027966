import socket

import httpx
import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.pixiv.errors import Unreachable
from pixrelay_shared.config import Proxy
from pixrelay_shared.web.client import new_client
from pixrelay_shared.web.proxies import is_exempt
from tests.scheduler.pixiv.proxy import LoopbackProxy
from tests.support.waiting import LIMIT_S


def through(port, protocol="http"):
    return Proxy(
        enabled=True,
        host="127.0.0.1",
        port=port,
        protocol=protocol,
        username="me",
        password="p@ss/",
    )


@pytest.fixture
async def proxy(pixiv):
    async with LoopbackProxy(httpx.URL(pixiv.url).port) as running:
        yield running


@pytest.mark.parametrize(
    ("protocol", "host", "login"),
    [
        ("http", "localhost", "me:p@ss/"),
        ("socks5", "localhost", "me:p@ss/"),
        ("socks4", "localhost", "me"),
        ("socks4", "127.0.0.1", "me"),
    ],
)
async def test_the_proxy_gets_the_host_unresolved_and_the_login(
    pixiv, connect, proxy, protocol, host, login
):
    work = pixiv.add_illust()
    account = await connect(
        base_url=pixiv.url.replace("127.0.0.1", host), proxy=through(proxy.port, protocol)
    )

    found = await account.session().detail("illustration", work.id)

    assert found.id == work.id
    assert set(proxy.asked_for) == {(host, login)}


@pytest.mark.parametrize("name", ["NO_PROXY", "no_proxy"])
async def test_no_proxy_goes_around_the_proxy(connect, proxy, name):
    account = await connect(proxy=through(proxy.port), env={name: "mirror.test, 127.0.0.1"})

    assert await account.session().autocomplete("sky") == ()
    assert proxy.asked_for == []


async def test_only_the_config_chooses_a_proxy(connect, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")

    await (await connect()).session().autocomplete("sky")

    assert proxy.asked_for == []


@pytest.mark.parametrize("protocol", ["http", "https", "socks4", "socks5"])
async def test_a_dead_proxy_is_an_outage(connect, closed_port, protocol):
    account = await connect(proxy=through(closed_port, protocol))

    with pytest.raises(Unreachable) as raised:
        await account.session().autocomplete("sky")

    assert "network.proxy" in raised.value.remedy
    assert "p@ss" not in raised.value.problem


@pytest.mark.parametrize("protocol", ["http", "socks4", "socks5"])
async def test_a_proxy_that_refuses_or_speaks_another_protocol_is_an_outage(
    connect, closed_port, protocol
):
    async with LoopbackProxy(closed_port, refuse=True) as proxy:
        account = await connect(proxy=through(proxy.port, protocol))

        with pytest.raises(Unreachable, match="proxy"):
            await account.session().autocomplete("sky")


@pytest.mark.parametrize("protocol", ["socks4", "socks5"])
async def test_a_silent_socks_proxy_times_out(pixiv, protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with new_client(
            through(silent.getsockname()[1], protocol), {}, timeout=0.1
        ) as client:
            with pytest.raises(httpx.ConnectTimeout):
                await client.get(pixiv.url)


async def test_redirects_are_not_followed(pixiv):
    pixiv.inject(Fault.raw("", status=302, headers={"Location": "/elsewhere"}), path="/moved")

    async with new_client(Proxy(), {}, timeout=LIMIT_S) as client:
        response = await client.get(f"{pixiv.url}/moved")

    assert response.status_code == 302
    assert len(pixiv.requests) == 1


@pytest.mark.parametrize(
    ("url", "no_proxy", "exempt"),
    [
        ("http://bot.test", "", False),
        ("http://bot.test", "*", True),
        ("http://bot.test", "other.test,BOT.test", True),
        ("http://a.bot.test", ".bot.test", True),
        ("http://a.bot.test", "*.bot.test", True),
        ("http://robot.test", "bot.test", False),
        ("http://bot.test:8080", "bot.test:8080", True),
        ("http://bot.test:8081", "bot.test:8080", False),
        ("https://bot.test", "bot.test:443", True),
        ("http://127.0.0.9", "127.0.0.0/8", True),
        ("http://127.0.0.9", "127.0.0.1", False),
        ("http://[::1]:8080", "::1", True),
        ("http://[::1]:8080", "[::1]:8080", True),
    ],
)
def test_no_proxy_entries(url, no_proxy, exempt):
    assert is_exempt(httpx.URL(url), no_proxy) is exempt
