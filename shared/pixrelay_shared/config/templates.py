"""The `{{name}}` templates of a route's fields."""

from collections.abc import Mapping

from pixrelay_shared.config.variables import TEMPLATE_VARIABLE


def render(template: str, variables: Mapping[str, str]) -> str:
    """Fill in one pass, so that braces in a work's title stay text. Unknown names stay too."""
    return TEMPLATE_VARIABLE.sub(lambda match: variables.get(match[1], match[0]), template)
