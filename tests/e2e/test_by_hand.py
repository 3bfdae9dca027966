"""An owner sends, blocks and backfills against the real TelePost."""

import json
from datetime import UTC, datetime, timedelta

from pixrelay_shared.events.delivery import DeliveryConfirmed, RoutePaused
from pixrelay_shared.events.job import JobAccepted
from tests.e2e.steps import assert_explained
from tests.support.deployment import schedule, target
from tests.support.ports import free_port
from tests.support.telepost import TelePost
from tests.support.waiting import wait_until

TOKEN = "refetch-token-for-tests"


def test_send_again_block_and_backfill(deployment, pixiv, tmp_path_factory):
    port, now = free_port(), datetime.now(UTC)
    directory, url = tmp_path_factory.mktemp("telepost"), f"http://127.0.0.1:{port}"

    def add(title, days_ago=1, **details):
        return pixiv.add_illust(title=title, created=now - timedelta(days=days_ago), **details)

    def card_of(work):
        return wait_until(lambda: [c for c in bot.cards() if work.title in c["text"]])[-1]

    def done(*args):
        result = deployment.cli(*args)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    with TelePost(directory, pixrelay_url=url, pixrelay_token=TOKEN) as bot:
        route = bot.route()
        route["fields"]["idempotency_key"] = "work-{{workId}}"
        yesterday = target(startDate="YESTERDAY", endDate="YESTERDAY", minBookmarks=50)
        daily = schedule(cron=f"{now.minute} {now.hour} * * *", timezone="UTC")
        deployment.configure(route, targets=[yesterday], schedules=[daily])

        # With no service running, and past every filter.
        named, spare = add("名指し", 90, tags=["cat"], bookmarks=1), add("予備")
        address = f"https://www.pixiv.net/en/artworks/{named.id}"
        assert "sent" in done("send", address, "--target", "landscape")
        refused = deployment.cli("send", named.id, "--target", "landscape")
        assert_explained(refused, 1, "was sent to telepost before", "--again")

        deployment.start("up", port=port, env={"PIXIVFLOW_REFETCH_TOKEN": TOKEN})
        bot.press("refetch", review_id=card_of(named)["review_id"])
        rejected = card_of(spare)
        deployment.outcome(deployment.wait_for(JobAccepted).slot.slot_id)

        bot.press("reject", review_id=rejected["review_id"])
        wait_until(lambda: not bot.cards())
        done("send", spare.id, "--target", "landscape", "--again", "--reason", "a slip")
        assert card_of(spare)["review_id"] > rejected["review_id"]

        bot.stop()
        unwanted = add("宣伝", author_id=77)
        slot_id = deployment.trigger()
        deployment.wait_for(RoutePaused)
        blocked = done("block", "artist", "https://www.pixiv.net/users/77", "--reason", "adverts")
        assert f'Withdrew illustration {unwanted.id} "宣伝" from telepost.' in blocked
        bot.start()
        assert deployment.outcome(slot_id).business_status == "no_candidate"

        missed = [add(f"{ago}日前", ago + 1) for ago in (3, 2, 1)]
        span = ("--from", (now - timedelta(days=3)).date(), "--to", now.date())
        filled = json.loads(done("schedules", "backfill", "daily", *span, "--wait", "--json"))
        assert [each["state"] for each in filled["occurrences"]] == [*["opened"] * 3, "had_slot"]
        reviews = [card_of(work)["review_id"] for work in missed]
        assert reviews == sorted(reviews)

        assert len(bot.cards()) == 4
        assert unwanted.title not in str(bot.calls())
    arrived = [each.delivery for each in deployment.events(DeliveryConfirmed)]
    assert [each.item for each in arrived if each.lane == "work"] == [
        f"illustration-{work.id}" for work in (named, spare, spare, *missed)
    ]
    done("replay", "--verify")
