import json

import pytest

from pixrelay_shared.config import load_config
from pixrelay_shared.config.digest import config_digest
from tests.support.deployment import target


@pytest.fixture
def digest(tmp_path):
    def of(*, secret="first-secret", cron="0 9 * * *", tag="sea", env=None, directory="here"):
        url = f"http://{secret}.invalid/{secret}"
        routes = {
            "telepost": {"type": "httpMultipart", "url": url, "headers": {"X-Key": secret}},
            "hook": {"type": "webhook", "url": url, "token": secret, "signingSecret": secret},
        }
        document = {
            "pixiv": {"clientSecret": secret},
            "schedules": [{"id": "daily", "enabled": True, "cron": cron}],
            "targets": [target(tag=tag)],
            "delivery": {"targets": routes},
        }
        path = tmp_path / directory / "config.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return config_digest(load_config(path, env or {}, needs_pixiv=False).config)

    return of


def test_another_cron_or_target_is_another_config(digest):
    assert len({digest(), digest(cron="0 10 * * *"), digest(tag="sky")}) == 3


def test_the_digest_cannot_confirm_a_guess_at_a_secret(digest):
    assert digest(secret="second-secret") == digest()


def test_what_each_process_sets_for_itself_does_not_count(digest):
    env = {
        "PIXIV_REFRESH_TOKEN": "r" * 43,
        "SCHEDULER_TRIGGER_TOKEN": "token",
        "PORT": "9000",
        "PIXIV_LOG_LEVEL": "debug",
        "PIXIV_DOWNLOAD_DIR": "/downloads",
        "HTTPS_PROXY": "http://user:password@127.0.0.1:1",
    }

    assert digest(env=env, directory="elsewhere") == digest()
