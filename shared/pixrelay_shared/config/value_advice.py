"""Warns about URLs, headers and tokens that will not work once their variables are filled in."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from pixrelay_shared.config import pasted
from pixrelay_shared.config.problems import Findings
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.config.variables import UnsetVariable, pieces, references

Flaw = tuple[int, str] | None


def advise_on_values(
    section: Section, env: Mapping[str, str], path: str, findings: Findings
) -> None:
    """Point at the first flaw of each secret key, in the variable or the key that holds it."""
    for key, template, find in _templates(section):
        try:
            parts = list(pieces(template, env))
        except UnsetVariable:
            continue
        if any(part.variable and not part.text for part in parts):
            continue  # an empty variable has a warning of its own
        if flaw := find("".join(part.text for part in parts)):
            index, problem = flaw
            for part in parts:
                if index < len(part.text):
                    source = env[part.variable] if part.variable else template
                    where = f"${part.variable}" if part.variable else f"{path}.{key}"
                    findings.warn(where, f"{pasted.pointer(source, part.start + index)} {problem}")
                    break
                index -= len(part.text)


def advise_on_token(text: str, path: str, findings: Findings) -> None:
    if flaw := _token_flaw(text):
        findings.warn(path, f"{pasted.pointer(text, flaw[0])} {flaw[1]}")


def advise_on_accepted_tokens(text: str, path: str, findings: Findings) -> None:
    """Each line is a token. A comma does not separate them, since a token may hold one."""
    rules = [*pasted.TOKEN_RULES, (",", "does not separate tokens; put each on a line")]
    for line in re.finditer(r"\S(?:.*\S)?", text):
        if flaw := pasted.first_flaw(line[0], rules):
            findings.warn(path, f"{pasted.pointer(text, line.start() + flaw[0])} {flaw[1]}")
            return


def _templates(section: Section) -> Iterator[tuple[str, str, Callable[[str], Flaw]]]:
    urls = section.urls()
    for key, value in section.secret_keys().items():
        if key in urls:
            yield key, urls[key], _url_flaw
        elif isinstance(value, dict):
            for name, template in value.items():
                yield f"{key}.{name}", template, _header_flaw
        elif isinstance(value, tuple):
            for position, template in enumerate(value):
                yield f"{key}[{position}]", template, _item_flaw
        elif isinstance(value, str) and key == "token":
            yield key, value, _token_flaw
        elif isinstance(value, str) and references(value):
            yield key, value, partial(pasted.first_flaw, rules=pasted.SECRET_RULES)


def _trimmed(find: Callable[[str], Flaw]) -> Callable[[str], Flaw]:
    """Overlook the space around a text, which its reader drops."""

    def found(text: str) -> Flaw:
        flaw = find(text.strip())
        return flaw and (flaw[0] + len(text) - len(text.lstrip()), flaw[1])

    return found


@_trimmed
def _url_flaw(url: str) -> Flaw:
    if flaw := pasted.url_flaw(url):
        return flaw
    path = url.partition("?")[0]
    if twice := re.search(r"/api(?:/[^/]+)?(?:/v1(?:/\w+)?)?(?=/api/(?:[^/]+/)?v1/)", path):
        return twice.start(), f"starts {twice[0][:4]}, which the URL then has twice"
    if API_PATH.fullmatch(path) and path.endswith("/"):
        return len(path) - 1, "makes TelePost answer 404"
    return None


@_trimmed
def _token_flaw(token: str) -> Flaw:
    return pasted.first_flaw(token, pasted.TOKEN_RULES)


@_trimmed
def _item_flaw(item: str) -> Flaw:
    return pasted.first_flaw(item, pasted.ITEM_RULES)


@_trimmed
def _header_flaw(value: str) -> Flaw:
    scheme = re.match(r"(?i)bearer +", value)
    if scheme and (flaw := _token_flaw(value[scheme.end() :])):
        return scheme.end() + flaw[0], flaw[1]
    return pasted.first_flaw(value, pasted.HEADER_RULES)
