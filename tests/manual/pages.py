"""Reads the manual's Markdown, and pastes its configs as a reader would."""

import json
import re

from pixrelay.main import main
from pixrelay_shared.config.formats import parse
from tests.support.paths import ROOT

READMES = sorted(ROOT.glob("README*.md"))
PAGES = [*READMES, *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def code_blocks(text):
    """Return the language and the content of each fenced block."""
    return _BLOCK.findall(text)


def prose(text):
    return _BLOCK.sub("", text)


def sections(page):
    """Return the text under each second-level heading, by that heading."""
    first, *rest = re.split(r"^## (.+)\n", page.read_text("utf-8"), flags=re.MULTILINE)
    return {"": first} | dict(zip(rest[::2], rest[1::2], strict=True))


def paste(keys, directory):
    """Put top-level keys into the config that `pixrelay init` writes, and return its path."""
    assert main(["init", str(directory)]) == 0
    path = directory / "config/standalone.config.json"
    starter, pasted = parse(path.read_text("utf-8"), ".json"), parse(f"{{{keys}}}", ".json")
    path.write_text(json.dumps(starter | pasted))
    return path
