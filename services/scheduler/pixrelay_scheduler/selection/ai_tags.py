"""Tells the tags that say "made with AI" from those that deny it, forbid it or only look alike."""

import re
from functools import lru_cache

from pixrelay_scheduler.pixiv.models import Tag
from pixrelay_scheduler.selection.scoring import normalize

_SEPARATORS = re.compile(r"[\s_\-‐–—:()【】\[\]「」]+")
# A given name, and voices whose names end in "AI".
_NAMES = re.compile(
    r"(?<=[a-z] )Ai\b"
    r"|(?i:(?:kizuna|cevio|synthesizer ?v|synthv|vocaloid|テト|キズナ) ?ai"
    r"(?![ -]?(?:生成|generated)(?! ?(?:音声|vocal|voice))))"
)

_AI = r"(?:(?<![a-z])(?:ai|a\.i\.?)|エーアイ|人工知能|人工智能|人工智慧|인공지능)"  # not "samurai"
_MADE = (
    "生成|作成|制作|製作|出力|作画|描画|[描書][いか]|作[っらり]|つく[っら]|お絵[描か]き|おえかき|執筆"
    "|共作|合作|合成|彩色|着色|使用|利用|活用|併用|使[っいわ]|補助|アシスト|補正|加工|遊ん"
    "|製(?!品)|産(?!業)"
    "|创作|創作|作畫|辅助|輔助|写作|寫作|续写|續寫|代写|润色|潤色|上色|[作产生跑出制製算][图圖]"
    "|생성|제작|만든|그린|사용|이용|활용|채색|보조|보정"
)
_WORKS = (
    "イラスト|いらすと|絵|挿絵|画(?![面家伯])|作品|アート|背景|漫画|マンガ|まんが|コミック|4コマ|小説"
    "|動画|アニメ|写真|表紙|文章|ファンアート|二次創作|同人"
    "|绘|繪|畫(?![面家])|漫畫|插[画图畫圖]|[图圖](?![灵靈书書])|封面|小说|小說"
    "|그림|일러|아트|이미지|소설|만화|작품|짤"
)
# On Pixiv "AI" before a noun, as in "AI水着", nearly always says how the picture was made. So the
# nouns that make it the story's subject are listed, and not the countless others.
_SUBJECTS = (
    "学習|学习|學習|訓練|训练|技術|技术|研究|開発|开发|搭載|産業|製品|企業|社会|時代|时代|文明|倫理"
    "|戦|战|作戦|兵器|崩壊|暴走|反乱|支配|統治|管理|自我|人格|意識|意识|知能|覚醒|觉醒|進化|革命"
    "|擬人化|拟人|ロボ|.型|机器|機器|アンドロイド|ナビ|助手|秘書|アシスタント|チャット|スピーカー"
    "|少女|恋愛|主人公|設定|设定|世界|パロ|ネタ|もの|作者|画[面家伯]|[图圖][灵靈书書]|将棋|囲碁|音声"
    "|歌|翻唱|翻[訳译]|きりたん|めろう|ずんだもん|ゆかり|ちゃん|くん|さん|君"
    "|禁|厳禁|严禁|嚴禁|無断|[不未非無无]|反[対对對]|拒|お断り|対策|規制|問題|除外|以外|疑|判定|検"
    "|二次利用"
)
_IN_ENGLISH = (
    "generat(?:ed?|ion)|gen|made|created|drawn|painted|written|produced|assisted|aided|enhanced"
    "|edited|render(?:s|ed)?|output|content|gc|cg"
    "|(?:fan ?)?art(?:s|works?|ists?|community|gallery)?|illust(?:s|rations?)?|images?|pictures?"
    "|paintings?|drawings?|photo(?:s|graphy)?|portraits?|wallpapers?|videos?|animations?|works?"
    "|novels?|story|anime|manga|comics?|girls?|waifus?|beauty"
)
_PROGRAMS = (
    "novel ?ai|(?:stable|waifu|nai|pony) ?diffusion|nai ?v?[34]|sd ?(?:xl|[123]\\.\\d)"
    "|mid ?journey|niji ?[・·]?journey|niji ?v?[567]|dall[ ・·]e|dalle(?= ?\\d|$)"
    "|bing ?image ?creator|adobe ?firefly|imagefx|nano ?banana|flux\\.? ?1"
    "|(?:leonardo|kling)[ .]?ai"
    "|illustrious ?xl|wai ?illustrious|animagine|noob ?ai|dreamshaper|abyss ?orange ?mix|aom3"
    "|(?:anything|counterfeit) ?v\\d|comfy ?ui|a(?:utomatic)?1111|(?:te?xt|img|image)2(?:img|image)"
    "|pixai|seaart|tensor ?art|civitai|holara|trinart|yodayo|chichi ?pui|ちちぷい|文心一格|即梦ai"
    "|aiのべりすと|aiピクターズ|ノベルai|にじジャーニー|ミッドジャーニー|ステーブルディフュージョン"
)
# These are also characters, or the subjects of fan art, so their names alone say nothing.
_TOOLS = r"(?<![a-z])(?:(?:chat ?)?gpt(?: ?\d[o.\d]*)?|gemini|grok|claude|deepseek|lora|豆包)"
_CLAIM = re.compile(
    rf"{_AI}(?:さん|くん|君|ちゃん)?[ ・、]?(?:によ(?:る|って)|[でがをにとの]|로 ?)?"
    rf"(?:自動|自动|一部|共同|팬)?(?:{_MADE}|{_WORKS}|加筆|あり$)"
    rf"|(?<![a-z])ai(?!{_SUBJECTS})(?=[ァ-ヶ一-鿿]|お.)"
    rf"|{_AI} ?(?:generated|(?:powered )?(?:{_IN_ENGLISH})(?![a-z]))"
    rf"|(?:画像)?生成[系式]?[ ・]?ai(?![a-z])|생성형 ?ai|(?<![a-z])gen(?:erative)? ?ai(?![a-z])"
    rf"|(?:made|created|generated|drawn|written|art) ?(?:with|by|using) ?(?:ai|{_TOOLS})(?![a-z])"
    r"|(?:使用了?|(?:絵|表紙|背景|一部)[はに]?)ai(?![a-z])"
    rf"|{_TOOLS}[でにが]?(?:画像)?(?:{_MADE})|(?<![a-z])(?:chat ?gpt|grok)(?:イラスト|画像)"
    rf"|(?<![a-z])(?:{_PROGRAMS})(?:diffusion|xl|art)?(?:v(?=\d))?(?![a-z])"
)

_DENIAL_BEFORE = re.compile(
    # In English, only "no" must be near, since it is also a particle in Japanese titles.
    r"(?:(?:(?<![a-z])(?:not|never|against|without|dont|fuck|hate)|n['’]t) .*|no ?more.*"
    r"|(?<![a-z])(?:no|non|anti|stop|ban|zero)(?: (?:to|an?|for|any|use|using|ai|training|or|and))*"
    # In Chinese a ban comes first, and bears on all up to the next pause.
    r"|(?<!転載)(?:禁止|严禁|嚴禁|拒绝|拒絕|反对|反對|抵制|请勿|請勿|不得|不要|谢绝|謝絕)"
    r"[^ ・、,/]{0,8}"
    r"|[非反無无不禁脱未没沒]|[不并並]是|不含|(?<![가-힣])노|[没沒]有|無断|アンチ|ノー|🚫|❌)"
    r"(?:使用|用于|用於|用)? ?$"
)
# Words may stand between only if the denial still bears on the AI. In "AI生成・転載禁止" it does,
# as an item of a list. In "AIイラスト転載禁止" it bears on reposting alone.
_BETWEEN = (
    rf"{_MADE}|{_WORKS}|{_IN_ENGLISH}|ai|像|師|物|学習|学习|學習|训练|訓練|학습|無断|一切|絶対|完全"
    r"|入れ|等|など|[ のはをにへでもとしてたい]|use|training|learning|is|are|strictly"
)
_DENIAL_AFTER = re.compile(
    rf"(?:{_BETWEEN}){{0,8}}(?:(?:[・、,/&]|及び|および|や).{{0,16}}?(?=禁|お断り|不可|ng))?"
    r"(?:禁止|厳禁|禁(?![断書])|不可(?![避思能])|不使用|未使用|非使用|不採用|以外|除外|なし|無し"
    r"|じゃな|じゃあり|では?な[いく]|ではあり|にあらず|い?ません|い?ない(?!しょ)"
    r"|(?:ナシ|(?<=ai)フリー|アンチ)$|おことわり"
    r"|拒否|お断り|ダメ|だめ|やめて|反対|反对|反對|対策|規制|問題|撲滅|嫌い|負け|退散"
    r"|風(?![景呂俗船])|っぽ[いく]|みたい|[とに](?:間違|見え)|疑惑"
    r"|[×x]$|no$|滚|勿|금지|반대|아님|아닙|아니|미사용|안 ?함|🚫|❌"
    r"|(?:ng|free|prohibited|forbidden|ban(?:ned)?|theft|not (?:allowed|used|permitted))(?![a-z]))"
    # A whole sentence may lead up to a plain ban or denial, unless it names another object.
    r"|(?:(?!転載|配布|二次利用|保存|加筆|修正)\S){0,10}(?:禁[止じ]|お断り|ご遠慮|お控え|ません)"
)
# A tag that talks about AI works, as a comic or an essay does, is not one of them.
_TALK = re.compile(
    r".{0,6}(?:言われ|疑われ|だと思|について|見分け|批判|論争|議論|被害|検証|考察|模写|を手描き|擬人化"
    r"|嫌悪|いらな|要らな|不要|排除|拒絶|争议|爭議|鉴别|论战)"
)


@lru_cache(maxsize=4096)
def says_made_with_ai(tag: Tag) -> bool:
    """Whether its name or its translation claims so, and neither denies it."""
    names = (_NAMES.sub("", each or "") for each in (tag.name, tag.translated_name))
    texts = (_SEPARATORS.sub(" ", normalize(name)) for name in names)
    claims = [(text, claim) for text in texts for claim in _CLAIM.finditer(text)]
    return bool(claims) and not any(
        _DENIAL_BEFORE.search(text[: claim.start()])
        or _DENIAL_AFTER.match(text, claim.end())
        or _TALK.match(text, claim.end())
        for text, claim in claims
    )
