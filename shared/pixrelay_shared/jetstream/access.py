"""Reads where NATS is, how to log in to it, and how to secure the connection.

The variables and their files are read for each new connection, so credentials rotate with no
restart. nats-py would read most of them once, and takes a URL's password without decoding it.
"""

import re
import ssl
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pixrelay_shared.config.formats import BadFile, read_text
from pixrelay_shared.errors import UsageError
from pixrelay_shared.tls import new_tls_context, tls_context

URL = "PIXRELAY_NATS_URL"
PASSWORD = "PIXRELAY_NATS_PASSWORD"
CREDS = "PIXRELAY_NATS_CREDS_FILE"
NKEY = "PIXRELAY_NATS_NKEY_FILE"
CERT = "PIXRELAY_NATS_CERT_FILE"
KEY = "PIXRELAY_NATS_KEY_FILE"
TLS_FIRST = "PIXRELAY_NATS_TLS_FIRST"
DOMAIN = "PIXRELAY_NATS_DOMAIN"
NEED_A_URL = (PASSWORD, CREDS, NKEY, CERT, KEY, DOMAIN)
"""The variables that make sense only for a named server."""

_SERVER = re.compile(r"(?:(nats|tls|wss?)://)?(?:(.*)@)?([^@:\s\[][^@\s]*|\[\S+)", re.I | re.DOTALL)
_JWT = re.compile(r"\beyJ[\w-]+\.[\w-]+\.[\w-]+")
_USER_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")
_SWITCH = {"": False, "0": False, "false": False, "1": True, "true": True}

_Address = tuple[str | None, int]


class Access:
    """The way to one NATS server or cluster."""

    def __init__(self, url: str, env: Mapping[str, str]) -> None:
        """Credentials follow later changes to `env`, but the servers stay those of `url`."""
        self.env = env
        servers = _parse(url)
        self._logins = {_address(server): login for server, login in servers.items()}
        # Whoever has a client certificate means TLS, whatever the scheme.
        scheme = "tls://" if self._get(CERT) else "nats://"
        self.servers = [server.replace("nats://", scheme) for server in servers]
        """Their URLs, without credentials."""

    def check(self) -> None:
        """Raise for a variable or a file that cannot be used, before any connection is tried."""
        for server in self.servers:
            self.login(server, nonce="")
        if self._get(CERT) or self._get(KEY):
            self.tls_context()

    @property
    def domain(self) -> str:
        if re.search(r"[\s.*>]", name := self._get(DOMAIN)):
            raise UsageError(
                f"{DOMAIN} is {name!r}, which cannot name a JetStream domain",
                remedy="Give the `domain` from the jetstream block of the server's config.",
            )
        return name

    @property
    def tls_first(self) -> bool:
        if (text := self._get(TLS_FIRST).lower()) not in _SWITCH:
            raise UsageError(f"{TLS_FIRST} is {text!r}", remedy="Give true or false.")
        return _SWITCH[text]

    def tls_context(self) -> ssl.SSLContext:
        cert, key = self._get(CERT), self._get(KEY)
        if not (cert or key):
            return tls_context(self.env)
        context = new_tls_context(self.env)
        try:
            # With no password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(cert, key or None, password="")
        except OSError as error:
            is_unfit = isinstance(error, ssl.SSLError)
            cause = "they hold no certificate with its key" if is_unfit else error.strerror
            raise UsageError(
                f"cannot use the files that {CERT} and {KEY} name: {cause}",
                remedy="Name a certificate and its key, both in PEM, with no passphrase.",
            ) from None
        return context

    def login(self, server: str, *, nonce: str) -> dict[str, str]:
        """Return the fields of CONNECT that identify this client to `server`."""
        user, password = self._user_and_password(server)
        if password is not None:
            fields = {"user": user, "pass": password} if user else {"auth_token": password}
        else:
            fields = {"auth_token": user} if user else {}
        if self._get(CREDS) and self._get(NKEY):
            raise UsageError(f"both {CREDS} and {NKEY} are set", remedy="Unset one of them.")
        if self._get(CREDS):
            creds = self._read(CREDS)
            jwt = _find(_JWT, "user JWT", creds, CREDS)
            return fields | {"jwt": jwt, "sig": _sign(nonce, creds, CREDS)[1]}
        if self._get(NKEY):
            public_key, signature = _sign(nonce, self._read(NKEY), NKEY)
            return fields | {"nkey": public_key, "sig": signature}
        return fields

    def _user_and_password(self, server: str) -> tuple[str, str | None]:
        # A login that is meant for another server is never sent to this one.
        for named, login in (_parse(url) if (url := self._get(URL)) else {}).items():
            if _address(named) in self._logins:
                self._logins[_address(named)] = login
        # A server that the cluster has told us of takes the login of the first one.
        login = self._logins.get(_address(server)) or next(filter(None, self._logins.values()), "")
        user, colon, password = login.partition(":")
        return unquote(user), self._get(PASSWORD) or (unquote(password) if colon else None)

    def _get(self, name: str) -> str:
        return self.env.get(name, "").strip()

    def _read(self, variable: str) -> str:
        try:
            return read_text(Path(self._get(variable)))
        except (OSError, BadFile) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise UsageError(
                f"cannot read the file that {variable} names: {cause}",
                remedy=f"Set {variable} to the path of a file that pixrelay's user can read.",
            ) from None


def _parse(urls: str) -> dict[str, str]:
    """Map each server's URL to the `user:password` that stood in it, still percent-encoded."""
    servers = {}
    try:
        for part in urls.strip().rstrip(",").split(","):
            found = _SERVER.fullmatch(part.strip())
            if not found or "://" in found[3] or re.match(r"\w+://", found[2] or ""):
                raise ValueError
            server = f"{(found[1] or 'nats').lower()}://{found[3]}"
            _address(server)
            servers[server] = found[2] or ""
    except ValueError:
        raise UsageError(
            f"{URL} is not a NATS URL, or a list of them with commas between",
            remedy="Write it as nats://user:password@host:4222, or with tls://. "
            "Percent-encode special characters in the password, such as a comma as %2C.",
        ) from None
    return servers


def _address(server: str) -> _Address:
    parts = urlsplit(server)
    return parts.hostname, parts.port or 4222


def _find(pattern: re.Pattern[str], what: str, text: str, variable: str) -> str:
    if found := pattern.search(text):
        return found[0]
    raise UsageError(
        f"the file that {variable} names holds no {what}",
        remedy=f"A .creds file goes in {CREDS}, and a seed that starts with SU in {NKEY}.",
    )


def _sign(nonce: str, text: str, variable: str) -> tuple[str, str]:
    """Return the public key of the seed in `text`, and its signature of the server's nonce."""
    import nkeys  # type: ignore[import-untyped]

    pair = nkeys.from_seed(_find(_USER_SEED, "user seed", text, variable).encode())
    return pair.public_key.decode(), urlsafe_b64encode(pair.sign(nonce.encode())).decode().rstrip(
        "="
    )
