"""Which refresh token goes to Pixiv, when Pixiv or the operator has replaced it."""

import httpx
import pytest
from structlog.testing import capture_logs

from pixrelay.hosting.data_dir import TokenFile, read_token, save_token
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.pixiv.errors import AuthFailed
from pixrelay_shared.config import Config, Network, Pixiv, Proxy
from tests.scheduler.pixiv.proxy import LoopbackProxy
from tests.support.clock import FakeClock
from tests.support.memory import memory_runtime

UNPACED = Network(request_pacing_ms=0)


@pytest.fixture
def account(pixiv, tmp_path):
    def account(token, data_dir=tmp_path):
        options = {"env": {}, "clock": FakeClock(), "base_url": pixiv.url}
        return PixivAccount(
            Pixiv(refresh_token=token), UNPACED, store=TokenFile(data_dir), **options
        )

    return account


async def use(account, pixiv):
    """Make a request for which the account must present its refresh token."""
    pixiv.expire_tokens()
    await account.session().detail("illustration", pixiv.add_illust().id)


async def test_a_rotated_token_outlives_the_process_and_serves_the_others(account, pixiv, tmp_path):
    configured = pixiv.refresh_token
    pixiv.rotate_refresh_tokens()

    async with account(configured) as service, account(configured) as command:
        for each in (service, command, service):
            await use(each, pixiv)

    assert read_token(tmp_path) == pixiv.refresh_token != configured
    assert not any(configured in file.read_text() for file in tmp_path.iterdir())
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


async def test_a_newly_configured_token_wins_over_a_rotated_one(account, pixiv, tmp_path):
    TokenFile(tmp_path).save("configured-before", "rotated-before")

    async with account(pixiv.refresh_token) as restarted:
        await use(restarted, pixiv)

    assert read_token(tmp_path) == "rotated-before"


async def test_a_token_that_a_login_saved_does_not_replace_a_configured_one(
    account, pixiv, tmp_path
):
    save_token(tmp_path, pixiv.refresh_token)

    async with account("configured-and-dead") as service:
        with pytest.raises(AuthFailed):
            await use(service, pixiv)


async def test_a_rotated_token_that_cannot_be_saved_still_serves(account, pixiv, tmp_path):
    (tmp_path / "file").touch()
    pixiv.rotate_refresh_tokens()

    async with account(pixiv.refresh_token, tmp_path / "file") as service:
        with capture_logs() as lines:
            await use(service, pixiv)
        await use(service, pixiv)

    assert "which a restart will lose" in lines[0]["event"]


async def test_a_new_token_is_presented_at_once_after_a_refusal(account, pixiv):
    def configured(token):
        return Config(targets=(), pixiv=Pixiv(refresh_token=token), network=UNPACED)

    runtime = memory_runtime(configured("configured-and-dead"))
    async with account("configured-and-dead") as service:
        service.follow(runtime)
        with pytest.raises(AuthFailed):
            await use(service, pixiv)

        renewed = configured(pixiv.refresh_token)
        runtime.reread_secrets = lambda: setattr(runtime, "config", renewed)

        await use(service, pixiv)
    tokens = [each.form["refresh_token"] for each in pixiv.requests if "refresh_token" in each.form]
    assert tokens == ["configured-and-dead", pixiv.refresh_token]


async def test_a_new_password_of_the_proxy_is_used_for_the_next_request(account, pixiv):
    login, runtime = Pixiv(refresh_token=pixiv.refresh_token), memory_runtime(None)

    async with (
        LoopbackProxy(httpx.URL(pixiv.url).port) as server,
        account(pixiv.refresh_token) as service,
    ):
        service.follow(runtime)
        for password in ("old", "new"):
            address = {"enabled": True, "host": "127.0.0.1", "port": server.port}
            network = Network(proxy=Proxy(**address, username="me", password=password))
            runtime.config = Config(targets=(), pixiv=login, network=network)
            await use(service, pixiv)

    assert list(dict.fromkeys(login for _, login in server.asked_for)) == ["me:old", "me:new"]
