"""Logs in with PKCE, and keeps an access token fresh."""

import asyncio
import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol
from urllib.parse import unquote, urlencode

import httpx
import structlog

from pixrelay_scheduler.pixiv.classify import token_failure
from pixrelay_scheduler.pixiv.errors import AuthFailed, BadReply
from pixrelay_scheduler.pixiv.lenient import fields, natural, parse, text
from pixrelay_scheduler.pixiv.transport import API_ORIGIN, Transport, identity_headers
from pixrelay_shared.config import Pixiv
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock

log = structlog.get_logger()

_TOKEN_URL = httpx.URL("https://oauth.secure.pixiv.net/auth/token")
_HASH_SALT = "28c1fdd170a5204386cb1313c7077b34f83e4aaf4aa829ce78c231e05b0bae2c"  # public
# A login code is issued to the Android app, and other clients redeem it as that app.
_LOGIN_USER_AGENT = "PixivAndroidApp/5.0.234 (Android 11; Pixel 5)"
_REFUSAL_STANDS = timedelta(seconds=60)


@dataclass(frozen=True, repr=False)
class Grant:
    """The login server's answer. Its tokens are secret, so it has no `repr`."""

    access_token: str
    refresh_token: str
    expires_in: int
    is_premium: bool


@dataclass(frozen=True, repr=False)
class Login:
    """One PKCE login: the user opens `url` and brings back a code."""

    verifier: str

    @classmethod
    def begin(cls) -> "Login":
        return cls(secrets.token_urlsafe(32))

    @property
    def url(self) -> str:
        digest = hashlib.sha256(self.verifier.encode()).digest()
        query = {
            "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
            "client": "pixiv-android",
        }
        return f"{API_ORIGIN}/web/v1/login?{urlencode(query)}"


def decode_grant(body: bytes) -> Grant:
    reply = parse(body)
    reply = {**fields(reply.get("response")), **reply}  # older replies have only `response`
    access_token = text(reply.get("access_token"))
    if not re.fullmatch(r"[!-~]+", access_token):
        raise BadReply("Pixiv's login server sent no usable access token")
    return Grant(
        access_token=access_token,
        refresh_token=text(reply.get("refresh_token")),
        expires_in=min(natural(reply.get("expires_in")) or 3600, 86_400),
        is_premium=fields(reply.get("user")).get("is_premium") is True,
    )


class TokenStore(Protocol):
    """Keeps the refresh token that Pixiv gave in place of the configured one."""

    def load(self, configured: str) -> str | None: ...

    def save(self, configured: str, rotated: str) -> None: ...


class Tokens:
    """Hands out a valid access token. Callers that arrive together share one refresh."""

    def __init__(
        self, pixiv: Pixiv, transport: Transport, clock: Clock, store: TokenStore | None
    ) -> None:
        self._pixiv = pixiv
        self._transport = transport
        self._clock = clock
        self._store = store
        self._unsaved: str | None = None  # a rotated token that the store does not have
        self._lock = asyncio.Lock()
        self._held: tuple[Grant, datetime] | None = None  # and when to renew it
        self._refused: tuple[AuthFailed, datetime] | None = None  # and when to ask again

    async def use(self, pixiv: Pixiv) -> None:
        """Log in with these credentials from the next request on."""
        async with self._lock:
            if pixiv.refresh_token != self._pixiv.refresh_token:
                self._unsaved = None
                # It may be the one that Pixiv has just rotated, read back from the store.
                if self._held and self._held[0].refresh_token != pixiv.refresh_token:
                    self._held = None
            if pixiv != self._pixiv:
                self._pixiv, self._refused = pixiv, None

    async def current(self) -> Grant:
        async with self._lock:
            now = self._clock.now()
            if self._held and now < self._held[1]:
                return self._held[0]
            if self._refused and now < self._refused[1]:
                # Every target of a slot would otherwise present the dead token again.
                raise AuthFailed(self._refused[0].problem, status=self._refused[0].status)
            try:
                grant = await self._refresh()
            except AuthFailed as refusal:
                self._refused = refusal, now + _REFUSAL_STANDS
                raise
            self._held = grant, now + timedelta(seconds=grant.expires_in * 0.9)
            return grant

    def discard(self, grant: Grant) -> None:
        """Forget a token that the API refused, unless another caller has replaced it."""
        if self._held and self._held[0] is grant:
            self._held = None

    async def redeem(self, login: Login, pasted: str) -> str:
        """Return a refresh token. `pasted` is the code, or the callback URL that holds it."""
        in_url = re.search(r"[?&]code=([^&#\s]+)", pasted)
        form = {
            "grant_type": "authorization_code",
            "code": unquote(in_url[1]) if in_url else pasted.strip(),
            "code_verifier": login.verifier,
            "include_policy": "true",
            "redirect_uri": f"{API_ORIGIN}/web/v1/users/auth/pixiv/callback",
        }
        try:
            grant = await self._request(form, credential="login code")
        except AuthFailed as refusal:
            remedy = "A code works once, for about 30 seconds. Log in again and paste it at once."
            raise AuthFailed(refusal.problem, status=refusal.status, remedy=remedy) from None
        if not grant.refresh_token:
            raise BadReply("Pixiv's login server sent no refresh token")
        return grant.refresh_token

    async def _refresh(self) -> Grant:
        if not (configured := self._pixiv.refresh_token):
            raise AuthFailed("no Pixiv refresh token is set")
        token = self._unsaved or (self._store.load(configured) if self._store else None)
        token = token or configured
        form = {"grant_type": "refresh_token", "refresh_token": token, "get_secure_url": "1"}
        grant = await self._request(form, credential="refresh token")
        if grant.refresh_token not in ("", token):
            self._keep(configured, grant.refresh_token)
        return grant

    def _keep(self, configured: str, rotated: str) -> None:
        self._unsaved = rotated
        if self._store is None:
            return
        try:
            self._store.save(configured, rotated)
        except PixrelayError as error:
            problem = f"Pixiv gave a new refresh token, which a restart will lose: {error.problem}"
            log.error(problem, remedy=error.remedy)
        else:
            self._unsaved = None
            log.info("Pixiv gave a new refresh token, which is saved in the data directory")

    async def _request(self, form: dict[str, str], *, credential: str) -> Grant:
        time = self._clock.now().astimezone(UTC).isoformat(timespec="seconds")
        digest = hashlib.md5((time + _HASH_SALT).encode(), usedforsecurity=False).hexdigest()
        client = {"client_id": self._pixiv.client_id, "client_secret": self._pixiv.client_secret}
        headers = {"X-Client-Time": time, "X-Client-Hash": digest}
        if "code" in form and self._pixiv.user_agent == Pixiv().user_agent:
            headers |= identity_headers(_LOGIN_USER_AGENT)
        reply = await self._transport.call(_TOKEN_URL, headers=headers, form=client | form)
        if failure := token_failure(reply, credential=credential):
            raise failure
        return decode_grant(reply.body)
