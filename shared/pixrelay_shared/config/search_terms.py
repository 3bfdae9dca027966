"""Reads Pixiv's search syntax: a space means AND, `OR` joins alternatives, and `-word` excludes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, product
from math import prod
from typing import NamedTuple

_MOST_SEARCHES = 16

_OR = ("OR", "ＯＲ")
_OPEN, _CLOSE = "(（", ")）"
_MINUS = "-－−‐‑–ー"  # editors make a dash of it, and a Japanese keyboard a long vowel
_GROUPING = re.compile(
    rf"\s(?:OR|ＯＲ)\s|[{_OPEN}].*\sor\s.*[{_CLOSE}]|(?:^|\s)[{_MINUS}][{_OPEN}]"
)

Choice = tuple[str, ...]
"""Alternatives, of which a work must match one. Each is one or more words that must all match."""


class SearchTerms(NamedTuple):
    """What a search asks for: all of `choices`, and none of `excluded`."""

    choices: tuple[Choice, ...]
    excluded: tuple[str, ...]

    @property
    def wanted(self) -> list[str]:
        """The words that are searched for, without the syntax."""
        words = (word for choice in self.choices for each in choice for word in each.split())
        return list(dict.fromkeys(word for word in words if word not in ("(", ")", "OR")))

    def searches(self, *, any_word: bool = False) -> list[str]:
        """List the searches whose results together are the answer. `any_word` makes AND an OR."""
        found = chain.from_iterable(self.choices) if any_word else _combinations(self.choices)
        exclusions = [f"-{word}" for word in self.excluded]
        texts = [" ".join([each, *exclusions]).strip() for each in dict.fromkeys(found) or [""]]
        return [text.replace("( ", "(").replace(" )", ")") for text in texts]


@lru_cache(maxsize=256)
def parse_search(text: str) -> SearchTerms:
    """Read any text. What is no syntax is a word, so `R-18` and `猫(白)` stay whole."""
    has_groups = _GROUPING.search(text)
    words = text.split()
    tokens = chain.from_iterable(map(_split_brackets, words)) if has_groups else iter(words)
    excluded: list[str] = []
    choices = _read_group(tokens, excluded, depth=0)
    return SearchTerms(tuple(choices), tuple(dict.fromkeys(excluded)))


def _combinations(choices: tuple[Choice, ...]) -> list[str]:
    """Spell the alternatives out, since only reports say that the app's API knows `OR`.

    Where that would take too many searches, the widest choices are left to Pixiv.
    """
    spelt = list(choices)
    while prod(map(len, spelt)) > _MOST_SEARCHES:
        widest = max(spelt, key=len)
        options = (f"( {each} )" if " " in each else each for each in widest)
        spelt[spelt.index(widest)] = (f"( {' OR '.join(options)} )",)
    return [" ".join(each) for each in product(*spelt)]


def _split_brackets(word: str) -> list[str]:
    """Split off the brackets that have no partner within the word. A `-` stays with its `(`."""
    opened: list[int] = []
    lone: list[int] = []
    for index, character in enumerate(word):
        if character in _OPEN:
            opened.append(index)
        elif character in _CLOSE and opened:
            opened.pop()
        elif character in _CLOSE:
            lone.append(index)
    tokens, start = [], 0
    for index in sorted(lone + opened):
        before, bracket = word[start:index], "(" if index in opened else ")"
        is_negated = bracket == "(" and len(before) == 1 and before in _MINUS
        tokens += ["-("] if is_negated else [before, bracket]
        start = index + 1
    return [token for token in (*tokens, word[start:]) if token]


def _read_group(tokens: Iterator[str], excluded: list[str], *, depth: int) -> list[Choice]:
    """Read up to the closing bracket, or the end. `OR` binds more tightly than a space."""
    choices: list[Choice] = []
    joins = False
    for token in tokens:
        if token == ")" and depth:
            break
        if token in _OR or (depth and token == "or"):
            joins = bool(choices)
            continue
        choice: Choice = ()
        if token in ("(", "-(") and depth < 20:
            inner = tuple(_read_group(tokens, excluded, depth=depth + 1))
            if token == "-(":
                excluded += SearchTerms(inner, ()).wanted
            elif inner:
                choice = inner[0] if len(inner) == 1 else tuple(_combinations(inner))
        elif token[0] in _MINUS and len(token) > 1:
            word = token[1:]
            is_bracketed = word[0] in _OPEN and word[-1] in _CLOSE and word[1:-1].isalnum()
            excluded.append(word[1:-1] if is_bracketed else word)
        elif token not in (")", *_MINUS):
            choice = (token,)
        if choice:
            choices.append(choices.pop() + choice if joins else choice)
            joins = False
    return choices
