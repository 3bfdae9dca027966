"""The syntax of a search's `word`: spaces, `OR`, brackets around alternatives, and `-word`."""

import re
from collections.abc import Callable, Iterator

_TOKEN = re.compile(r"(?:[^\s()]|\([^\s()]*\))+|[()]")


def is_match(query: str, has: Callable[[str], bool]) -> bool:
    """Whether a work answers the query. `has` tells whether it matches one word."""
    return _all(iter(_TOKEN.findall(query) if " OR " in query else query.split()), has)


def _all(tokens: Iterator[str], has: Callable[[str], bool]) -> bool:
    results: list[bool] = []
    previous = ""
    while (token := next(tokens, ")")) != ")":
        if token != "OR":
            is_excluded = token.startswith("-") and len(token) > 1
            found = _all(tokens, has) if token == "(" else has(token[is_excluded:]) != is_excluded
            results.append(results.pop() | found if previous == "OR" and results else found)
        previous = token
    return all(results)
