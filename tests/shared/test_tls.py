"""`SSL_CERT_FILE` adds a private authority to the usual ones."""

import asyncio
import ssl
from pathlib import Path

import httpx
import pytest
from psycopg.conninfo import conninfo_to_dict

from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_scheduler.projection.conninfo import conninfo
from pixrelay_shared.config import Proxy
from pixrelay_shared.tls import tls_context
from pixrelay_shared.web.client import new_client
from tests.support.certificates import Authority


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "certificates")


@pytest.fixture
async def port(authority):
    """A server that answers 204 over TLS, to a client and to one that takes it for a proxy."""

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*authority.issue("receiver"))
    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        yield server.sockets[0].getsockname()[1]


def settings_with(tmp_path, dotenv):
    (tmp_path / "config.json").write_text('{"targets": []}')
    (tmp_path / ".env").write_text(dotenv)
    return load_settings(PathOptions(tmp_path / "config.json"))


@pytest.fixture(autouse=True)
def no_authority_of_the_developer(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)


@pytest.mark.parametrize("as_proxy", [False, True])
async def test_a_private_authority_in_dotenv_is_trusted(tmp_path, authority, port, as_proxy):
    proxy = Proxy(enabled=as_proxy, protocol="https", host="127.0.0.1", port=port)
    url = f"{'http' if as_proxy else 'https'}://127.0.0.1:{port}/"

    async with new_client(proxy, {}, timeout=60) as client:
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await client.get(url)

    env = settings_with(tmp_path, f"SSL_CERT_FILE={authority.file}").env
    async with new_client(proxy, env, timeout=60) as client:
        assert (await client.get(url)).status_code == 204


def test_the_usual_authorities_stay(authority, monkeypatch):
    mozillas = set(httpx.create_ssl_context(trust_env=False).get_ca_certs(binary_form=True))
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))

    trusted = tls_context({"SSL_CERT_FILE": str(authority.file)}).get_ca_certs(binary_form=True)

    assert len(mozillas) > 50
    assert set(trusted) > mozillas


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.pem", "No such file"), ("certificates/authority.key", "holds no certificate")],
)
def test_a_bad_file_is_ignored_with_a_warning(tmp_path, authority, name, cause):
    settings = settings_with(tmp_path, f"SSL_CERT_FILE={tmp_path / name}")

    [warning] = [str(each) for each in settings.loaded.warnings if "SSL" in each.path]
    assert warning.startswith(f"$SSL_CERT_FILE: is ignored, because {tmp_path / name} ")
    assert cause in warning
    assert tls_context(settings.env) is tls_context({})


def test_postgresql_trusts_public_authorities_too_if_it_checks_the_name(
    authority, monkeypatch, tmp_path
):
    def file_for(mode):
        env = {"SSL_CERT_FILE": str(authority.file), "PGSSLMODE": mode}
        return Path(conninfo_to_dict(conninfo("host=db", env))["sslrootcert"])

    def trusted_in(file):
        return set(ssl.create_default_context(cafile=file).get_ca_certs(binary_form=True))

    monkeypatch.setenv("HOME", str(tmp_path))
    usual = set(tls_context({}).get_ca_certs(binary_form=True))
    file_for("verify-full").unlink()  # as a cleaner of temporary files does

    assert trusted_in(file_for("verify-full")) == usual | trusted_in(authority.file)
    assert file_for("verify-ca") == authority.file
