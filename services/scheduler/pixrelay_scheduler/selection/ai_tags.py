"""Tells the tags that say "made with AI" from those that deny it, forbid it or only look alike."""

import re
from functools import lru_cache

from pixrelay_scheduler.pixiv.models import Tag
from pixrelay_scheduler.selection.scoring import normalize

_SEPARATORS = re.compile(r"[\s_\-‐–—:()【】\[\]「」]+")
_GIVEN_NAME = re.compile(r"(?<=[a-z] )Ai\b")

# Not the end of "samurai", nor Kizuna AI, who is a character.
_AI = r"(?:(?<![a-z])(?<!kizuna )(?:ai|a\.i\.?)|人工知能|人工智能|人工智慧|인공지능)"
_MADE = (
    "生成|作成|制作|製作|出力|作画|描画|描い|お絵[描か]き|おえかき|執筆|共作|合作|合成|彩色|着色"
    "|使用|利用|使[っいわ]|補助|アシスト|補正|製(?!品)|産(?!業)"
    "|创作|創作|作畫|辅助|輔助|写作|寫作|续写|續寫|代写|润色|潤色|上色|[作产生跑出制製算][图圖]"
    "|생성|제작|만든|그린|사용|활용|채색"
)
_WORKS = (
    "イラスト|いらすと|絵|挿絵|画(?![面家伯])|作品|アート|背景|漫画|マンガ|まんが|コミック|4コマ|小説"
    "|動画|アニメ|写真|フォト|実写|リアル|グラビア|グラドル|ピンナップ|美女|美人|美少女|コスプレ"
    "|女子|ギャル|風景|水彩|術[師士]|呪文|ファンアート|二次創作|同人"
    "|绘|繪|畫(?![面家])|漫畫|插[画图畫圖]|美[图圖]|[图圖](?![灵靈书書])|壁[纸紙]|小说|小說"
    "|그림|일러|아트|이미지|소설|만화|짤"
)
_IN_ENGLISH = (
    "generat(?:ed?|ion)|gen|made|created|drawn|assisted|render(?:s|ed)?|gc|cg"
    "|(?:fan ?)?art(?:s|works?|ists?|community|gallery)?|illust(?:s|rations?)?|images?|pictures?"
    "|paintings?|drawings?|photo(?:s|graphy)?|anime|manga|comics?|girls?|waifus?|beauty"
)
_PROGRAMS = (
    "novel ?ai|(?:stable|waifu|nai|pony) ?diffusion|nai ?v?[34]|sd ?(?:xl|1\\.5)"
    "|mid ?journey|niji ?[・·]?journey|dall[ ・·]e|dalle(?= ?\\d|$)|bing ?image ?creator"
    "|illustrious ?xl|animagine|noob ?ai|comfy ?ui|pixai|seaart|tensor ?art|civitai|(?:txt|img)2img"
    "|aiのべりすと|aiピクターズ|ノベルai|にじジャーニー|ミッドジャーニー|ステーブルディフュージョン"
)
_CLAIM = re.compile(
    rf"{_AI}[ ・、]?(?:で|が|を|による|によって|로 ?)?(?:自動|自动|一部)?(?:{_MADE}|{_WORKS}|加筆)"
    rf"|{_AI} ?(?:generated|(?:{_IN_ENGLISH})(?![a-z]))"
    rf"|(?:画像)?生成[系式]?[ ・]?ai(?![a-z])|생성형 ?ai|(?<![a-z])gen(?:erative)? ?ai(?![a-z])"
    rf"|(?:made|created|generated|drawn) ?(?:with|by|using) ?ai(?![a-z])"
    r"|(?:使用了?|(?:絵|表紙|背景)は)ai(?![a-z])"
    rf"|(?:chat ?gpt|gemini|grok)で?(?:{_MADE})"
    rf"|(?<![a-z])(?:{_PROGRAMS})(?:diffusion|xl|art)?(?:v(?=\d))?(?![a-z])"
)

_DENIAL_BEFORE = re.compile(
    # In English, only "no" must be near, since it is also a particle in Japanese titles.
    r"(?:(?:(?<![a-z])(?:not|never|against|without|dont|fuck|hate)|n['’]t) .*|no ?more.*"
    r"|(?<![a-z])(?:no|non|anti|stop|ban|zero)(?: (?:to|an?|for|any|use|using|ai|training|or|and))*"
    # In Chinese a ban comes first, and bears on all up to the next pause.
    r"|(?<!転載)(?:禁止|严禁|嚴禁|拒绝|拒絕|反对|反對|抵制|请勿|請勿|不得|不要)[^ ・、,/]{0,8}"
    r"|[非反無无不禁脱未没沒]|[不并並]是|[没沒]有|無断|アンチ|ノー|🚫|❌)(?:使用|用于|用於|用)? ?$"
)
# Words may stand between only if the denial still bears on the AI. In "AI生成・転載禁止" it does,
# as an item of a list. In "AIイラスト転載禁止" it bears on reposting alone.
_BETWEEN = (
    rf"{_MADE}|{_WORKS}|{_IN_ENGLISH}|ai|像|師|物|学習|学习|學習|训练|訓練|학습|無断|一切|絶対"
    r"|入れ|等|など|[ のはをにへでもとしてたい]|use|training|learning|is|are|strictly"
)
_DENIAL_AFTER = re.compile(
    rf"(?:{_BETWEEN}){{0,8}}(?:(?:[・、,/&]|及び|および|や).{{0,16}}?(?=禁|お断り|不可|ng))?"
    r"(?:禁止|厳禁|禁(?![断書])|不可(?![避思能])|不使用|未使用|非使用|不採用|以外|除外|なし|無し"
    r"|じゃな|じゃあり|では?な[いく]|ではあり|にあらず|い?ません|い?ない(?!しょ)"
    r"|拒否|お断り|ダメ|だめ|やめて|反対|反对|反對|対策|規制|問題|撲滅|嫌い|負け|退散"
    r"|風(?![景呂俗船])|っぽい|みたい|[とに](?:間違|見え)|疑惑"
    r"|×$|no$|금지|반대|아님|아닙|아니|안 ?함|🚫|❌"
    r"|(?:ng|free|prohibited|forbidden|ban(?:ned)?|theft|not (?:allowed|used|permitted))(?![a-z]))"
    # A whole sentence may lead up to a plain ban or denial, unless it names another object.
    r"|(?:(?!転載|配布|二次利用|保存|加筆|修正)\S){0,10}(?:禁[止じ]|お断り|ご遠慮|お控え|ません)"
)


@lru_cache(maxsize=4096)
def says_made_with_ai(tag: Tag) -> bool:
    """Whether its name or its translation claims so, and neither denies it."""
    names = (_GIVEN_NAME.sub("", each or "") for each in (tag.name, tag.translated_name))
    texts = (_SEPARATORS.sub(" ", normalize(name)) for name in names)
    claims = [(text, claim) for text in texts for claim in _CLAIM.finditer(text)]
    return bool(claims) and not any(
        _DENIAL_BEFORE.search(text[: claim.start()]) or _DENIAL_AFTER.match(text, claim.end())
        for text, claim in claims
    )
