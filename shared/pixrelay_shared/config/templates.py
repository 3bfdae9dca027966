"""The `{{name}}` templates of a route's fields."""

import re
from collections.abc import Mapping

from pixrelay_shared.config.problems import Findings, did_you_mean
from pixrelay_shared.events.values import FieldValue

PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}", re.ASCII)
TEMPLATE_VARIABLES = (
    *("title", "seriesTitle", "displayTitle", "author", "pixivId", "workId", "link", "workTags"),
    *("spoiler", "xRestrict", "xRestrictLabel", "xRestrictTag"),
    *("bookmarkCount", "viewCount", "publishedDate", "language"),
    *("type", "targetId", "tag", "topic", "topicTag", "rankingDate"),
    *("scheduleId", "triggerSource", "slotId", "executionId", "slotName", "slotDate"),
    *("occurrenceAt", "idempotencyKey", "refetchRequestId"),
)


def render(template: str, variables: Mapping[str, str]) -> str:
    """Fill in the template in one pass, so that braces in a work's title stay text."""
    return PLACEHOLDER.sub(lambda match: variables.get(match[1], match[0]), template)


def check_templates(fields: Mapping[str, FieldValue], path: str, findings: Findings) -> None:
    for name, value in fields.items():
        # TelePost refuses a submission whose refetch id is not a UUID.
        report = findings.error if name == "refetch_request_id" else findings.warn
        template = ",".join(value) if isinstance(value, tuple) else str(value)
        for found in re.finditer(r"\{\{([^{}]*)\}\}", template):
            if not PLACEHOLDER.fullmatch(found[0]) or found[1] not in TEMPLATE_VARIABLES:
                hint = did_you_mean(found[1], TEMPLATE_VARIABLES)
                report(f"{path}.{name}", f"{found[0]} is not a template variable{hint}")
