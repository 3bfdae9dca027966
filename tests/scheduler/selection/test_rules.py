import pytest
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Tag, Work
from pixrelay_scheduler.selection.rules import Criteria, combined, needs_attempt, screen
from pixrelay_shared.config import Blocklist, Target

TARGET = Target(type="illustration", min_bookmarks=5, exclude_ai=True)
UNWANTED = Work(id=1, type="illustration", tags=(Tag("Rain"),), x_restrict=1, ai_type=2)


def test_the_first_rule_that_removes_a_work_is_recorded():
    criteria, work = Criteria(TARGET, blocked=combined(Blocklist(tags=("rain",)))), UNWANTED
    names = []

    for cure in ({"tags": ()}, {"x_restrict": 0}, {"bookmarks": 5}, {"ai_type": 1}):
        names.append(screen(work, criteria).rule)
        work = replace(work, **cure)

    assert names == ["blocklist.tags", "r18", "minBookmarks", "excludeAI"]
    assert screen(work, criteria) is None


def test_only_bans_bind_a_work_that_is_named_by_id():
    criteria = Criteria(replace(TARGET, illust_id=1))

    assert screen(UNWANTED, criteria).rule == "r18"
    assert screen(replace(UNWANTED, x_restrict=0), criteria) is None


@pytest.mark.parametrize(
    "rule", ["", "exclude", "dates", "minMetadataScore", "blocklist.artistCooldownDays"]
)
def test_a_rule_that_judges_untried_works_needs_no_attempt(rule):
    assert not needs_attempt(rule)


@pytest.mark.parametrize("rule", ["maxPageCount", "languageFilter", "nearDuplicates"])
def test_a_rule_of_the_attempt_needs_one(rule):
    assert needs_attempt(rule)


def is_dropped_for(*tag):
    work = Work(id=1, type="illustration", bookmarks=5, tags=(Tag("風景"), Tag(*tag)))
    return screen(work, Criteria(TARGET)) is not None


@pytest.mark.parametrize(
    "tag",
    [
        *(
            "AIイラスト",
            "AI生成",
            "AI生成作品",
            "ＡＩ－生成",
            "生成AI",
            "画像生成AI",
            "AI絵",
            "AI絵師",
        ),
        *("ＡＩｲﾗｽﾄ", "AI美少女", "AIで作成", "AIが描いた", "AI加筆", "AI小説", "東方AIイラスト"),
        *("AIイラスト好きと繋がりたい", "AIイラスト(転載禁止)", "AI生成・加筆なし", "AI生成風景"),
        *("AI绘画", "AI繪圖", "人工智能生成", "AI그림", "AI-generated", "AIgenerated", "AIart"),
        *("AI_artwork", "made with AI", "Generative AI", "AI-assisted", "piano AI art"),
        *("NovelAI", "NovelAIDiffusion", "StableDiffusion", "nijijourney", "DALL·E3"),
        *("AIGeneratedArt", "AIイラスト1000users入り", "AIのべりすと", "AI生成加筆なし"),
        *("AI一部使用", "AIファンアート", "AI로 만든", "NAI3", "Kimetsu no Yaiba AI art"),
        *("AIお絵描き", "AI挿絵", "挿絵はAI", "AI生图", "使用了AI", "AIArtCommunity", "img2img"),
        *("PonyDiffusion", "AIイラスト風呂", "AIイラスト禁書目録", "転載禁止AIイラスト"),
        *("AI水着", "AIお姉さん", "AIドット絵", "AI官能小説", "AI涩图", "AIの絵", "一部AI"),
        *("AIに描いてもらった", "AIくんに描かせてみた", "AIと共同制作", "AIが書いた", "AI 보조"),
        *(
            "重音テトAI生成",
            "VOCALOID AI generated",
            "AIフリー素材",
            "AIイラストフリー",
            "AI背景フリー",
        ),
        *("AI portrait", "written with ChatGPT", "GPT-4o生成", "LoRA使用", "AdobeFirefly", "SD3.5"),
    ],
)
def test_a_tag_that_says_made_with_ai_drops_a_work(tag):
    assert is_dropped_for(tag)
    assert is_dropped_for("絵", tag)


@pytest.mark.parametrize(
    "tag",
    [
        *(
            "AI生成禁止",
            "AI学習禁止",
            "生成AI使用禁止",
            "生成AIへの利用禁止",
            "AI生成・無断転載禁止",
        ),
        *(
            "AI生成ではありません",
            "AIイラストじゃない",
            "AI不使用",
            "AI使用していません",
            "生成AI反対",
        ),
        *("非AI生成", "反生成AI", "AIイラストNG", "AI絵お断り", "AIイラスト風", "NovelAI学習禁止"),
        *(
            "禁止AI生成",
            "不是AI绘画",
            "拒绝AI绘图",
            "禁止用于AI生成",
            "AI그림 아님",
            "AI使ってない",
        ),
        *(
            "not AI generated",
            "NoAIart",
            "non-AI art",
            "no to AI generated images",
            "notAIgenerated",
        ),
        *("not made with AI", "AI generation prohibited", "anti-AI art", "AI art is not allowed"),
        *(
            "AI",
            "人工知能",
            "Thai art",
            "samurai girl",
            "bonsai生成",
            "Kizuna AI art",
            "AI Artoria",
        ),
        *("AIの遺電子", "AIR", "maid", "手描き", "生成り", "novel air", "AI加筆なし", "AI生成なし"),
        *("AI生成ダメ", "AI生成に使わないで", "画像生成AI問題", "isn't AI generated", "AI製品"),
        *("Don't use my art for AI generation", "Hoshino Ai art"),
        *("生成AIの利用を固く禁じます", "AI生成ではございません", "AIイラスト化禁止"),
        *(
            "AI利用はご遠慮ください",
            "生成AIへの取り込み禁止",
            "NOMORE無断生成AI",
            "AI絵師に負けない",
        ),
        *("严禁用作AI绘画素材", "未使用AI", "생성형 AI 사용 안함", "AI art is theft", "AI産業"),
        *("AI学習", "AI兵器", "AIロボット", "AI擬人化", "AIきりたん", "AIと少女", "AI水着禁止"),
        *("AI絵と言われた", "AIイラストの見分け方", "生成AI論争", "AI生成っぽく描いてみた"),
        *("CeVIO AI イラスト", "SAI使用", "SDキャラ", "Claude von Riegan fanart", "Gemini Saga"),
        *("AI完全不使用", "AI二次利用禁止", "AIおことわり", "AIナシ", "AIフリー", "AIアンチ"),
        *("生成AIフリー", "CeVIO AI 生成音声", "Synthesizer V AI generated vocals"),
        *("不含AI生成", "谢绝AI绘画", "AI 미사용", "AI 사용 X", "AIイラスト不要"),
    ],
)
def test_a_denial_or_a_lookalike_does_not(tag):
    assert not is_dropped_for(tag)


def test_a_careless_translation_does_not_undo_a_denial():
    assert not is_dropped_for("AI生成禁止", "AI-generated")
