"""The least permissions on NATS, read from the manual so that the tests use what it prints."""

import yaml

from tests.manual.pages import code_blocks
from tests.support.paths import ROOT

_PAGE = (ROOT / "docs/guides/secured-servers.md").read_text("utf-8")

[CONFIG] = [code for _, code in code_blocks(_PAGE) if code.startswith("authorization:")]
"""The block as it goes into the server's config. It is valid YAML too."""


def permissions(role, namespace="pixrelay"):
    """Return the lists of one of its users, such as "delivery", for this namespace."""
    users = yaml.safe_load(CONFIG.replace("pixrelay", namespace))["authorization"]["users"]
    return {user["user"]: user["permissions"] for user in users}[role]
