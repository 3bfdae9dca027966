"""Parses Pixiv's novel markup. Every pattern is bounded, so an unclosed bracket costs no time."""

import re
from collections.abc import Mapping
from urllib.parse import quote

IMAGE = re.compile(r"\[(uploadedimage|pixivimage):([\w-]{1,64})\]", re.ASCII)

_RUBY_OR_LINK = re.compile(r"\[\[(?:rb|jumpuri):([^>\n]{0,500})>[^\]\n]{0,2000}\]\]")
_CHAPTER = re.compile(r"\[chapter:([^\]\n]{0,500})\]")
_WORDLESS = re.compile(rf"\[newpage\]|\[jump:\d{{1,9}}\]|{IMAGE.pattern}|https?://[!-~]+", re.ASCII)

_RUBY = r"\[\[rb:[^>\[\n]{0,500}>[^\[\]\n]{0,500}\]\]"
_DOTTED = r"\[\[emphasismark:(?P<dotted>[^>\[\n]{0,500})>[^\[\]\n]{0,20}\]\]"


def _nested(depth: int) -> str:
    """Make a pattern for the text of one line whose brackets pair up."""
    inner = rf"|\[{_nested(depth - 1)}\]" if depth else ""
    return rf"(?:[^\[\]\n]{inner}){{0,2000}}+"


_STYLED = rf"\[(?P<style>[bi]):(?P<styled>{_nested(3)})\]"
_STYLED_OR_DOTTED = re.compile(f"{_STYLED}|{_DOTTED}")
_CODE = re.compile(
    r"(?P<newpage>\[newpage\])"
    rf"|\[chapter:(?P<chapter>{_nested(4)}|[^\]\n]{{0,500}})\]"
    rf"|{_STYLED}|{_DOTTED}"
    rf"|(?P<ruby>{_RUBY})"
    rf"|\[\[jumpuri:(?P<label>(?:{_RUBY}|(?!\[\[)[^>\n]){{0,500}})>(?P<url>[^\[\]\n]{{0,2000}})\]\]"
    r"|\[jump:(?P<jump>\d{1,9})\]"
    rf"|(?P<image>{IMAGE.pattern})",
    re.ASCII,
)
_SPECIAL = re.compile(
    r"[\\`*_\[\]|]|<(?=[A-Za-z/!?])|&(?=#?\w{1,32};)|~(?=~~)|!\Z"
    r"|^[ \t]+|^[#>+=-]|^\d{1,9}[.)](?=\s)",
    re.MULTILINE,
)


def prose(text: str) -> str:
    """Keep the words that a reader sees, without ruby readings and URLs."""
    text = _RUBY_OR_LINK.sub(lambda match: match[1].strip(), text)
    return _WORDLESS.sub(" ", _CHAPTER.sub("\\1\n", _unstyled(text)))


def as_markdown(text: str, links: Mapping[str, str]) -> str:
    """Render every code. `links` has the address of each image, by its marker."""
    text = re.sub(r"\r\n?", "\n", text)
    has_jumps = "[jump:" in text  # only then does a reader need the pages' numbers
    parts, page, position = [], 1, 0
    for code in _CODE.finditer(text):
        parts.append(escaped(text[position : code.start()]))
        position = code.end()
        if code["newpage"]:
            page += 1
            parts.append(f"\n\n---\n\n**Page {page}**\n\n" if has_jumps else "\n\n---\n\n")
        elif code["chapter"] is not None:
            title = _words(code["chapter"]).replace("#", "&#35;")
            parts.append(f"\n\n## {title}\n\n" if title else "\n\n")
        elif code["style"] or code["dotted"] is not None:
            # As HTML, since asterisks do not take effect beside Japanese punctuation.
            tag = "em" if code["style"] == "i" else "strong"
            inner = as_markdown(code["styled"] or code["dotted"] or "", links)
            parts.append(inner and f"<{tag}>{inner}</{tag}>")
        elif code["ruby"]:
            parts.append(_words(code["ruby"]))
        elif code["jump"]:
            parts.append(f"(go to page {int(code['jump'])})")
        elif code["image"]:
            parts.append(_image(code["image"], links))
        else:
            parts.append(_link(_words(code["label"]), code["url"].strip()))
    return "".join((*parts, escaped(text[position:])))


def escaped(text: str) -> str:
    """Keep an author's words from becoming Markdown or HTML.

    A renderer such as TelePress would even publish whatever local file an image names.
    """
    return _SPECIAL.sub(_escape, text)


def _escape(special: re.Match[str]) -> str:
    found = special[0]
    if found.isspace():  # an indent would begin a block of code, or hide a list's bullet
        return "\N{NO-BREAK SPACE}" * len(found.expandtabs(4))
    if found in "<&~=!|":  # not every renderer knows a backslash before these
        return "&lt;" if found == "<" else f"&#{ord(found)};"
    return f"{found[:-1]}\\{found[-1]}"


def _words(text: str) -> str:
    """Render one line, with each reading after its base, since Telegraph has no ruby."""

    def with_reading(ruby: re.Match[str]) -> str:
        base, _, reading = (part.strip() for part in ruby[0][5:-2].partition(">"))
        if not reading:
            return base
        return f"{base} ({reading})" if base.isascii() else f"{base}（{reading}）"

    return escaped(re.sub(_RUBY, with_reading, _unstyled(text)).strip())


def _unstyled(text: str) -> str:
    return _STYLED_OR_DOTTED.sub(
        lambda code: _unstyled(code["styled"] or code["dotted"] or ""), text
    )


def _link(label: str, url: str) -> str:
    if not re.match(r"https?://\S", url, re.IGNORECASE):
        return label
    return f"[{label or escaped(url)}]({quote(url, safe='%/:?#@!$&+,;=~')})"


def _image(marker: str, links: Mapping[str, str]) -> str:
    if marker in links:
        return f"![]({links[marker]})"
    if work := re.match(r"\[pixivimage:(\d+)", marker):
        return f"[(picture on Pixiv)](https://www.pixiv.net/artworks/{work[1]})"
    return "(missing picture)"
