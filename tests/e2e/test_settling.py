"""What only an operator can settle, with the commands that the errors name."""

from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import DeliveryOutcome
from pixrelay_shared.events.work import Owner, WorkClaimed
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.receiver import CUT, WEBHOOK
from tests.support.telegram import PERSON_ID
from tests.support.waiting import wait_until


def test_an_uncertain_dead_letter_is_settled_only_by_its_id(deployment, pixiv, receiver):
    pixiv.add_illust()
    deployment.configure(receiver.webhook(deduplicates=False))
    receiver.answer(CUT, path=WEBHOOK)
    deployment.start("up")
    deployment.outcome(deployment.trigger())
    [dead] = deployment.json("deliveries")
    assert (dead["status"], dead["uncertain"]) == ("dead", True)

    everything = deployment.cli("deliveries", "retry", "--all")
    assert (everything.returncode, "may have arrived" in everything.stdout) == (1, True)
    assert deployment.cli("deliveries", "confirm", dead["id"]).returncode == 0

    wait_until(lambda: len(deployment.events(DeliveryOutcome)) == 2)
    outcomes = [(each.result, each.uncertain) for each in deployment.events(DeliveryOutcome)]
    assert (outcomes, len(receiver.hooks)) == ([("dead", True), ("confirmed", False)], 1)


def test_doctor_names_a_held_route_and_a_reload_releases_it(deployment, pixiv, receiver):
    fresh, sent = pixiv.add_illust(), pixiv.add_illust()

    async def own_as_the_first_release_did(client):
        log = await JetStreamLog.open(client, deployment.namespace, SystemClock())
        where = {"route": "old", "work_type": "illustration", "work_id": sent.id}
        owned = WorkClaimed(Owner(**where, slot_id="old", target_id="art", pick=1))
        await log.append(subjects.work(*where.values()), owned, after=0, cause=Cause("old"))

    deployment.on_nats(own_as_the_first_release_did)
    deployment.configure(receiver.route())
    up = deployment.start("up")
    slot = deployment.trigger()
    doctor = deployment.cli("doctor")
    assert (doctor.returncode, receiver.reviews) == (1, [])
    assert all('"renamedFrom' in text.replace("\\", "") for text in (doctor.stdout, up.output))

    deployment.configure(receiver.route(renamedFrom="old"))

    assert deployment.outcome(slot).status == "success"
    assert [int(each["request"].fields["work_id"]) for each in receiver.reviews] == [fresh.id]


def test_run_finishes_an_earlier_work_that_it_has_gone_on_posting(deployment, pixiv, telegram):
    pixiv.add_illust(pages=31)
    deployment.configure(telegram.route(chatId=PERSON_ID))
    telegram.answer(telegram.lose_answer)
    assert deployment.cli("run").returncode == 1
    [dead] = deployment.json("deliveries")
    said = deployment.cli("deliveries", "confirm", dead["id"], "--message", 1).stdout
    assert "the rest follows as soon as a delivery service runs" in said

    search = pixiv.hold(path="/v1/search/illust")
    run = deployment.spawn("run")
    wait_until(lambda: len(telegram.posts) > 1)
    search.release()  # its own slot finds nothing new, and ends at once

    assert run.wait() == 0
    assert [len(post) for post in telegram.posts] == [10, 10, 10, 1]
