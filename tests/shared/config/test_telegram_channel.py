import pytest

from pixrelay_shared.config.routes.telegram_channel import BOT_TOKEN, CHAT, filled
from tests.shared.config.builders import delivering

TOKEN = "123456:" + "a-Bot_token" * 3
BOT = "delivery.targets.bot"


def telegram(**keys):
    route = {"type": "telegramChannel", "botToken": TOKEN, "chatId": "@landscapes"} | keys
    return delivering() | {"delivery": {"targets": {"bot": route}}}


@pytest.mark.parametrize("chat", ["@landscapes", -1001234567890, 42, "${CHAT}"])
def test_a_token_and_a_chat_are_enough(warnings, chat):
    assert warnings(telegram(chatId=chat), {"CHAT": "t.me/landscapes"}) == {}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("landscapes", "@landscapes"),
        (" “@Landscapes” ", "@landscapes"),
        ("＠landscapes\u200b", "@landscapes"),
        ("https://t.me/landscapes/17?single", "@landscapes"),
        ("t.me/s/landscapes", "@landscapes"),
        ("https://t.me/c/1234567890/7/52", "-1001234567890"),
        ("−1001234567890", "-1001234567890"),
        ("－１００１２３４５６７８９０", "-1001234567890"),
    ],
)
def test_a_chat_is_read_as_people_copy_it(given, meant):
    assert filled(given, CHAT) == meant


@pytest.mark.parametrize("given", [f"bot{TOKEN}", f' "{TOKEN}"\r\n', TOKEN.replace(":", "：")])
def test_a_token_is_read_as_people_copy_it(given):
    assert filled(given, BOT_TOKEN) == TOKEN


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("chatId", "https://t.me/+AbCdEfGh123", "invite link"),
        ("chatId", "https://t.me/joinchat/123456", "invite link"),
        ("chatId", "My landscapes", "@name"),
        ("chatId", "-1.00123E+12", "its id"),
        ("chatId", TOKEN, "its id"),
        ("botToken", TOKEN.partition(":")[2], "@BotFather"),
        ("botToken", f"{TOKEN}/getMe", "@BotFather"),
    ],
)
def test_a_wrong_value_is_named_and_not_shown(errors, warnings, key, value, advice):
    in_the_file = errors(telegram(**{key: value}))[f"{BOT}.{key}"]
    in_a_variable = warnings(telegram(**{key: "${VALUE}"}), {"VALUE": value})[f"{BOT}.{key}"]

    assert in_the_file == in_a_variable
    assert advice in in_the_file
    assert value not in in_the_file


def test_a_misspelt_variable_in_the_caption_is_pointed_out(warnings):
    assert "title" in warnings(telegram(caption="{{titel}}"))[f"{BOT}.caption"]


def test_pixivflows_type_is_advised_to_become_this_one(warnings):
    keys = dict.fromkeys(["botId", "publishChatId", "controlPlaneToken"], "1")
    legacy = telegram(type="telegram", controlPlaneUrl="https://control.invalid", **keys)

    assert "use telegramChannel" in warnings(legacy)[BOT]


@pytest.mark.parametrize(
    ("keys", "type", "is_warned"),
    [
        ({"chatId": "t.me/landscapes", "caption": ""}, "illustration", True),
        ({"chatId": "${CHAT}"}, "illustration", True),
        ({}, "novel", False),
        ({"threadId": 7}, "illustration", False),
        ({"chatId": "@portraits"}, "illustration", False),
    ],
)
def test_two_routes_that_can_post_one_work_to_one_chat(warnings, keys, type, is_warned):
    config = telegram()
    routes, [target] = config["delivery"]["targets"], config["targets"]
    routes["other"] = routes["bot"] | keys
    config["targets"].append(target | {"type": type, "delivery": {"target": "other"}})

    said = warnings(config, {"CHAT": "@landscapes"}).get("delivery.targets.other", "")

    assert ('the same chat as "bot"' in said) == is_warned
