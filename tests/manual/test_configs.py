"""Every config that the manual offers loads with no error and no warning."""

import re

import pytest

from pixrelay.main import main
from pixrelay_shared.config import load_config
from pixrelay_shared.config.formats import parse
from tests.manual.pages import PAGES, READMES, code_blocks, name_of, paste, sections


def configs():
    """Yield keys to paste, and whole YAML files. The reference's JSON shows other things."""
    for page in PAGES:
        is_guide = page in READMES or page.parent.name == "guides"
        for heading, text in sections(page).items():
            for language, code in code_blocks(text):
                is_file = language == "yaml" and re.search(r"^targets:", code, re.MULTILINE)
                if is_file or language == "jsonc" or (is_guide and language == "json"):
                    yield pytest.param(language, code, id=f"{name_of(page)}: {heading}")


CONFIGS = list(configs())


def warnings_of(path):
    names = re.findall(r"\$\{(\w+)\}", path.read_text("utf-8"))
    env = dict.fromkeys([*names, "PIXIV_REFRESH_TOKEN", "SCHEDULER_TRIGGER_TOKEN"], "a-long-value")
    env |= {name: "http://127.0.0.1:9" for name in names if "URL" in name}
    env |= {name: "whsec_c2VjcmV0" for name in names if "SECRET" in name}
    env |= {"TELEGRAM_BOT_TOKEN": "1:" + "a" * 35, "TELEGRAM_CHAT_ID": "@landscapes"}
    env |= {"DISCORD_WEBHOOK_URL": "http://127.0.0.1:9/api/webhooks/1/token"}
    return [warning.path for warning in load_config(path, env).warnings]


@pytest.mark.parametrize(("language", "code"), CONFIGS)
def test_a_config_loads_cleanly(language, code, tmp_path):
    if language == "yaml":
        path = tmp_path / "config.yaml"
        path.write_text(code, "utf-8")
    else:
        path = paste(code, tmp_path)

    assert warnings_of(path) == []


def test_every_block_of_keys_ends_so_that_more_may_follow():
    blocks = (each.values for each in CONFIGS)

    assert {code[-2:] for language, code in blocks if language != "yaml"} == {",\n"}


@pytest.mark.parametrize("to", ["telepost", "telegram", "discord"])
def test_a_key_may_be_pasted_at_the_end_of_a_starter(to, tmp_path):
    assert main(["init", str(tmp_path), "--to", to]) == 0
    starter = (tmp_path / "config/standalone.config.json").read_text("utf-8")

    pasted = starter.removesuffix("}\n") + '"language": "en",\n}\n'

    assert parse(pasted, ".json")["language"] == "en"


def test_the_configs_are_found():
    assert len(CONFIGS) >= 12


def test_a_misspelt_key_is_reported(tmp_path):
    assert warnings_of(paste('"blocklst": {},', tmp_path)) == ["blocklst"]
