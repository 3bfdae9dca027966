"""Turns the failures of NATS into errors that name their cause and its remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

import nats.errors
from nats.js.errors import ServiceUnavailableError

from pixrelay_shared.background import cancellable
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream import access

GRANT = (
    "Give the user the permissions that the manual's page on secured servers lists "
    "for its service, or for commands."
)

FENCE_ERRORS = (10071, 10164)
"""The codes of a fenced write that has lost: a wrong last sequence, and another in flight."""

# The server's limit, the account's, a stream's, and the disk's.
_NO_ROOM = ("insufficient", "resource limits exceeded", "maximum bytes", "no space left")
_REFUSED_LOGIN = ("authorization violation", "authentication expired", "authentication revoked")
_LOGIN = (
    f"Correct {access.URL}, or the password, creds file or nkey that goes with it. "
    "A running service reads a changed file by itself."
)
_CLIENT_CERT = f"Name a certificate that the server accepts in {access.CERT} and {access.KEY}."
# NATS tells most causes only in words.
_REMEDIES = {
    **dict.fromkeys(_REFUSED_LOGIN, _LOGIN),
    "mismatch": f"In {access.URL}, name the server as its certificate does.",
    "certificate has expired": "Renew the server's certificate, or correct this machine's clock.",
    "certificate verify failed": "Name the authority of the server's certificate in SSL_CERT_FILE.",
    "certificate": _CLIENT_CERT,
    "unknown ca": _CLIENT_CERT,
    "wrong version number": f"The server does not start with TLS, so unset {access.TLS_FIRST}.",
    "secure connection not available": "Turn TLS on in the server, or use nats:// without a "
    "client certificate.",
    "connections exceeded": "Raise the limit on connections. Each process needs up to two.",
    "maximum consumers": "Raise max_consumers, of the account and of the stream. The manual's "
    "page on secured servers says how many pixrelay needs.",
    "maximum number of streams": "Raise the account's max_streams. Each namespace needs two.",
    "not enabled for account": "Enable JetStream for the account of this user.",
}


class StoreFull(LogUnavailable):
    """NATS refused a message for want of room."""


class EventTooLarge(UsageError):
    """A message exceeds the server's `max_payload`, so a retry cannot succeed."""


class NotPermitted(LogUnavailable):
    """The NATS user lacks a permission. A retry succeeds once an operator has granted it."""

    def __init__(self, action: str, subject: str) -> None:
        super().__init__(
            f"NATS denies this user the permission to {action} to {subject}",
            remedy=GRANT,
        )


@contextmanager
def nats_errors(doing: str) -> Iterator[None]:
    """Turn NATS's failures in the block into `LogUnavailable` or `StoreFull`."""
    try:
        with cancellable():
            yield
    except (nats.errors.Error, TimeoutError) as error:
        cause = describe(error)
        if any(words in cause for words in _NO_ROOM):
            raise StoreFull(
                f"NATS's storage is full, found while {doing}: {cause}",
                remedy="Free disk space or raise max_file_store, then restart NATS. Or raise the "
                "account's or the stream's own limit. Unfinished work resumes by itself.",
            ) from error
        raise LogUnavailable(
            f"NATS failed while {doing}: {cause}",
            remedy=remedy_for(error)
            or "Check that the server runs with JetStream enabled and has free disk space, and "
            f"that {access.DOMAIN} names its domain if a leaf node lies between. If its disk was "
            "full, restart it. Unfinished work then resumes by itself.",
        ) from error


def describe(error: Exception) -> str:
    if isinstance(error, ServiceUnavailableError) and not error.description:
        return "no JetStream answers"
    return str(getattr(error, "description", None) or error) or "no answer"


def remedy_for(error: Exception) -> str:
    """Return the remedy for a cause that has its own, or else nothing."""
    cause = describe(error).lower()
    return next((remedy for words, remedy in _REMEDIES.items() if words in cause), "")


def is_refused_login(error: Exception) -> bool:
    return any(words in describe(error).lower() for words in _REFUSED_LOGIN)
