import json

import pytest

from pixrelay_shared.config import ConfigError, load_config

TOKEN = "a-refresh-token"


@pytest.fixture
def load(tmp_path):
    """Load a dict, text or bytes as a config, with a refresh token unless `env` replaces it."""

    def load(content, env=None, *, name="config.json", **options):
        if isinstance(content, dict):
            content = json.dumps({"targets": []} | content)
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(file, {"PIXIV_REFRESH_TOKEN": TOKEN} | (env or {}), **options)

    return load


@pytest.fixture
def errors(load):
    def errors(*args, **options):
        with pytest.raises(ConfigError) as raised:
            load(*args, **options)
        return {problem.path: problem.message for problem in raised.value.problems}

    return errors


@pytest.fixture
def warnings(load):
    return lambda *args, **options: {w.path: w.message for w in load(*args, **options).warnings}
