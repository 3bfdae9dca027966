"""Which refresh token goes to Pixiv, when Pixiv or the operator has replaced it."""

import pytest
from structlog.testing import capture_logs

from pixrelay.hosting.data_dir import TokenFile, read_token, save_token
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.pixiv.errors import AuthFailed
from pixrelay_shared.config import Config, Network, Pixiv
from tests.support.clock import FakeClock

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
    async with account("configured-and-dead") as service:
        with pytest.raises(AuthFailed):
            await use(service, pixiv)

        renewed = Pixiv(refresh_token=pixiv.refresh_token)
        await service.reconfigure(Config(targets=(), pixiv=renewed, network=UNPACED))

        await use(service, pixiv)
    tokens = [each.form["refresh_token"] for each in pixiv.requests if "refresh_token" in each.form]
    assert tokens == ["configured-and-dead", pixiv.refresh_token]
