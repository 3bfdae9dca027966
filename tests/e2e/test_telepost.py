"""From the simulated Pixiv, through real processes, to the real TelePost."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import httpx

from pixrelay_shared.events.delivery import AttemptStarted, RoutePaused
from pixrelay_shared.events.slot import OutcomeApplied, SlotClaimed, SlotOpened
from tests.e2e.steps import Bottleneck, assert_explained
from tests.support.deployment import schedule, target
from tests.support.waiting import LIMIT_S, wait_until

TITLE = "雨上がりの空"


def pages_in(telepost, chat):
    return [message["file"]["sha256"] for message in telepost.messages(chat) if message["file"]]


def pages_of(work):
    return [sha256(work.page(n)).hexdigest() for n in range(work.pages)]


def summaries_in(telepost):
    """What TelePost has told the reviewers about slots that went well."""
    return [each for each in telepost.messages("review") if each["text"].startswith("✅ daily")]


def has_review(telepost, review_id):
    url = f"{telepost.base_url}/api/v1/reviews/{review_id}"
    return httpx.get(url, headers=telepost.route()["headers"], trust_env=False).is_success


def attempts(deployment, lane):
    return [each for each in deployment.events(AttemptStarted) if each.delivery.lane == lane]


def test_a_scheduled_work_is_reviewed_and_published_and_the_next_run_picks_another(
    embedded_deployment, pixiv, telepost
):
    deployment = embedded_deployment
    other = pixiv.add_illust(title="桜並木")
    work = pixiv.add_illust(title=TITLE, pages=3)
    # Every second of one minute, which is one slot, and still to come however slow the start.
    soon = datetime.now(UTC) + timedelta(seconds=15)
    deployment.configure(
        telepost.route(),
        schedules=[schedule(cron=f"* {soon.minute} {soon.hour} * * *")],
        schedulerRuntime={"mode": "internal"},
    )

    deployment.start("up")
    outcome = deployment.outcome()

    assert (outcome.trigger, outcome.status) == ("cron", "success")
    assert deployment.wait_for(OutcomeApplied).work_ids == (work.id,)
    assert pages_in(telepost, "review") == pages_of(work)
    assert any(TITLE in message["text"] for message in telepost.messages("review"))
    assert len(summaries_in(telepost)) == len(attempts(deployment, "notice")) == 1
    wait_until(lambda: deployment.sql("SELECT status FROM slots") == [{"status": "success"}])

    [card] = telepost.cards()
    telepost.press("approve", review_id=card["review_id"])
    wait_until(lambda: pages_in(telepost, "channel") == pages_of(work))

    second = deployment.json("run")

    assert [each["id"] for each in second["targets"][0]["works"]] == [other.id]
    assert pages_of(other)[0] in pages_in(telepost, "review")
    workers = {claim.worker.partition("/")[0] for claim in deployment.events(SlotClaimed)}
    assert len(workers) == 1, "`run` leaves the work to the `up` beside it"


def test_twenty_triggers_at_two_schedulers_give_one_slot_and_one_review(
    deployment, pixiv, telepost
):
    pixiv.populate(days=1)
    deployment.configure(telepost.route())
    *schedulers, _ = deployment.start_all("scheduler", "scheduler", "delivery")

    with ThreadPoolExecutor(20) as clocks:
        slots = set(clocks.map(lambda via: deployment.trigger(via=via), schedulers * 10))

    assert slots == {deployment.outcome().slot_id}
    assert len(deployment.events(SlotOpened)) == 1
    assert len(telepost.cards()) == len(attempts(deployment, "work")) == 1
    assert len(summaries_in(telepost)) == 1
    wait_until(lambda: deployment.sql("SELECT status FROM slots") == [{"status": "success"}])


def test_a_delivery_service_killed_during_uploads_gives_one_review_each(
    deployment, pixiv, telepost
):
    # One work is half way to TelePost. The other is on its way from TelePost to Telegram.
    half_sent = pixiv.add_illust(tags=["sky"], page_bytes=2_000_000)
    unanswered = pixiv.add_illust(tags=["river"])
    telepost.faults([{"method": "send", "delay": 4}])
    with Bottleneck(telepost.submission_url, after_bytes=1_000_000) as narrow:
        deployment.configure(
            telepost.route(),
            targets=[target("sky", route="narrow"), target("river")],
            delivery={"targets": {"narrow": telepost.route(url=narrow.url)}},
        )
        _, delivery = deployment.start_all("scheduler", "delivery")
        deployment.trigger()
        assert narrow.reached.wait(LIMIT_S)
        wait_until(lambda: has_review(telepost, 1))

        delivery.kill()
        narrow.down()
        narrow.opened.set()
        narrow.up()
        deployment.start("delivery")

        assert deployment.outcome().status == "success"

    assert len(attempts(deployment, "work")) == 3  # the unanswered one is looked up
    assert len(telepost.cards()) == 2
    assert sorted(pages_in(telepost, "review")) == sorted(
        pages_of(half_sent) + pages_of(unanswered)
    )
    assert len(summaries_in(telepost)) == 1


def test_with_telepost_down_a_delivery_waits_and_then_arrives(deployment, pixiv, telepost):
    work = pixiv.add_illust()
    deployment.configure(telepost.route())
    telepost.kill()
    deployment.start("up")
    deployment.trigger()
    assert deployment.wait_for(RoutePaused).cause == "not_ready"
    assert not deployment.events(OutcomeApplied)

    telepost.start()

    assert deployment.outcome().status == "success"
    assert pages_in(telepost, "review") == pages_of(work)
    assert len(telepost.cards()) == len(summaries_in(telepost)) == 1


def test_the_starter_config_names_a_wrong_token_and_delivers_with_the_right_one(
    deployment, pixiv, telepost
):
    created = pixiv.now - timedelta(days=2)
    works = [pixiv.add_illust(title=TITLE, tags=["風景"], created=created) for _ in range(2)]
    del deployment.env["PIXIV_REFRESH_TOKEN"]
    assert deployment.cli("init").returncode == 0
    dotenv = deployment.directory / ".env"
    dotenv.write_text(
        dotenv.read_text()
        .replace("PIXIV_REFRESH_TOKEN=", f"PIXIV_REFRESH_TOKEN={pixiv.refresh_token}")
        .replace("TELEPOST_API_BASE_URL=", f"TELEPOST_API_BASE_URL={telepost.base_url}")
        .replace("TELEPOST_TOKEN=", "TELEPOST_TOKEN=tp_mistyped")
    )

    refused = deployment.cli("run")

    assert_explained(refused, 1, "401", "TELEPOST_TOKEN")
    assert "tp_mistyped" not in refused.stdout + refused.stderr

    dotenv.write_text(dotenv.read_text().replace("tp_mistyped", telepost.token))
    accepted = deployment.cli("run")

    assert accepted.returncode == 0, accepted.stderr
    assert TITLE in accepted.stdout

    on_loopback = '"schedulerRuntime": {"trigger": {"host": "127.0.0.1"}}, "schedules"'
    config = deployment.config_file
    config.write_text(config.read_text("utf-8").replace('"schedules"', on_loopback), "utf-8")
    deployment.start("up")

    assert deployment.outcome(deployment.wait_for(SlotOpened).slot_id).status == "success"
    assert sorted(pages_in(telepost, "review")) == sorted(pages_of(works[0]) + pages_of(works[1]))
    assert len(summaries_in(telepost)) == 2
