"""`${NAME}` references to the environment, and `{{name}}` variables of field templates."""

import re
from collections.abc import Mapping

from pixrelay_shared.errors import PixrelayError

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

TEMPLATE_VARIABLE = re.compile(r"\{\{(\w+)\}\}", re.ASCII)
TEMPLATE_VARIABLES = (
    *("title", "seriesTitle", "displayTitle", "author", "pixivId", "workId", "link", "workTags"),
    *("spoiler", "xRestrict", "xRestrictLabel", "xRestrictTag"),
    *("bookmarkCount", "viewCount", "publishedDate", "language"),
    *("type", "targetId", "tag", "topic", "topicTag", "rankingDate"),
    *("scheduleId", "triggerSource", "slotId", "executionId", "slotName", "slotDate"),
    *("occurrenceAt", "idempotencyKey", "refetchRequestId"),
)


class UnsetVariable(PixrelayError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the config refers to ${{{name}}}, which is not set",
            remedy=f"Set {name} in the .env file, or in the environment and restart.",
        )
        self.name = name


def references(text: str) -> list[str]:
    """The names of the environment variables that `text` refers to."""
    return _REFERENCE.findall(text)


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace each `${NAME}`, in one pass. An empty variable is allowed, an unset one is not."""

    def lookup(reference: re.Match[str]) -> str:
        if (value := env.get(reference[1])) is None:
            raise UnsetVariable(reference[1])
        return value

    return _REFERENCE.sub(lookup, text)
