"""Decides which certificate authorities every outgoing connection trusts."""

import ssl
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import httpx

from pixrelay_shared.errors import UsageError

AUTHORITY_VARIABLE = "SSL_CERT_FILE"


def authority_file(env: Mapping[str, str]) -> Path | None:
    """The file of private authorities that `SSL_CERT_FILE` names, if it is set."""
    name = env.get(AUTHORITY_VARIABLE, "").strip()
    return Path(name) if name else None


def tls_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """The context that clients share, since building one takes about 40 ms. Do not change it."""
    return _shared_context(authority_file(env))


def new_tls_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """A context with the same authorities, for a caller that adds a client certificate."""
    return _build(authority_file(env))


def _build(authorities: Path | None) -> ssl.SSLContext:
    """Trust Mozilla's authorities, the system's, and those in the file.

    OpenSSL lets the variable replace the others, and Pixiv could then not be reached.
    """
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    if authorities is not None:
        try:
            context.load_verify_locations(authorities)
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UsageError(
                f"cannot use {authorities}, which {AUTHORITY_VARIABLE} names: {cause}",
                remedy="Name a readable PEM file, with a line -----BEGIN CERTIFICATE-----.",
            ) from None
    return context


_shared_context = lru_cache(maxsize=4)(_build)
