"""The least permissions on NATS, read from the manual so that the tests use what it prints."""

import yaml

from tests.manual.pages import code_blocks
from tests.support.paths import ROOT

_PAGE = (ROOT / "docs/guides/secured-servers.md").read_text("utf-8")

[CONFIG] = [code for _, code in code_blocks(_PAGE) if code.startswith("SCHEDULER:")]
"""The block as it goes into the server's config. It is valid YAML too."""


def permissions(role, namespace="pixrelay"):
    """Return one of its lists, such as "DELIVERY", for this namespace."""
    return yaml.safe_load(CONFIG.replace("pixrelay", namespace))[role]
