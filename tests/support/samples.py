"""Sample configs in PixivFlow's format: our own in configs/, and others' as extras.

Both sets have the same file names. test_samples.py checks that ours have every key of the others.
"""

import json
import re
from pathlib import Path

import pytest

from pixrelay_shared.config import Pixiv, Schedule, load_config
from tests.support.paths import OUTSIDE_DATA

OWN_CONFIGS = Path(__file__).with_name("configs")
OUTSIDE_CONFIGS = OUTSIDE_DATA / "configs"


def own_and_outside(name, own, outside):
    """Run a test with its argument `name` as `own`, and as an extra with it as `outside`."""
    extra = pytest.param(outside, id="outside", marks=pytest.mark.outside_data)
    return pytest.mark.parametrize(name, [pytest.param(own, id="own"), extra])


with_configs = own_and_outside("configs", OWN_CONFIGS, OUTSIDE_CONFIGS)


def read_json(path):
    return json.loads(path.read_bytes())


def load_sample(world, sample):
    """Give `world` this config, with only its hosts pointed at the test's receiver."""
    text = re.sub(
        r"https?://\w+\.invalid(:\d+)?", world.receiver.base_url, sample.read_text("utf-8")
    )
    path = world.directory / sample.name
    path.write_text(re.sub(r"/api/bot\d/", "/api/", text), "utf-8")
    world.env |= dict.fromkeys(re.findall(r"\$\{(?!PIXIV_)(\w+)\}", text), world.receiver.token)
    world.env |= {
        "PIXIV_REFRESH_TOKEN": world.pixiv.refresh_token,
        "PIXIV_CLIENT_ID": Pixiv().client_id,
        "PIXIV_CLIENT_SECRET": Pixiv().client_secret,
    }
    world.runtime.config = load_config(path, world.env).config
    return world.runtime.config


async def run_all_targets(world):
    """Run one slot with every target of the loaded config, and return their outcomes."""
    await world.restart()
    slot = await world.scheduler.triggers.one_off(Schedule(id="all", timeout=86_400_000))
    await world.consumers.settle()
    return world.outcome(slot.slot_id).targets
