"""Talks to the simulator without the product's client."""

import hashlib
from contextlib import contextmanager

import httpx

from pixrelay_shared.config import Pixiv

SALT = "28c1fdd170a5204386cb1313c7077b34f83e4aaf4aa829ce78c231e05b0bae2c"
TIME = "2026-01-05T02:00:00+00:00"


def ask_for_token(http, refresh_token, *, salt=SALT):
    digest = hashlib.md5((TIME + salt).encode()).hexdigest()
    form = {
        "client_id": Pixiv().client_id,
        "client_secret": Pixiv().client_secret,
        "grant_type": "refresh_token",
        "refresh_token": refresh_token,
    }
    headers = {"X-Client-Time": TIME, "X-Client-Hash": digest}
    return http.post("/auth/token", data=form, headers=headers)


@contextmanager
def logged_in(pixiv):
    with httpx.Client(base_url=pixiv.url, trust_env=False) as http:
        token = ask_for_token(http, pixiv.refresh_token).json()["access_token"]
        http.headers["Authorization"] = f"Bearer {token}"
        yield http
