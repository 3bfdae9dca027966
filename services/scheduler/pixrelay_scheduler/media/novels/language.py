"""Tells Chinese, Japanese, Korean and English apart, with no model to load.

Scripts alone mislead: Chinese fan fiction spells names in kana, and formal Japanese is mostly
kanji. So each sentence is judged by its grammar, and then counts with its length.
"""

import re
from collections import Counter

from pixrelay_scheduler.media.novels.markup import prose

CHINESE = "cmn"
UNDETERMINED = "und"
SHORTEST_TEXT = 50

_NAMES = {CHINESE: "Chinese (Mandarin)", "jpn": "Japanese", "kor": "Korean", "eng": "English"}

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u30a1-\u30fa\u30fc\uff66-\uff9f"
_HANGUL = "\uac00-\ud7a3"
_SENTENCE = re.compile(r"[^\n。！？!?.「」『』“”]+")
_HAN_RUN, _KANA_RUN, _HANGUL_RUN = (re.compile(f"[{each}]+") for each in (_HAN, _KANA, _HANGUL))
_OTHER_WORD = re.compile(rf"[^\W\d_{_HAN}{_KANA}{_HANGUL}]+")

# Common in Chinese and rare in Japanese, where 的 mostly ends an adjective.
_CHINESE_GRAMMAR = re.compile("的(?![なにで])|[了是我們這那沒很就也麼裡裏把讓對從與妳]")
_ENGLISH_GRAMMAR = re.compile(
    "the|and|that|with|you|she|his|they|this|have|from|were|what|would|had|not|it|to|at|my|him"
)
_LEAST_ENGLISH_GRAMMAR = 0.12  # as a share of the words; ordinary prose has twice that
# A Han character is about four letters' worth of story. The rest leans towards CJK, because its
# authors quote English at length far more often than the reverse.
_LETTERS_PER_CHARACTER = 8


def detect(title: str, text: str) -> str | None:
    """Return an ISO 639-3 code, `und` for any other language, or None for too short a text."""
    words = prose(f"{title}\n{text}")
    if len(re.sub(r"\s+", " ", words).strip()) < SHORTEST_TEXT:
        return None
    characters: Counter[str | None] = Counter()
    for sentence in _SENTENCE.finditer(words):
        code, length = _judge(sentence[0])
        characters[code] += length
    letters = count = english = 0
    for word in _OTHER_WORD.finditer(words):
        letters, count = letters + len(word[0]), count + 1
        english += _ENGLISH_GRAMMAR.fullmatch(word[0].lower()) is not None
    if characters.total() * _LETTERS_PER_CHARACTER > letters:
        return _prevailing(characters)
    return "eng" if english > count * _LEAST_ENGLISH_GRAMMAR else UNDETERMINED


def describe(code: str | None) -> str:
    """Name a language, as in `Japanese (jpn)`. An unknown one gives an empty text."""
    return f"{_NAMES[code]} ({code})" if code in _NAMES else ""


def _judge(sentence: str) -> tuple[str | None, int]:
    """Return its language (None if it shows no grammar) and its count of CJK characters."""
    han = "".join(_HAN_RUN.findall(sentence))
    kana, hangul = _KANA_RUN.findall(sentence), _HANGUL_RUN.findall(sentence)
    not_japanese = len(han) - len(han.encode("cp932", "ignore")) // 2
    # A name in kana is one run, however long. Japanese has a run after almost every word.
    signs = {
        "jpn": len(kana),
        "kor": len(hangul),
        CHINESE: len(_CHINESE_GRAMMAR.findall(sentence)) + not_japanese,
    }
    code = max(signs, key=lambda each: signs[each])
    return code if signs[code] else None, len(han) + sum(map(len, kana + hangul))


def _prevailing(characters: Counter[str | None]) -> str:
    # Han without grammar is a heading in any of the three, or else classical Chinese.
    scores = {code: float(characters[code]) for code in (CHINESE, "jpn", "kor")}
    scores[CHINESE] += characters[None] / 4
    return max(scores, key=lambda code: scores[code])
