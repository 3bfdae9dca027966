"""The manual shows only commands and flags that exist, and its reference names them all."""

import re

import pytest

from pixrelay.main import _app
from tests.manual.pages import PAGES, code_blocks, name_of, prose, sections
from tests.support.paths import ROOT

REFERENCE = ROOT / "docs/reference/commands.md"
_FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def flags_by_command(app, path=()):
    """Map the words of each command, such as ("slots", "show"), to its flags."""
    arguments = app.assemble_argument_collection() if app.default_command else []
    names = {name for argument in arguments for name in argument.names}
    found = {path: {name for name in names if re.match(r"--(?!no-|empty-)", name)}}
    for name in app:
        if not name.startswith("-"):
            found |= flags_by_command(app[name], (*path, name))
    return found


@pytest.fixture(scope="module")
def commands():
    return flags_by_command(_app([]))


def shown_in(text):
    """Return what follows `pixrelay` in each code span and each line of a shell block."""
    lines = re.findall(r"`([^`\n]+)`", prose(text))
    for language, code in code_blocks(text):
        if language in ("sh", "console"):
            lines += [line.partition(" #")[0] for line in code.splitlines()]
    start = r"""(?:^\s*|\$ |/bin/|&& |="|-- |exec \w+ )pixrelay ([^|&;"]+)"""
    return [found.strip() for line in lines for found in re.findall(start, line)]


def parse(line, commands):
    """Return the command's words and its flags. A word that is no command is kept too."""
    path = ()
    for word in line.split():
        has_subcommands = any(other[:-1] == path for other in commands if other)
        if not (has_subcommands and re.fullmatch(r"[a-z][a-z-]*", word)):
            break
        path += (word,)
    return path, set(re.findall(_FLAG, line)) - {"--help", "--version"}


def wrong(lines, commands):
    parsed = {line: parse(line, commands) for line in lines}
    return [
        line
        for line, (path, flags) in parsed.items()
        if path not in commands or flags - commands[path]
    ]


def reference_rows():
    """Return the commands in the first column of the reference's table."""
    cells = re.findall(r"^\| (`.+?`) \|", sections(REFERENCE)[""], re.MULTILINE)
    return re.findall(r"`(.+?)`", " ".join(cells))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_that_a_page_shows_exists(page, commands):
    assert wrong(shown_in(page.read_text("utf-8")), commands) == []


def test_a_wrong_command_or_flag_is_reported(commands):
    text = "`pixrelay slot`, `pixrelay slots shw ID`\n```sh\npixrelay up\npixrelay run --dry\n```"

    assert wrong(shown_in(text), commands) == ["slot", "slots shw ID", "run --dry"]


def test_the_reference_lists_exactly_the_commands(commands):
    listed = {parse(row, commands)[0] for row in reference_rows()}
    optional = {
        (),
        ("audit",),
        ("alerts",),
        ("config",),
        *(path for path in commands if path[-1:] == ("list",)),
    }

    assert wrong(reference_rows(), commands) == []
    assert listed == commands.keys() - optional


def test_the_reference_names_every_flag(commands):
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))

    assert set().union(*commands.values()) - set(re.findall(_FLAG, text)) == set()
