"""Each way to log in to a real nats-server and to secure the connection, and each mistake."""

import asyncio
import json
from urllib.parse import quote

import pytest
from structlog.testing import capture_logs

from pixrelay.servers import open_servers
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream import connection
from pixrelay_shared.jetstream.access import (
    CERT,
    CREDS,
    DOMAIN,
    KEY,
    NKEY,
    PASSWORD,
    TLS_FIRST,
    URL,
    Access,
)
from pixrelay_shared.jetstream.connection import connect
from tests.shared.jetstream.steps import use_everything
from tests.support.certificates import Authority
from tests.support.nats_logins import Nkey, Operator
from tests.support.ports import free_port
from tests.support.relay import Relay
from tests.support.secured_nats import start_hub_and_leaf, tls_block
from tests.support.waiting import eventually

AWKWARD = "p@ss/w:rd, 100%41 #?&=+[猫]'"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def authorization(**settings):
    return f"authorization: {json.dumps(settings, ensure_ascii=False)}"


def saved(path, text):
    path.write_text(text)
    return str(path)


async def logs_in(url, env=None):
    async with connect(url, env=env) as client:
        return bool(await client.jetstream().account_info())


async def refusal(url, env=None, kind=LogUnavailable):
    with pytest.raises(kind) as failure:
        await logs_in(url, env)
    return f"{failure.value.problem}\n{failure.value.remedy}"


async def test_any_password_works_percent_encoded_or_from_its_own_variable(start_nats):
    server = start_nats(authorization(user="re@lay", password=AWKWARD))

    assert await logs_in(f"nats://re%40lay:{quote(AWKWARD, safe='')}@{server.address}")
    assert await logs_in(f"re%40lay@{server.address}", {PASSWORD: AWKWARD})
    told = await refusal(f"nats://re%40lay:hunter2@{server.address}")
    assert "Authorization Violation" in told
    assert "hunter2" not in told


async def test_a_token_works_in_both_places(start_nats):
    server = start_nats(authorization(token=AWKWARD))

    assert await logs_in(f"nats://{quote(AWKWARD, safe='')}@{server.address}")
    assert await logs_in(server.url, {PASSWORD: AWKWARD})


@pytest.mark.parametrize("password", ["p@ss", "100%", "a/b#c?d", "a:b", "a b"])
def test_a_password_that_is_unambiguous_needs_no_encoding(password):
    access = Access(f"nats://relay:{password}@[::1]:4333", {})

    assert access.servers == ["nats://[::1]:4333"]
    assert access.login(access.servers[0], nonce="") == {"user": "relay", "pass": password}


def test_each_server_gets_its_own_login_and_none_gets_that_of_a_stranger():
    url = "nats://a:1@one, tls://b:2@two:4333,three"
    access = Access(url, env := {URL: url})
    env[URL] = "nats://a:new@one:4222,nats://c:3@elsewhere"

    logins = [access.login(server, nonce="")["pass"] for server in access.servers]

    assert logins == ["new", "2", "new"]


@pytest.mark.parametrize(
    "url", ["nats://relay:hunter2,x@host", "http://relay:hunter2@host", "nats://", "hunter2@", ","]
)
async def test_a_url_that_cannot_be_read_is_refused_without_being_shown(url):
    told = await refusal(url, kind=UsageError)

    assert f"{URL} is not a NATS URL" in told
    assert "hunter2" not in told


async def test_an_nkey_logs_in(start_nats, tmp_path):
    key = Nkey()
    server = start_nats(authorization(users=[{"nkey": key.public}]))

    assert await logs_in(server.url, {NKEY: saved(tmp_path / "ours", f"{key.seed}\n")})
    assert "nkey" in await refusal(server.url, {NKEY: saved(tmp_path / "other", Nkey().seed)})


async def test_a_creds_file_logs_in_however_it_was_saved(start_nats, tmp_path):
    operator, path = Operator(), tmp_path / "user.creds"
    server, creds = start_nats(operator.config), operator.creds()

    for raw in (creds.encode(), creds.replace("\n", "\r\n").encode("utf-8-sig")):
        path.write_bytes(raw)
        assert await logs_in(server.url, {CREDS: str(path)})


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        ({CREDS: "absent"}, f"{CREDS} names: No such file"),
        ({CREDS: "seed"}, f"{CREDS} names holds no user JWT"),
        ({NKEY: "text"}, f"{NKEY} names holds no user seed"),
        ({NKEY: "seed", CREDS: "seed"}, "both"),
        ({CERT: "text"}, "no certificate with its key"),
        ({KEY: "text"}, f"{CERT} and {KEY}"),
        ({TLS_FIRST: "first"}, "true or false"),
        ({DOMAIN: "a.b"}, "cannot name a JetStream domain"),
    ],
)
async def test_a_wrong_setting_is_refused_before_connecting(tmp_path, monkeypatch, env, problem):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "seed", seed := Nkey().seed), saved(tmp_path / "text", "hunter2")

    told = await refusal(f"127.0.0.1:{free_port()}", env, UsageError)

    assert problem in told
    assert seed not in told
    assert "hunter2" not in told


def test_credentials_without_a_url_do_not_start_an_empty_log(tmp_path):
    expected = pytest.raises(UsageError, match=f"{CREDS} is set, but {URL} is not")
    with expected, open_servers(tmp_path, {CREDS: "user.creds"}):
        pass


async def test_a_private_authority_vouches_for_the_server(start_nats, authority):
    server, trusting = start_nats(tls_block(authority)), {"SSL_CERT_FILE": str(authority.file)}

    assert await logs_in(f"tls://{server.address}", trusting)
    assert await logs_in(server.url, trusting)
    assert "in SSL_CERT_FILE" in await refusal(server.url)
    server.reload(tls_block(authority, host="127.0.0.2"))
    assert "as its certificate does" in await refusal(server.url, trusting)


async def test_tls_is_never_given_up(start_nats, authority):
    server, (cert, key) = start_nats(), authority.issue("relay")

    assert "Turn TLS on" in await refusal(f"tls://{server.address}")
    assert "Turn TLS on" in await refusal(server.url, {CERT: str(cert), KEY: str(key)})
    assert f"unset {TLS_FIRST}" in await refusal(server.url, {TLS_FIRST: "true"})


async def test_a_client_certificate_logs_in(start_nats, authority, tmp_path):
    users = authorization(users=[{"user": "CN=relay"}])
    server = start_nats(tls_block(authority, "verify_and_map: true") + users)
    (cert, key), env = authority.issue("relay"), {"SSL_CERT_FILE": str(authority.file)}
    both = saved(tmp_path / "both.pem", cert.read_text() + key.read_text())

    assert await logs_in(server.url, env | {CERT: str(cert), KEY: str(key)})
    assert await logs_in(server.url, env | {CERT: both})
    assert CERT in await refusal(server.url, env)


async def test_a_server_that_starts_with_tls_needs_that_setting(start_nats, authority, monkeypatch):
    server = start_nats(tls_block(authority, "handshake_first: true"))
    env = {"SSL_CERT_FILE": str(authority.file)}

    assert await logs_in(server.url, env | {TLS_FIRST: "True"})
    monkeypatch.setattr(connection, "_CONNECT_TIMEOUT_S", 0.2)
    assert f"set {TLS_FIRST}=true" in await refusal(server.url, env)


async def test_a_domain_reaches_jetstream_through_a_leaf_node(start_nats):
    hub, leaf = start_hub_and_leaf(start_nats)

    await use_everything(leaf.url, {DOMAIN: "hub"})

    async with connect(hub.url) as at_hub, connect(leaf.url) as at_leaf:
        counts = [(await each.jetstream().account_info()).streams for each in (at_hub, at_leaf)]
    assert counts == [2, 0]
    with pytest.raises(LogUnavailable) as failure:
        await use_everything(leaf.url, {DOMAIN: "hob"})
    assert failure.value.problem.endswith("no JetStream answers")
    assert DOMAIN in failure.value.remedy


@pytest.mark.parametrize("kind", ["url", "password", "nkey", "creds", "certificate"])
async def test_a_new_connection_logs_in_with_the_current_credentials(
    start_nats, authority, tmp_path, monkeypatch, kind
):
    operator, file, issued = Operator(), tmp_path / "secret", []

    def issue(name):
        """Return the config of a server that accepts only a new credential, and its variables."""
        if kind == "nkey":
            key = Nkey()
            return authorization(users=[{"nkey": key.public}]), {NKEY: saved(file, key.seed)}
        if kind == "creds":
            for creds in issued:
                operator.revoke(creds)
            issued.append(operator.creds())
            return operator.config, {CREDS: saved(file, issued[-1])}
        if kind == "certificate":
            config = tls + authorization(users=[{"user": f"CN={name}"}])
            return config, {
                CERT: saved(file, "".join(f.read_text() for f in authority.issue(name)))
            }
        return authorization(token=name), {PASSWORD: name} if kind == "password" else {}

    tls = tls_block(authority, "verify_and_map: true")
    config, env = issue("first")
    monkeypatch.setattr(connection, "_RECONNECT_WAIT_S", 0.05)
    server, env["SSL_CERT_FILE"] = start_nats(config), str(authority.file)
    url = f"first@{server.address}" if kind == "url" else server.url
    async with connect(url, env=env) as client:
        config, changed = issue("second")
        env.update(changed | {URL: url.replace("first", "second")})
        server.reload(config)

        await eventually(lambda: client.stats["reconnects"])

        assert await client.jetstream().account_info()


async def test_a_creds_file_that_is_missing_for_a_while_only_delays_the_reconnection(
    start_nats, tmp_path, monkeypatch
):
    monkeypatch.setattr(connection, "_RECONNECT_WAIT_S", 0.05)
    operator, file = Operator(), tmp_path / "user.creds"
    async with connect(
        start_nats(operator.config).url, env={CREDS: saved(file, operator.creds())}
    ) as client:
        file.unlink()
        with capture_logs() as lines:
            await client.force_reconnect()
            await eventually(lambda: [line for line in lines if CREDS in line["event"]])

        saved(file, operator.creds())

        assert await client.jetstream(timeout=60).account_info()


async def test_a_read_that_a_closed_connection_cuts_off_is_repeated(nats_url):
    with Relay(nats_url) as relay:
        async with connect(relay.url) as client:
            relay.silence()
            asking = asyncio.create_task(client.jetstream(timeout=60).account_info())
            await eventually(lambda: client.stats["out_msgs"] and not client.pending_data_size)

            await client.force_reconnect()

            assert await asking
