"""The subscriptions: the URLs to which public events are posted, and their signing secrets."""

import re
from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

from msgspec import field

from pixrelay_shared.config.problems import Findings, did_you_mean, quoted
from pixrelay_shared.config.routes.base import Capabilities
from pixrelay_shared.config.section import (
    IDENTIFIER,
    NOT_EMPTY,
    SECRET,
    Headers,
    Positive,
    Section,
    Url,
    check_headers,
)
from pixrelay_shared.config.variables import references
from pixrelay_shared.events.base import short_name
from pixrelay_shared.events.catalogue import PUBLIC_TYPES

SECRET_PREFIX = "whsec_"
SECRET_FORM = f"{SECRET_PREFIX} and base64, such as `pixrelay subscriptions secret` prints"


class Subscription(Section, frozen=True, kw_only=True):
    """A URL that is posted the public events, signed as Standard Webhooks specifies."""

    # What a lane asks of any recipient. A subscriber recognises a resend by the event's id.
    deduplicates: ClassVar[bool] = True
    capabilities: ClassVar[Capabilities] = Capabilities()

    id: Annotated[str, IDENTIFIER]
    url: Url
    secret: Annotated[tuple[str, ...], SECRET, NOT_EMPTY]
    events: Annotated[tuple[str, ...], NOT_EMPTY] = ()
    start: Literal["now", "beginning"] = "now"
    headers: Headers = field(default_factory=dict)
    timeout_ms: Positive = 30_000
    renamed_from: Annotated[str | None, IDENTIFIER] = None

    @property
    def address(self) -> str:
        return self.url

    def wants(self, stored_as: str) -> bool:
        """Whether it takes public events of this type. `events` may give either name of one."""
        return not self.events or short_name(stored_as) in map(short_name, self.events)

    def advise(self, env: Mapping[str, str], findings: Findings) -> None:
        """Warn about a variable that holds something other than signing secrets."""
        for name in (name for text in self.secret for name in references(text)):
            if not all(map(signing_key, split_secrets(env.get(name, "")))):
                findings.warn(f"${name}", f"must be {SECRET_FORM}")


def split_secrets(text: str) -> list[str]:
    """Split a value that holds several secrets, as it does during a rotation."""
    return re.findall(r"[^\s,]+", text)


def signing_key(secret: str) -> bytes | None:
    """Decode a secret as the subscribers' libraries do, or return None if it is malformed."""
    encoded = secret.removeprefix(SECRET_PREFIX).rstrip("=")
    try:
        return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True) or None
    except ValueError:
        return None


def check_subscriptions(
    subscriptions: Sequence[Subscription], routes: Sequence[str], findings: Findings
) -> None:
    names = sorted(map(short_name, PUBLIC_TYPES))
    taken = {each.id for each in subscriptions}
    for index, each in enumerate(subscriptions):
        path = f"subscriptions[{index}]"
        if each.id in routes:  # lists, commands and metrics name both in one column
            findings.error(f"{path}.id", f"{quoted(each.id)} is taken by a route")
        if former := each.renamed_from:
            if former in taken:  # only one subscription can get that id's waiting events
                problem = f"{quoted(former)} is still an id, or another entry's renamedFrom"
                findings.error(f"{path}.renamedFrom", problem)
            taken.add(former)
        for position, name in enumerate(map(short_name, each.events)):
            if name not in names:
                expected = f"must be one of {', '.join(names)}, not {quoted(name)}"
                findings.error(f"{path}.events[{position}]", expected + did_you_mean(name, names))
        for text in each.secret:
            keys = [signing_key(secret) for secret in split_secrets(text)]
            if not references(text) and not (keys and all(keys)):
                findings.error(f"{path}.secret", f"must be {SECRET_FORM}")
        check_headers(each.headers, f"{path}.headers", findings)
