"""Which language a text is in."""

import pytest

from pixrelay_scheduler.media.novels.language import describe, detect
from tests.scheduler.media.novels.texts import CHINESE, ENGLISH, JAPANESE, KOREAN, TRADITIONAL

MARKUP = "[newpage][uploadedimage:123456][pixivimage:98765432-2][jump:2]"
URL = "https://example.com/the/story/and/all/that/it/was/from/the/start?page=2 "

CASES = {
    "simplified": (CHINESE, "cmn"),
    "traditional": (TRADITIONAL, "cmn"),
    "classical": ("山高月小，江流有声。客至夜半，坐而不语。" * 4, "cmn"),
    "Han with no grammar": ("春山夜雨，孤舟一灯。白雲千里，故人未還。" * 4, "cmn"),
    "Chinese with names in kana": (
        "さくら推开门的时候，ひなた已经睡着了。“ミナトくん还没回来吗？”さくら小声问。"
        "ひなた翻了个身，说ミナト去车站接のぞみ了。",
        "cmn",
    ),
    "traditional with names in kana": (
        "さくら推開門的時候，ひなた已經睡著了。「ミナト還沒回來嗎？」さくら小聲地問她。"
        "ひなた說他去車站接のぞみ了，很快就回來。",
        "cmn",
    ),
    "Chinese with Japanese lines": (f"{CHINESE}「ただいま」「おかえりなさい」{CHINESE}", "cmn"),
    "Chinese with a long English passage": (CHINESE * 2 + ENGLISH * 5, "cmn"),
    "Chinese under ruby": ("[[rb:灯塔 > とうだいのひかりがみえる]]。" * 20 + CHINESE, "cmn"),
    "Chinese among markup and URLs": (CHINESE + (MARKUP + URL) * 30, "cmn"),
    "Japanese": (JAPANESE, "jpn"),
    "Japanese heavy in kanji": (
        "第三次北方海域調査報告書。同年十月、帝国大学理学部観測班は最終的調査計画を了承。"
        "翌朝未明、全隊員が旧軍港第二桟橋に集合。気象条件悪化の為、出航延期を決定。",
        "jpn",
    ),
    "Japanese in kanji and katakana": (
        "本日天気晴朗ニシテ風弱シ。一行ハ早朝宿ヲ出発セリ。" * 3,
        "jpn",
    ),
    "Japanese in hiragana": (
        "むかしむかし、やまのふもとに ちいさな ねこが すんでいました。" * 2,
        "jpn",
    ),
    "Japanese with a note in Chinese": (f"{JAPANESE * 2}这是我的第一篇小说，谢谢你们。", "jpn"),
    "Korean": (KOREAN, "kor"),
    "Korean with hanja": (f"第一章 燈臺\n{KOREAN}", "kor"),
    "English": (ENGLISH, "eng"),
    "English with Chinese words": (f"{ENGLISH * 2}The sign said 欢迎光临.", "eng"),
    "Spanish": ("Cuando dejó de llover ya era de noche. Ella cerró el paraguas y subió.", "und"),
    "German": ("Als der Regen aufhörte, war es fast dunkel. Was sie sah, war ein Turm.", "und"),
    "Russian": ("Когда дождь закончился, уже стемнело. Она сложила зонт и пошла наверх.", "und"),
    "no letters": ("1234567890 ★☆ " * 6, "und"),
    "short": ("雨停了，她往山上走。", None),
    "short without its markup": (f"雨停了。{MARKUP * 5}{URL}", None),
    "short without its blank lines": ("雨停了。" + "\n\u3000" * 100, None),
    "unclosed markup": (CHINESE * 9 + "[[rb:[chapter:" * 20, "cmn"),
}


@pytest.mark.parametrize(("text", "code"), CASES.values(), ids=CASES)
def test_a_text_is_judged_by_its_prose(text, code):
    assert detect("", text) == code


def test_the_title_counts_towards_the_fifty_characters():
    assert detect("灯塔", CHINESE[:46]) is None
    assert detect("灯塔", CHINESE[:47]) == "cmn"


def test_only_a_known_language_has_a_name():
    assert [describe(code) for code in ("cmn", "und", None)] == ["Chinese (Mandarin) (cmn)", "", ""]
