"""Which deliveries a proxy takes, and what a failure through one says."""

import asyncio
import json

import httpx
import pytest

from pixrelay.alerts import courier
from pixrelay.alerts.messages import Message
from pixrelay.doctor.routes import check_routes
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_delivery.senders.transport import Transport
from pixrelay_scheduler.pixiv.errors import Unreachable
from pixrelay_shared.config.environment import proxy_from
from pixrelay_shared.config.problems import Findings
from pixrelay_shared.web.proxies import ProxyRule
from tests.scheduler.pixiv.proxy import LoopbackProxy
from tests.shared.config.builders import delivering
from tests.support.clock import FakeClock
from tests.support.ports import free_port

ELSEWHERE = httpx.URL("http://telepost.invalid/api/v1/submissions")


@pytest.fixture
def settings(tmp_path, monkeypatch, receiver, pixiv):
    def settings(env, route=None, **keys):
        own = {"PIXIV_REFRESH_TOKEN": pixiv.refresh_token, "PIXRELAY_PIXIV_BASE_URL": pixiv.url}
        for name, value in (own | env).items():
            monkeypatch.setenv(name, value)
        document = delivering(route or receiver.route()) | keys
        (tmp_path / "config.json").write_text(json.dumps(document))
        return load_settings(PathOptions(tmp_path / "config.json"))

    return settings


async def get(settings, url):
    transport = Transport(settings)
    try:
        return await transport.exchange("GET", httpx.URL(url), timeout_s=10)
    finally:
        await transport.close()


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"])
async def test_a_proxy_from_the_environment_takes_pixiv_and_spares_loopback(
    settings, receiver, pixiv, variable
):
    async with LoopbackProxy(httpx.URL(pixiv.url).port) as proxy:
        loaded = settings({variable: f"http://127.0.0.1:{proxy.port}/"})

        reply = await get(loaded, receiver.route()["readinessUrl"])
        assert (reply.status, proxy.asked_for) == (200, [])

        async with loaded.pixiv_account(FakeClock()) as account:
            await account.is_premium()
        assert proxy.asked_for == [("127.0.0.1", None)]


async def test_an_alert_to_loopback_is_spared_too(settings, receiver):
    url = httpx.URL(receiver.webhook()["url"]).copy_with(scheme="json")
    loaded = settings({"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"})

    why_not = await courier.send(courier.AlertUrl(0, str(url)), Message("a", "b", "info"), loaded)

    assert (why_not, len(receiver.hooks)) == (None, 1)


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_covered"),
    [
        *((host, "", False) for host in ("LocalHost", "bot.localhost", "localhost.", "127.8.0.1")),
        *((host, "", False) for host in ("[::1]", "[::ffff:127.0.0.1]", "0.0.0.0")),
        *((host, "", True) for host in ("localhost.example", "127.0.0.1.example", "10.0.0.1")),
        ("telepost", "localhost;telepost", False),
        ("telepost", "<local>", False),
        ("bot.example", "<local>", True),
        ("telepost", "http://telepost:8080/", False),
        ("telepost", "http://telepost:9090/", True),
        ("192.168.1.5", "192.168.*", False),
        ("192.169.1.5", "192.168.*", True),
    ],
)
def test_what_goes_direct(host, no_proxy, is_covered):
    env = {"HTTPS_PROXY": "127.0.0.1:9", "NO_PROXY": no_proxy}

    rule = ProxyRule(proxy_from(env, Findings()), env)

    assert rule.covers(httpx.URL(f"http://{host}:8080/")) == is_covered


async def test_a_proxy_in_the_config_takes_loopback_too_and_is_named(settings, receiver):
    proxy = {"enabled": True, "host": "127.0.0.1", "port": free_port()}

    reply = await get(settings({}, network={"proxy": proxy}), receiver.route()["readinessUrl"])

    assert f"through the proxy 127.0.0.1:{proxy['port']} from network.proxy" in reply.message
    assert receiver.requests == []


@pytest.mark.parametrize(
    "answer",
    [None, b"", b"HTTP/1.1 502 Bad Gateway\r\n\r\n", b"HTTP/1.1 407 Who\r\n\r\n"],
    ids=["dead", "hangs up", "cannot reach the host", "wants a login"],
)
async def test_a_failure_through_a_proxy_names_it_and_no_proxy(settings, answer):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = free_port() if answer is None else server.sockets[0].getsockname()[1]
        loaded = settings({"HTTPS_PROXY": f"http://me:hunter2@127.0.0.1:{port}"})
        reply = await get(loaded, ELSEWHERE)

    message = reply.answer("", "").message if hasattr(reply, "status") else reply.message
    assert f"through the proxy 127.0.0.1:{port} from HTTPS_PROXY; a host in NO_PROXY" in message
    assert "hunter2" not in message
    if answer and b"407" in answer:
        assert not reply.connected


async def test_a_failure_to_reach_pixiv_names_the_proxy(settings):
    loaded = settings({"all_proxy": f"socks5://127.0.0.1:{free_port()}"}, network={"retries": 0})

    async with loaded.pixiv_account(FakeClock()) as account:
        with pytest.raises(Unreachable, match=r"proxy 127.0.0.1:\d+ from all_proxy.*NO_PROXY"):
            await account.is_premium()


async def test_the_doctor_shows_the_urls_that_it_called_without_their_secrets(settings, receiver):
    base = receiver.route()["readinessUrl"].removesuffix("/ready")
    route = receiver.route(
        url="${BASE}/wrong/api/v1/submissions?key=hunter2", readinessUrl="${BASE}/hunter2/ready"
    )

    (section,) = await check_routes(settings({"BASE": f"{base}/"}, route))

    report = "\n".join(finding.message for finding in section.findings)
    assert f"(GET {base}/***/ready)" in report
    assert f"(GET {base}/wrong/api/v1/me)" in report
    assert "hunter2" not in report
