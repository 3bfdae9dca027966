"""Makes the record of what an attempt sends. The log keeps it for ever, so it holds no secret."""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256

import httpx
import msgspec

from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.events.delivery import Sent
from pixrelay_shared.events.values import StoredFile

# Some receivers take their credential as a field, and then nothing else marks it as a secret.
_CREDENTIAL = re.compile(
    r"(token|secret|passw(or)?d|pwd|pass|auth|authorization|credentials?|signature|cookie)$"
    r"|(?<!idempotency)(?<!idempotency_)key$",
    re.IGNORECASE,
)
# An event has at most 1 MiB, and a template may repeat a long value.
_LONGEST_VALUE = 4096


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def sent_to(url: httpx.URL) -> Sent:
    """Describe a message that the log already holds as it is sent."""
    return Sent(origin=origin(url))


def sent_with(
    url: httpx.URL, fields: Mapping[str, object], files: Iterable[StoredFile], redactor: Redactor
) -> Sent:
    """Describe a message that is made from the config at the time of sending."""
    return Sent(
        origin=origin(url),
        fields=_masked_fields(msgspec.to_builtins(fields), redactor),
        files=tuple(file.name for file in files),
    )


def _masked_fields(fields: Mapping[str, object], redactor: Redactor) -> dict[str, object]:
    return {
        name: "***" if _CREDENTIAL.search(name) else _masked(value, redactor)
        for name, value in fields.items()
    }


def _masked(value: object, redactor: Redactor) -> object:
    match value:
        case dict():
            return _masked_fields(value, redactor)
        case list() | tuple():
            return [_masked(each, redactor) for each in value]
        case str():
            return _shortened(redactor.mask(value))
        case _:
            return value


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}… sha256:{sha256(text.encode()).hexdigest()}"
