"""Secrets are read again from their files, apart from the config."""

import json
import os
from itertools import count

import pytest
from structlog.testing import capture_logs

from pixrelay.hosting.data_dir import save_token
from pixrelay.hosting.reload import Reloader
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_scheduler.web.api.auth import require_manual_token, require_trigger_token
from pixrelay_shared.web.app import Refusal
from pixrelay_shared.web.tokens import require_admin_token, require_read_token
from tests.support.memory import memory_runtime

SECRETS = {
    "PIXIV_REFRESH_TOKEN": "first-pixiv-token",
    "BOT_TOKEN": "first-bot-token",
    "PROXY_PASSWORD": "first-password",
    "SCHEDULER_TRIGGER_TOKEN": "old",
    "PIXIVFLOW_REFETCH_TOKEN": "old",
    "PIXRELAY_ADMIN_TOKEN": "old",
    "PIXRELAY_READ_TOKEN": "old",
}


class Pod:
    """A process's settings, with its secrets mounted as Kubernetes mounts them."""

    def __init__(self, directory, secrets):
        self.directory, self.mount = directory, directory / "secrets"
        self.config_file = directory / "config.json"
        self._secrets, self._versions = dict(secrets), count()
        self.mount.mkdir()
        self.rotate()
        for name in secrets:
            (self.mount / name).symlink_to(f"..data/{name}")
        lines = (f"{name}_FILE={self.mount / name}\n" for name in secrets)
        (directory / ".env").write_text("".join(lines))
        self.configure()

    def rotate(self, **secrets):
        self._secrets |= secrets
        version = self.mount / f"..{next(self._versions)}"
        version.mkdir()
        for name, value in self._secrets.items():
            if value is not None:
                (version / name).write_text(value)
                os.utime(version / name, (0, 0))
        (self.mount / "..new").symlink_to(version.name)
        (self.mount / "..new").replace(self.mount / "..data")

    def configure(self, **keys):
        route = {"type": "webhook", "url": "http://127.0.0.1:9/hook", "token": "${BOT_TOKEN}"}
        proxy = {"enabled": True, "host": "127.0.0.1", "port": 9, "password": "${PROXY_PASSWORD}"}
        document = {
            "targets": [],
            "network": {"proxy": proxy},
            "delivery": {"targets": {"bot": route}},
            "schedulerRuntime": {"watchConfig": False},
        }
        self.config_file.write_text(json.dumps(document | keys))

    def start(self):
        self.settings = load_settings(PathOptions(self.config_file), needs_pixiv=True)
        self.runtime, self.steps_run = memory_runtime(self.settings.config), 0
        self.runtime.env = self.env = self.settings.env
        self.reloader = Reloader(self.runtime, self.settings, [self._step])
        self.runtime.reread_secrets = self.reloader.reread_secrets
        return self

    async def hang_up(self):
        self.reloader.request()
        await self.reloader.poll()

    async def _step(self):
        self.steps_run += 1


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path, SECRETS).start()


async def test_a_swap_of_symlinks_renews_each_secret_while_the_config_is_not_watched(pod):
    pod.configure(logLevel="debug")
    pod.rotate(
        PIXIV_REFRESH_TOKEN="other-pixiv-token\n", BOT_TOKEN="other-bot-token", PROXY_PASSWORD="new"
    )

    await pod.reloader.poll()
    await pod.reloader.poll()

    config = pod.runtime.config
    assert config.pixiv.refresh_token == "other-pixiv-token"
    assert (pod.env["BOT_TOKEN"], config.network.proxy.password) == ("other-bot-token", "new")
    assert (config.log_level, pod.steps_run) == ("info", 1)


async def test_a_refused_config_holds_back_no_secret_and_stays_refused(pod):
    pod.config_file.write_text("{ not a config")
    await pod.hang_up()
    pod.rotate(BOT_TOKEN="other-bot-token")

    await pod.reloader.poll()

    assert pod.env["BOT_TOKEN"] == "other-bot-token"
    assert "not valid JSON" in pod.reloader.refusal


@pytest.mark.parametrize("content", [None, "", "\n", "short"])
async def test_an_unusable_file_keeps_the_old_secret_and_holds_back_nothing(pod, content):
    pod.rotate(PIXIV_REFRESH_TOKEN=content, BOT_TOKEN="other-bot-token")
    pod.configure(logLevel="debug")

    await pod.hang_up()

    config = pod.runtime.config
    assert (config.pixiv.refresh_token, pod.reloader.refusal) == ("first-pixiv-token", "")
    assert (config.log_level, pod.env["BOT_TOKEN"]) == ("debug", "other-bot-token")


@pytest.mark.parametrize("content", [None, "", "short"])
async def test_a_file_that_stays_unusable_is_reported_once_until_it_is_mended(pod, content):
    pod.rotate(PIXIV_REFRESH_TOKEN=content)
    with capture_logs() as lines:
        for _ in range(5):
            await pod.reloader.poll()
            pod.runtime.clock.advance(6)
    assert [line["log_level"] for line in lines] == ["error"]
    assert "PIXIV_REFRESH_TOKEN keeps its old value" in pod.reloader.refusal

    pod.rotate(PIXIV_REFRESH_TOKEN="other-pixiv-token")
    await pod.reloader.poll()

    assert pod.runtime.config.pixiv.refresh_token == "other-pixiv-token"
    assert pod.reloader.refusal == ""


async def test_a_variable_that_a_reload_names_comes_from_its_file(pod):
    (pod.directory / "late").write_text("late-token")
    with (pod.directory / ".env").open("a") as dotenv:
        dotenv.write(f"LATE_FILE={pod.directory / 'late'}\n")
    route = {"type": "webhook", "url": "http://127.0.0.1:9/hook", "token": "${LATE}"}
    pod.configure(delivery={"targets": {"bot": route}})

    await pod.hang_up()
    assert (pod.env["LATE"], pod.env.get("BOT_TOKEN")) == ("late-token", None)

    (pod.directory / "late").write_text("later-token")
    await pod.reloader.poll()
    assert pod.env["LATE"] == "later-token"


async def test_a_new_pixiv_token_in_the_config_holds_back_no_other_change(tmp_path):
    pod = Pod(tmp_path, {})
    pod.configure(pixiv={"refreshToken": "first-pixiv-token"})
    pod.start().configure(pixiv={"refreshToken": "other-pixiv-token"}, logLevel="debug")

    await pod.hang_up()

    config = pod.runtime.config
    assert (config.pixiv.refresh_token, config.log_level) == ("other-pixiv-token", "debug")


async def test_a_token_that_a_login_saves_is_taken_up(tmp_path):
    save_token(tmp_path / "data" / "pixrelay", "first-saved-token")
    pod = Pod(tmp_path, {}).start()
    await pod.reloader.poll()
    assert pod.steps_run == 0

    save_token(pod.settings.data_dir, "other-saved-token")
    await pod.reloader.poll()

    assert (pod.runtime.config.pixiv.refresh_token, pod.steps_run) == ("other-saved-token", 1)


@pytest.mark.parametrize(
    ("name", "require"),
    [
        ("SCHEDULER_TRIGGER_TOKEN", require_trigger_token),
        ("PIXIVFLOW_REFETCH_TOKEN", require_manual_token),
        ("PIXRELAY_ADMIN_TOKEN", require_admin_token),
        ("PIXRELAY_READ_TOKEN", require_read_token),
    ],
)
def test_accepted_tokens_overlap_from_the_moment_that_the_file_changes(pod, name, require):
    def accepts(token):
        try:
            require({"authorization": f"Bearer {token}"}, pod.runtime)
        except Refusal:
            return False
        return True

    def accepted():
        return [token for token in ("old", "new,too", "new", "") if accepts(token)]

    if require is require_read_token:
        pod.rotate(PIXRELAY_ADMIN_TOKEN="another")
    assert accepted() == ["old"]
    pod.rotate(**{name: "new,too \r\n\r\nold\r\n"})
    assert accepted() == ["old", "new,too"]
    pod.rotate(**{name: "new,too\n"})
    assert accepted() == ["new,too"]


def test_a_missing_read_token_is_off_until_its_file_comes(tmp_path):
    pod, reader = Pod(tmp_path, SECRETS | {"PIXRELAY_READ_TOKEN": None}).start(), "Bearer late"
    with pytest.raises(Refusal):
        require_read_token({"authorization": reader}, pod.runtime)

    pod.rotate(PIXRELAY_READ_TOKEN="late")

    require_read_token({"authorization": reader}, pod.runtime)
    [warning] = pod.settings.loaded.warnings
    assert str(warning).startswith("$PIXRELAY_READ_TOKEN: is off until the file")


def test_a_variable_beside_its_file_draws_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "left-over")

    pod = Pod(tmp_path, SECRETS).start()

    warnings = [str(each) for each in pod.settings.loaded.warnings]
    assert warnings == ["$BOT_TOKEN: is ignored, because BOT_TOKEN_FILE is set too"]
    assert pod.env["BOT_TOKEN"] == "first-bot-token"
