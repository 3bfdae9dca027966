import re
from typing import Literal, get_args, get_origin

from pixrelay_shared.config import TEMPLATE_VARIABLES, Config
from pixrelay_shared.config.environment import OVERRIDES, PROXY_VARIABLES
from pixrelay_shared.config.reader import keys_of, unwrap
from pixrelay_shared.config.section import Section
from tests.support.paths import ROOT

MANUAL = ROOT / "docs/reference/configuration.md"


def key_paths(section, prefix=""):
    """The type of every key under `section`, blocks included, by its path."""
    paths = {}
    for key, field in keys_of(section).items():
        paths[prefix + key] = kind = unwrap(field.type)[0]
        step = {tuple: "[]", dict: ".<name>"}.get(get_origin(kind), "")
        inner = get_args(kind)[step == ".<name>"] if step else kind
        for member in get_args(inner) or [inner]:
            if isinstance(member, type) and issubclass(member, Section):
                paths |= key_paths(member, f"{prefix}{key}{step}.")
    return paths


def documented_keys():
    """A table's first column continues the path that its header gives, as in "`pixiv.`"."""
    for table in re.findall(r"(?:^\|.*\n)+", MANUAL.read_text("utf-8"), re.MULTILINE):
        header, *rows = (re.findall(r"`(.+?)`", row.split("|")[1]) for row in table.splitlines())
        yield from ("".join(header) + key for row in rows for key in row)


def test_the_manual_has_a_row_for_every_key():
    paths = key_paths(Config)
    blocks = {path.rpartition(".")[0].removesuffix("[]").removesuffix(".<name>") for path in paths}

    assert len(paths) > 150
    assert paths.keys() - blocks - set(documented_keys()) == set()


def test_the_manual_names_every_choice_override_and_template_variable():
    kinds = key_paths(Config).values()
    choices = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    names = [*choices, *OVERRIDES, *PROXY_VARIABLES, *TEMPLATE_VARIABLES]

    assert [name for name in names if f"`{name}`" not in MANUAL.read_text("utf-8")] == []
