"""`NAME_FILE` gives a secret variable its value."""

import pytest

from pixrelay_shared.config import read_environment
from pixrelay_shared.config.secret_files import SECRET_VARIABLES
from pixrelay_shared.errors import UsageError
from tests.support.paths import ROOT


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config.json"
    path.write_text('{"headers": {"Authorization": "Bearer ${BOT_TOKEN}"}} // ${RETIRED}')
    return path


@pytest.mark.parametrize("name", ["PIXIV_REFRESH_TOKEN", "PIXRELAY_NATS_URL", "BOT_TOKEN"])
def test_a_secret_comes_from_its_file_which_wins(config, tmp_path, name):
    (tmp_path / "secret").write_text("from-the-file\n")
    (tmp_path / ".env").write_text(f"{name}=stale\n{name}_FILE={tmp_path}/secret\n")

    assert read_environment(config)[name] == "from-the-file"


@pytest.mark.parametrize("name", ["COMPOSE", "SSL_CERT", "RETIRED"])
def test_the_file_of_an_unrelated_variable_is_not_read(config, tmp_path, name):
    (tmp_path / ".env").write_text(f"{name}_FILE={tmp_path}/absent\n")

    assert name not in read_environment(config)


def test_a_missing_file_is_an_error_that_names_the_variable(config, tmp_path):
    (tmp_path / ".env").write_text(f"BOT_TOKEN_FILE={tmp_path}/absent\n")

    with pytest.raises(UsageError, match="BOT_TOKEN_FILE names: No such file"):
        read_environment(config)


def test_the_manual_names_each_variable_that_can_come_from_a_file():
    manual = (ROOT / "docs/reference/secrets.md").read_text("utf-8")

    assert [name for name in SECRET_VARIABLES if f"`{name}`" not in manual] == []
