"""Parses Pixiv's novel markup. Every pattern is bounded, so an unclosed bracket costs no time."""

import re

IMAGE = re.compile(r"\[(uploadedimage|pixivimage):([\w-]{1,64})\]", re.ASCII)

_RUBY_OR_LINK = re.compile(r"\[\[(?:rb|jumpuri):([^>\n]{0,500})>[^\]\n]{0,2000}\]\]")
_CHAPTER = re.compile(r"\[chapter:([^\]\n]{0,500})\]")
_WORDLESS = re.compile(rf"\[newpage\]|\[jump:\d{{1,9}}\]|{IMAGE.pattern}|https?://[!-~]+", re.ASCII)


def prose(text: str) -> str:
    """Keep the words that a reader sees, without ruby readings and URLs."""
    text = _RUBY_OR_LINK.sub(lambda match: match[1].strip(), text)
    return _WORDLESS.sub(" ", _CHAPTER.sub("\\1\n", text))
