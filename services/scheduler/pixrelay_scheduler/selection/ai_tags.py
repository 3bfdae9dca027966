"""Tells the tags that say "made with AI" from those that deny it, forbid it or only look alike."""

import re

from pixrelay_scheduler.pixiv.models import Tag
from pixrelay_scheduler.selection.scoring import normalize

_SEPARATORS = re.compile(r"[\s_\-‐–—:()【】\[\]「」]+")
_GIVEN_NAME = re.compile(r"(?<=[a-z] )Ai\b")

# Not the end of "samurai", nor Kizuna AI, who is a character.
_AI = r"(?:(?<![a-z])(?<!kizuna )(?:ai|a\.i\.?)|人工知能|人工智能|人工智慧)"
_MADE = (
    "生成|作成|制作|製作|创作|創作|出力|作画|作畫|作图|描画|描い|使用|利用|使[っいわ]|補助"
    "|補正|辅助|輔助|写作|製(?!品)|产图|생성|제작|만든"
)
_WORKS = (
    "イラスト|絵|画(?!面)|作品|アート|漫画|マンガ|小説|動画|写真|フォト|グラビア|美女|美少女|コスプレ|術師"
    "|アニメ|ファンアート|二次創作|绘|繪|畫(?!面)|插画|插图|插畫|插圖|图(?!灵)|圖(?!靈)"
    "|小说|小說|그림|일러|아트|이미지|소설|짤"
)
_IN_ENGLISH = (
    "generat(?:ed|ion)|gen|made|created|drawn|assisted|gc|art(?:s|works?|ists?)?"
    "|illust(?:s|rations?)?|images?|pictures?|paintings?|drawings?|photos?|girls?"
)
_PROGRAMS = (
    "novel ?ai|(?:stable|waifu|nai) ?diffusion|nai ?v?[34]|sdxl"
    "|mid ?journey|niji ?[・·]?journey|dall ?[・·]?e"
    "|comfy ?ui|pixai|seaart|aiのべりすと|aiピクターズ|にじジャーニー|ミッドジャーニー"
)
_CLAIM = re.compile(
    rf"{_AI}[ ・、]?(?:で|が|を|による|によって|로 ?)?(?:自動|自动|一部)?(?:{_MADE}|{_WORKS}|加筆)"
    rf"|{_AI} ?(?:generated|(?:{_IN_ENGLISH})(?![a-z]))"
    rf"|(?:画像)?生成[系式]?[ ・]?ai(?![a-z])|생성형 ?ai|(?<![a-z])gen(?:erative)? ?ai(?![a-z])"
    rf"|(?:made|created|generated|drawn) ?(?:with|by|using) ?ai(?![a-z])"
    rf"|(?<![a-z])(?:{_PROGRAMS})(?:diffusion|xl|v(?=\d))?(?![a-z])"
)

_DENIAL_BEFORE = re.compile(
    # In English, only "no" must be near, since it is also a particle in Japanese titles.
    r"(?:(?:(?<![a-z])(?:not|never|against|without|dont)|n['’]t) .*"
    r"|(?<![a-z])(?:no|non|anti|stop|ban)(?: (?:to|an?|for|any|use|using|ai|training|or|and))*"
    r"|[非反無无不禁脱]|[不并並]是|禁止|严禁|嚴禁|拒绝|拒絕|反对|反對|抵制|请勿|請勿|没有|沒有|未"
    r"|アンチ|ノー|🚫|❌)(?:使用|用于|用於|用)? ?$"
)
# Words may stand between only if the denial still bears on the AI. In "AI生成・転載禁止" it does,
# as an item of a list. In "AIイラスト転載禁止" it bears on reposting alone.
_BETWEEN = (
    rf"{_MADE}|{_WORKS}|{_IN_ENGLISH}|ai|像|師|物|学習|学习|學習|训练|訓練|학습|사용|無断|一切|絶対"
    r"|等|など|[ のはをにへでもとしてたい]|use|training|learning|is|are|strictly"
)
_DENIAL_AFTER = re.compile(
    rf"(?:{_BETWEEN}){{0,8}}(?:(?:[・、,/&]|及び|および|や).{{0,16}}?(?=禁|お断り|不可|ng))?"
    r"(?:禁止|厳禁|禁(?!断)|不可(?![避思能])|不使用|未使用|非使用|不採用|反対|反对|反對|拒否|お断り|対策|以外|除外"
    r"|じゃな|じゃあり|では?な[いく]|ではあり|にあらず|い?ません|い?ない|なし|無し|風(?!景)|っぽい"
    r"|ダメ|だめ|やめて|と間違|規制|問題|×$|no$|금지|반대|아님|아닙|🚫|❌"
    r"|(?:ng|free|prohibited|forbidden|banned|not (?:allowed|used|permitted))(?![a-z]))"
)


def says_made_with_ai(tag: Tag) -> bool:
    """Whether its name or its translation claims so, and neither denies it."""
    names = (_GIVEN_NAME.sub("", each or "") for each in (tag.name, tag.translated_name))
    texts = (_SEPARATORS.sub(" ", normalize(name)) for name in names)
    claims = [(text, claim) for text in texts for claim in _CLAIM.finditer(text)]
    return bool(claims) and not any(
        _DENIAL_BEFORE.search(text[: claim.start()]) or _DENIAL_AFTER.match(text, claim.end())
        for text, claim in claims
    )
