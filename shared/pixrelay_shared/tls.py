"""Decides which certificate authorities every outgoing connection trusts."""

import atexit
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

AUTHORITY_VARIABLE = "SSL_CERT_FILE"

_bundles: dict[Path, Path] = {}


def authority_file(env: Mapping[str, str]) -> Path | None:
    """The file of private authorities that `SSL_CERT_FILE` names, if it can be used."""
    name = env.get(AUTHORITY_VARIABLE, "").strip()
    return Path(name) if name and not _flaw(name) else None


def authority_warning(env: Mapping[str, str]) -> str | None:
    """Say why `SSL_CERT_FILE` is ignored. That is no error, since other programs set it too."""
    name = env.get(AUTHORITY_VARIABLE, "").strip()
    if name and (flaw := _flaw(name)):
        return f"is ignored, because {name} {flaw}; name a readable PEM file, and restart"
    return None


def tls_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """The context that clients share, since building one takes about 40 ms. Do not change it."""
    return _shared_context(authority_file(env))


def new_tls_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """A context with the same authorities, for a caller that adds a client certificate."""
    return _build(authority_file(env))


def bundle_with(authorities: Path) -> Path:
    """A temporary file of these and the usual authorities, for a library that takes no context."""
    # A cleaner of temporary files may remove it while a service runs.
    if authorities not in _bundles or not _bundles[authorities].exists():
        usual = _shared_context(None).get_ca_certs(binary_form=True)
        pem = "".join(map(ssl.DER_cert_to_PEM_cert, usual)).encode() + authorities.read_bytes()
        with NamedTemporaryFile(prefix="pixrelay-", suffix=".pem", delete=False) as bundle:
            atexit.register(Path(bundle.name).unlink, missing_ok=True)
            bundle.write(pem)
        _bundles[authorities] = Path(bundle.name)
    return _bundles[authorities]


@lru_cache(maxsize=4)
def _flaw(name: str) -> str | None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(name)
    except ssl.SSLError:
        return "holds no certificate"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return None


def _build(authorities: Path | None) -> ssl.SSLContext:
    """Trust Mozilla's authorities, the system's, and those in the file.

    OpenSSL lets the variable replace the others, and Pixiv could then not be reached.
    """
    import httpx  # most commands make no request, and start faster without it

    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    if authorities is not None:
        with suppress(OSError):  # it has gone since the start, so its servers will be refused
            context.load_verify_locations(authorities)
    return context


_shared_context = lru_cache(maxsize=4)(_build)
