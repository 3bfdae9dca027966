"""The real Apprise, in its child process, and the commands that use it."""

import asyncio
import json
import socket
import ssl
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pixrelay.alerts import courier, messages
from pixrelay.alerts.heartbeat import Heartbeat
from pixrelay.doctor.alerts import check_alerts
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay.main import main
from tests.scheduler.pixiv.proxy import LoopbackProxy
from tests.support.certificates import Authority
from tests.support.memory import memory_runtime
from tests.support.ports import free_port
from tests.support.receiver import Reply

pytestmark = pytest.mark.slow

PATH = "/a-secret-path"


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Write a config and its `.env`, and return the settings."""

    def configure(*urls, env=(), alerts=(), **keys):
        config = {"targets": [], "alerts": {"urls": urls} | dict(alerts)} | keys
        (tmp_path / "config.json").write_text(json.dumps(config))
        variables = {"PIXIV_REFRESH_TOKEN": "a-refresh-token"} | dict(env)
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
        return load_settings(PathOptions())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIXIV_DOWNLOADER_CONFIG", "config.json")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    return configure


async def send(settings):
    [url] = courier.alert_urls(settings)
    return await courier.send(url, messages.trial("pixrelay"), settings)


def test_the_command_sends_to_each_url_and_names_those_that_fail(configure, receiver, capsys):
    receiver.always(Reply(200, {}), PATH), receiver.always(Reply(503, {}), f"{PATH}-2")
    url = f"json://127.0.0.1:{receiver.port}{PATH}"
    closed = f"json://user:a-secret-password@127.0.0.1:{free_port()}/"
    configure("${URL}", f"{url}-2", closed, "${EMPTY}", "${UNSET}", env={"URL": url, "EMPTY": ""})

    code = main(["alerts", "test"])

    out, err = capsys.readouterr()
    assert (code, out) == (1, "alerts.urls[0] took it\n")
    assert err.splitlines() == [
        "error: alerts.urls[1]: it answered 503",
        "error: alerts.urls[2]: it cannot be reached",
        "error: alerts.urls[4]: the config refers to ${UNSET}, which is not set",
    ]
    assert [each.json["title"] for each in receiver.to(PATH)] == ["pixrelay: this is a test"]


def test_the_command_says_how_to_add_a_url(configure, capsys):
    configure()

    assert main(["alerts", "test"]) == 2
    assert '"alerts": {"urls"' in capsys.readouterr().err


def test_the_check_and_the_doctor_refuse_what_apprise_cannot_use(configure, receiver, capsys):
    good = f"json://127.0.0.1:{receiver.port}{PATH}"
    urls = good, "nosuch://a-secret", "json://", f"{good}, {good}-2", "${UNSET}", "${WORDS}"
    settings = configure(*urls, env={"WORDS": "a-secret"})

    code = main(["config", "check"])
    findings = asyncio.run(check_alerts(settings)).findings

    err = capsys.readouterr().err
    errors = [line.split(": ")[1] for line in err.splitlines() if line.startswith("error")]
    assert (code, errors) == (2, [f"alerts.urls[{n}]" for n in (1, 2, 3, 5)])
    assert "warning: alerts: UNSET is not set; each service needs it" in err
    assert [each.status for each in findings] == ["ok"] + ["failure"] * 5
    assert "a-secret" not in f"{err} {findings} {settings.config}"
    assert receiver.requests == []


@pytest.mark.parametrize(
    ("alerts", "words"),
    [
        ({"urls": "a-secret-topic"}, "alerts.urls[0]: must be an Apprise URL"),
        ({"heartbeatUrl": "a-secret.invalid/ping"}, "alerts.heartbeatUrl: must be an http"),
        ({"heartbeatUrl": "${BEAT}"}, "alerts.heartbeatUrl is no http"),
    ],
)
def test_the_check_refuses_what_is_no_url(configure, tmp_path, capsys, alerts, words):
    configure(env={"BEAT": "a-secret"})
    (tmp_path / "config.json").write_text(json.dumps({"targets": [], "alerts": alerts}))

    assert main(["config", "check"]) == 2
    assert words in (err := capsys.readouterr().err)
    assert "a-secret" not in err


async def test_a_send_that_hangs_is_ended_and_blocks_nothing(configure, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.setblocking(False)
        settings = configure(f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600")
        loop, sending = asyncio.get_running_loop(), asyncio.create_task(send(settings))
        connection, _ = await loop.sock_accept(silent)
        with connection:
            sending.cancel()
            while await loop.sock_recv(connection, 65536):  # until the child is gone
                pass
        await asyncio.wait([sending])

        monkeypatch.setattr(courier, "SEND_TIMEOUT", timedelta(seconds=0.1))
        assert await send(settings) == "Apprise did not finish in 0.1 s"


@pytest.mark.parametrize("protocol", ["http", "socks5"])
async def test_it_takes_the_configs_proxy(configure, receiver, protocol):
    (
        receiver.always(Reply(200, {}), PATH),
        receiver.always(Reply(200, {}), f"http://localhost:1{PATH}"),
    )
    async with LoopbackProxy(receiver.port) as proxy:
        block = {"enabled": True, "host": "127.0.0.1", "port": proxy.port, "protocol": protocol}
        network = {"proxy": block | {"username": "ada", "password": "p@ss"}}

        assert await send(configure(f"json://localhost:1{PATH}", network=network)) is None

    assert proxy.asked_for == [("localhost", "ada:p@ss")]


@pytest.fixture
def https(tmp_path):
    """A server with a certificate of a private authority. It lists the methods that it got."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            server.methods.append(self.command)
            self.send_response(204)
            self.end_headers()

        do_GET = do_POST = serve  # noqa: N815

    authority, context = Authority(tmp_path / "authority"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("alerts"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.methods, server.authority = [], authority.file
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_a_private_authority_holds_for_apprise_and_the_heartbeat(configure, https):
    async def nobody_objects():
        return set()

    place = f"127.0.0.1:{https.server_port}{PATH}"
    urls, alerts = [f"jsons://{place}"], {"heartbeatUrl": f"https://{place}"}
    untrusting = configure(*urls, alerts=alerts)
    trusting = configure(*urls, alerts=alerts, env={"SSL_CERT_FILE": https.authority})

    results = await asyncio.gather(send(untrusting), send(trusting))
    for settings in (untrusting, trusting):
        heartbeat = Heartbeat(memory_runtime(settings.config, settings.env), nobody_objects)
        heartbeat.is_well = True
        await heartbeat.beat()
        await heartbeat.close()

    assert results == ["its certificate is not trusted; see SSL_CERT_FILE", None]
    assert https.methods == ["POST", "GET"]
