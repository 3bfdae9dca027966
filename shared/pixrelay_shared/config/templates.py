"""The `{{name}}` templates of a route's fields."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}", re.ASCII)


def render(template: str, variables: Mapping[str, str]) -> str:
    """Fill in one pass, so that braces in a work's title stay text. Unknown names stay too."""
    return _PLACEHOLDER.sub(lambda match: variables.get(match[1], match[0]), template)
