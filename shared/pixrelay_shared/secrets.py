"""Keeps credentials out of messages."""

import re


def without_credentials(url: str) -> str:
    """The URL, or a comma-separated list of them, less any user, password and query."""
    if "://" not in url and "=" in url:  # libpq's `host=… password=…` form
        return " ".join(re.findall(r"\b(?:host|port|dbname)=\S+", url))
    return ",".join(
        re.sub(r"^(\w[\w+.-]*://)?(?:.*@)?([^?]*).*$", r"\1\2", part.strip(), flags=re.DOTALL)
        for part in re.split(r",(?=\s*\w+://)", url)
    )
