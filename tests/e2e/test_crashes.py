"""Services and servers die or stop. A killed worker's messages return after 10 s, so each test
brings several slots to different steps and kills once."""

import os
import signal

from pixrelay_shared.events.delivery import DeliveryConfirmed
from pixrelay_shared.events.slot import SlotClaimed
from tests.e2e.steps import Hold, announced, assert_explained, reviewed
from tests.support.deployment import schedule, target
from tests.support.receiver import SCHEDULE_OUTCOMES
from tests.support.relay import Relay
from tests.support.waiting import wait_until


def a_schedule_for_each(*tags):
    accounts = {"default": {"maxConcurrency": len(tags)}}
    return {
        "schedules": [schedule(tag, targetIds=[tag]) for tag in tags],
        "targets": [target(tag) for tag in tags],
        "schedulerRuntime": {"resourceGovernance": {"pixivAccounts": accounts}},
    }


def assert_each_succeeds(deployment, slots):
    assert [deployment.outcome(slot).status for slot in slots] == ["success"] * len(slots)


def test_a_scheduler_killed_at_any_step_gives_one_review_and_one_outcome(
    deployment, pixiv, receiver
):
    tags = ("searching", "downloading", "stored")
    _, downloading, _ = works = [pixiv.add_illust(tags=[tag], pages=3) for tag in tags]
    deployment.configure(receiver.route(), **a_schedule_for_each(*tags))
    answer = Hold(receiver)
    receiver.answer(answer)
    holds = [
        pixiv.hold(query={"word": "searching"}),
        pixiv.hold(path=downloading.page_path(2)),
        answer,
    ]
    scheduler, _ = deployment.start_all("scheduler", "delivery")
    slots = [deployment.trigger(tag) for tag in tags]
    for hold in holds:
        hold.wait()

    scheduler.kill()
    for hold in holds:
        hold.release()
    deployment.wait_for(DeliveryConfirmed)
    pixiv.add_illust(tags=["downloading", "stored"])  # newer, but the picks have been made
    deployment.start("scheduler")

    assert_each_succeeds(deployment, slots)
    assert reviewed(receiver) == [work.id for work in works]
    assert len(receiver.submissions) == 3
    for submission in receiver.submissions:
        work = pixiv.find(int(submission.fields["work_id"]), novel=False)
        assert [file.content for file in submission.files] == [work.page(n) for n in range(3)]
    assert announced(receiver) == sorted((slot, "success") for slot in slots)


def test_a_delivery_service_killed_before_an_answer_repeats_the_same_request(
    deployment, pixiv, receiver
):
    works = [pixiv.add_illust(tags=[tag]) for tag in ("summary", "submission")]
    route = receiver.route()
    del route["fields"]["source_ref"]  # so that the review cannot be looked up
    deployment.configure(route, **a_schedule_for_each("summary", "submission"))
    _, delivery = deployment.start_all("scheduler", "delivery")
    summary, submission = Hold(receiver), Hold(receiver)
    receiver.answer(summary, path=SCHEDULE_OUTCOMES)
    first = deployment.trigger("summary")
    summary.wait()
    receiver.answer(submission)
    second = deployment.trigger("submission")
    submission.wait()

    delivery.kill()
    summary.release()
    submission.release()
    deployment.start("delivery")

    assert_each_succeeds(deployment, [first, second])
    assert reviewed(receiver) == [work.id for work in works]
    _, lost, repeated = receiver.submissions
    assert repeated.parts == lost.parts
    # TelePost posts the first outcome of a slot, and only acknowledges a repeat.
    lost, repeated = [each for each in receiver.outcomes if each["slot_id"] == first]
    assert repeated == lost
    assert [each["slot_id"] for each in receiver.outcomes].count(second) == 1


def test_with_postgres_down_a_slot_delivers_and_the_tables_catch_up_later(
    deployment, pixiv, receiver
):
    work = pixiv.add_illust()
    deployment.configure(receiver.route())
    with Relay(deployment.database_url) as postgres:
        env = {"PIXRELAY_DATABASE_URL": postgres.url}
        postgres.down()
        up = deployment.start("up", env=env)

        slot = deployment.trigger()

        assert deployment.outcome().status == "success"
        assert (reviewed(receiver), announced(receiver)) == ([work.id], [(slot, "success")])
        assert_explained(deployment.cli("slots", env=env), 1, "PIXRELAY_DATABASE_URL")

        postgres.up()

        tables = "SELECT FROM pg_tables WHERE schemaname = current_schema AND tablename = 'slots'"
        wait_until(lambda: deployment.sql(tables))
        wait_until(lambda: deployment.sql("SELECT status FROM slots") == [{"status": "success"}])
        assert "Traceback" not in up.output


def test_services_carry_on_when_nats_is_killed_and_comes_back(embedded_deployment, pixiv, receiver):
    deployment, tags = embedded_deployment, ("downloading", "sending", "afterwards")
    works = [pixiv.add_illust(tags=[tag]) for tag in tags]
    deployment.configure(receiver.route(), **a_schedule_for_each(*tags))
    answer = Hold(receiver)
    receiver.answer(answer)
    holds = [pixiv.hold(path=works[0].page_path()), answer]
    services = deployment.start_all("scheduler", "delivery")
    slots = [deployment.trigger("downloading"), deployment.trigger("sending")]
    for hold in holds:
        hold.wait()

    os.kill(deployment.server_pid("nats"), signal.SIGKILL)
    for hold in holds:
        hold.release()
    wait_until(lambda: all("reconnected to NATS" in service.output for service in services))
    slots.append(deployment.trigger("afterwards"))

    assert_each_succeeds(deployment, slots)
    assert reviewed(receiver) == [work.id for work in works]
    assert announced(receiver) == sorted((slot, "success") for slot in slots)
    wait_until(lambda: deployment.sql("SELECT status FROM slots") == [{"status": "success"}] * 3)
    assert not any("Traceback" in service.output for service in services)


def test_sigterm_stops_everything_and_the_next_start_resumes_the_slot(
    embedded_deployment, pixiv, receiver
):
    deployment, work = embedded_deployment, pixiv.add_illust()
    deployment.configure(receiver.route())
    download = pixiv.hold(path=work.page_path())
    up = deployment.start("up")
    slot = deployment.trigger()
    download.wait()

    assert up.stop() == 0

    assert "Traceback" not in up.output
    assert "[ERROR]" not in up.output
    assert (deployment.server_pid("nats"), deployment.server_pid("postgres")) == (None, None)

    download.release()
    up = deployment.start("up", port=up.port)

    assert deployment.outcome(slot).status == "success"
    assert len(deployment.events(SlotClaimed)) == 2
    assert (reviewed(receiver), announced(receiver)) == ([work.id], [(slot, "success")])


def test_a_command_finds_the_servers_of_a_killed_up_and_stops_them(
    embedded_deployment, pixiv, receiver
):
    deployment = embedded_deployment
    pixiv.add_illust()
    deployment.configure(receiver.route())
    up = deployment.start("up")
    slot = deployment.outcome(deployment.trigger()).slot_id
    up.kill()
    assert deployment.server_pid("nats")
    assert deployment.server_pid("postgres")

    [row] = deployment.json("slots")

    assert (row["slot_id"], row["status"]) == (slot, "success")
    assert not list(deployment.data_dir.glob("logs/*.log.1")), "a server was started twice"
    assert (deployment.server_pid("nats"), deployment.server_pid("postgres")) == (None, None)
