"""The reference names every endpoint, and its recipes work when they are pasted."""

import asyncio
import os
import re
from datetime import UTC, datetime

from tests.manual.pages import code_blocks, sections
from tests.scheduler.web.api.v1.operations import OPERATIONS
from tests.support.api import served_on_loopback
from tests.support.paths import ROOT
from tests.support.receiver import error
from tests.support.world import target

PAGE = ROOT / "docs/reference/api.md"


def test_the_reference_names_every_endpoint():
    cells = re.findall(r"^\| (`/.*?) \|", PAGE.read_text("utf-8"), re.MULTILINE)
    named = {f"/api/v1{path}" for cell in cells for path in re.findall("`(.*?)`", cell)}

    assert named == {route.split()[1] for route in OPERATIONS}


async def test_the_recipes_work_when_pasted(world, api):
    world.configure(target(id="landscape", limit=2))
    world.clock.advance((datetime.now(UTC) - world.clock.now()).total_seconds())
    world.add(id=111111, title="Dawn")
    world.add(id=123456, title="Dusk")
    world.add(id=654321)
    world.receiver.answer(error(400, "invalid_tags"))
    slot_id = (await world.run()).slot_id
    [prelude, *recipes] = [code for _, code in code_blocks(sections(PAGE)["Recipes"])]

    async with served_on_loopback(world) as url:
        assert prelude.count("http://127.0.0.1:8090") == 1
        prelude = prelude.replace("http://127.0.0.1:8090", url)
        printed = [await paste(prelude + recipe, world.env) for recipe in recipes]

    assert printed == [
        ["123456\tDusk\tconfirmed", "111111\tDawn\tdead"],
        ['{"route":"bot","status":"confirmed","verdict":null}'],
        [slot_id],
        ["on_its_way"],
        ["true"],
        ["1"],
        [f"daily@2026-01-0{day}T1000" for day in (2, 3, 4)],
    ]


async def paste(script, env):
    shell = await asyncio.create_subprocess_exec(
        "sh", "-ec", script, env=env | {"PATH": os.environ["PATH"]}, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await shell.communicate()
    assert shell.returncode == 0, script
    return output.decode().splitlines()
