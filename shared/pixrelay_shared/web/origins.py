"""Refuses a write that a page of another site made a browser send.

A browser adds Basic credentials by itself, so the token alone does not show that its owner meant
the request. A page cannot set or remove the two headers that are read here.
"""

from collections.abc import Mapping


def is_from_another_site(headers: Mapping[str, str]) -> bool:
    """Tell whether another origin caused the request. Programs send neither header, and pass."""
    if site := headers.get("sec-fetch-site"):
        # `same-site` is not enough: it includes every other port of the host.
        return site not in ("same-origin", "none")
    # Over plain HTTP, except on loopback, a browser sends only `Origin`.
    if origin := headers.get("origin"):
        return origin.partition("://")[2].lower() != headers.get("host", "/").lower()
    return False
