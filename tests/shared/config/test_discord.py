import pytest

from tests.shared.config.builders import delivering

TOKEN = "a-Webhook_token" * 4
URL = f"https://discord.com/api/webhooks/1100000000000000001/{TOKEN}"
THREAD = "1100000000000000003"
BOT = "delivery.targets.bot"


def discord(**keys):
    return delivering() | {"delivery": {"targets": {"bot": {"type": "discord", "url": URL} | keys}}}


@pytest.mark.parametrize(
    "url",
    [
        URL,
        f"{URL}/",
        f" <{URL}> ",
        f"{URL}?wait=true&thread_id={THREAD}",
        URL.replace("discord.com/api", "canary.discordapp.com/api/v9"),
        URL.replace("discord.com", "relay.invalid/discord"),
    ],
)
def test_a_url_is_enough(warnings, url):
    assert warnings(discord(url=url)) == {}
    assert warnings(discord(url="${HOOK}"), {"HOOK": url.strip(" <>")}) == {}


@pytest.mark.parametrize(
    "url",
    [
        f"https://discord.com/channels/1100000000000000000/{THREAD}",
        URL.removesuffix(TOKEN),
        f"{URL}/slack",
        f"{URL}…",
    ],
)
def test_what_is_no_webhook_is_named_with_where_to_find_one(errors, warnings, url):
    in_the_file = errors(discord(url=url))[f"{BOT}.url"]
    in_a_variable = warnings(discord(url="${HOOK}"), {"HOOK": url})[f"{BOT}.url"]

    assert in_the_file == in_a_variable
    assert "Copy Webhook URL" in in_the_file
    assert TOKEN not in in_the_file


@pytest.mark.parametrize(
    "given",
    [
        THREAD,
        int(THREAD),
        f" {THREAD}\u200b",
        f"https://discord.com/channels/1100000000000000000/{THREAD}",
        f"https://discord.com/channels/1100000000000000000/1100000000000000002/threads/{THREAD}",
    ],
)
def test_a_thread_is_named_by_its_id_or_its_link(load, given):
    assert load(discord(threadId=given)).config.delivery.targets["bot"].thread_id == THREAD


@pytest.mark.parametrize("given", ["general", 1.1e18, 42, f"-{THREAD}"])
def test_what_is_no_thread_is_refused(errors, given):
    assert "17 to 20 digits" in errors(discord(threadId=given))[f"{BOT}.threadId"]


@pytest.mark.parametrize(
    ("keys", "blamed"),
    [
        ({"threadId": THREAD, "threadName": "{{title}}"}, "threadName"),
        ({"url": f"{URL}?thread_id={THREAD}", "threadName": "{{title}}"}, "url"),
        ({"url": f"{URL}?thread_id={THREAD}", "threadId": "1100000000000000004"}, "url"),
    ],
)
def test_a_route_has_one_thread(errors, keys, blamed):
    assert "keep one of them" in errors(discord(**keys))[f"{BOT}.{blamed}"]


def test_two_threads_of_one_webhook_are_two_destinations(load):
    def address(**keys):
        return load(discord(**keys)).config.delivery.targets["bot"].address

    assert address(threadId=THREAD) == address(url=f"{URL}?thread_id={THREAD}") != address()


@pytest.mark.parametrize("key", ["caption", "threadName"])
def test_a_misspelt_variable_is_pointed_out(warnings, key):
    assert "title" in warnings(discord(**{key: "{{titel}}"}))[f"{BOT}.{key}"]


@pytest.mark.parametrize("type", ["webhook", "httpMultipart"])
@pytest.mark.parametrize("url", [URL, "${HOOK}"])
def test_another_type_that_points_at_discord_is_told_of_this_one(warnings, type, url):
    advice = warnings(delivering({"type": type, "url": url}), {"HOOK": URL})[f"{BOT}.type"]

    assert '"type": "discord"' in advice
    assert TOKEN not in advice


def test_a_gateway_with_a_path_like_discords_gets_no_such_advice(warnings):
    assert warnings(delivering({"url": URL.replace("discord.com", "gateway.invalid")})) == {}
