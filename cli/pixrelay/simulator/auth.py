"""The login server, and the API's check of the tokens that it issues."""

import base64
import hashlib
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta

from pixrelay.simulator.messages import Refusal, Request, Response, api_error, json_response

_CLIENT = ("MOBrBDS8blbauoSck0ZfDbtuzpyT", "lsACyCD94FhDUtGTXi3QzcFE2uU1hqtDaKeqrdwj")
_HASH_SALT = "28c1fdd170a5204386cb1313c7077b34f83e4aaf4aa829ce78c231e05b0bae2c"
_CALLBACK = "https://app-api.pixiv.net/web/v1/users/auth/pixiv/callback"
_TOKEN_LIFE = timedelta(hours=1)
_CODE_LIFE = timedelta(seconds=30)


class Auth:
    """The tokens and login codes of one simulated account."""

    def __init__(self, now: Callable[[], datetime], *, premium: bool) -> None:
        self.refresh_token = "simulated-refresh-token"
        self.rotates = False
        self._now = now
        self._premium = premium
        self.access_tokens: dict[str, datetime] = {}  # and when each expires
        self._codes: dict[str, tuple[str, datetime]] = {}  # with its challenge and expiry

    def check(self, request: Request) -> None:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        expiry = self.access_tokens.get(token)
        if expiry is None or expiry <= self._now():
            message = (
                "Error occurred at the OAuth process. Please check your Access Token to fix this. "
                f"Error Message: {'invalid_grant' if token else 'invalid_request'}"
            )
            raise Refusal(api_error(400, message=message))

    def renew_refresh_token(self) -> str:
        self.refresh_token = f"simulated-refresh-{secrets.token_hex(8)}"
        return self.refresh_token

    def log_in(self, challenge: str) -> str:
        """Return the callback URL that a browser reaches after the login."""
        code = secrets.token_urlsafe(16)
        self._codes[code] = challenge, self._now() + _CODE_LIFE
        return f"{_CALLBACK}?state=simulated&code={code}"

    def grant(self, request: Request) -> Response:
        form, time = request.form, request.headers.get("x-client-time", "")
        digest = hashlib.md5((time + _HASH_SALT).encode(), usedforsecurity=False).hexdigest()
        client = form.get("client_id"), form.get("client_secret")
        if client != _CLIENT or not time or request.headers.get("x-client-hash") != digest:
            raise _refusal("Invalid client credentials", "invalid_client")
        if form.get("grant_type") == "authorization_code":
            self._spend_code(request)
        elif form.get("grant_type") != "refresh_token":
            raise _refusal("The grant type is unauthorized", "unauthorized_client")
        elif form.get("refresh_token") != self.refresh_token:
            raise _refusal("Invalid refresh token")
        elif self.rotates:
            self.renew_refresh_token()

        token = f"simulated-access-{secrets.token_hex(8)}"
        self.access_tokens[token] = self._now() + _TOKEN_LIFE
        reply = {
            "access_token": token,
            "expires_in": int(_TOKEN_LIFE.total_seconds()),
            "token_type": "bearer",
            "scope": "",
            "refresh_token": self.refresh_token,
            "user": {
                "profile_image_urls": {
                    f"px_{n}x{n}": "https://s.pximg.net/common/images/no_profile.png"
                    for n in (16, 50, 170)
                },
                "id": "1000",
                "name": "Simulated account",
                "account": "user_1000",
                "mail_address": "mail@example.com",
                "is_premium": self._premium,
                "x_restrict": 2,
                "is_mail_authorized": True,
                "require_policy_agreement": False,
            },
            "device_token": "simulated-device",
        }
        return json_response(reply | {"response": reply})

    def _spend_code(self, request: Request) -> None:
        issued = self._codes.pop(request.form.get("code", ""), None)
        if issued is None or issued[1] <= self._now():
            raise _refusal("The authorization code has expired")
        digest = hashlib.sha256(request.form.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if challenge != issued[0] or request.form.get("redirect_uri") != _CALLBACK:
            raise _refusal("Invalid code verifier or redirect URI")


def _refusal(message: str, error: str = "invalid_grant") -> Refusal:
    system = {"message": message, "code": 1508}
    body = {"has_error": True, "errors": {"system": system}, "error": error}
    return Refusal(json_response(body, 400))
