"""A reviewer presses each button of the real TelePost."""

import pytest

from pixrelay_shared.events.delivery import DeliveryConfirmed
from pixrelay_shared.events.job import JobAccepted
from tests.support.ports import free_port
from tests.support.telepost import TelePost
from tests.support.waiting import wait_until

TOKEN = "refetch-token-for-tests"


@pytest.fixture
def wired(deployment, tmp_path_factory, request):
    port = free_port()
    env = {"REFETCH_POLL_INTERVAL_SECONDS": "5", "PIXIVFLOW_JOB_TRANSPORT": request.param}
    directory = tmp_path_factory.mktemp("telepost")
    bot = TelePost(directory, env, pixrelay_url=f"http://127.0.0.1:{port}", pixrelay_token=TOKEN)
    with bot:
        deployment.configure(bot.route())
        deployment.start("up", port=port, env={"PIXIVFLOW_REFETCH_TOKEN": TOKEN})
        yield bot


def job_outcome(deployment, number):
    jobs = wait_until(lambda: deployment.events(JobAccepted)[number - 1 :])
    return deployment.outcome(jobs[0].slot.slot_id)


def answers(deployment, item):
    confirmed = deployment.events(DeliveryConfirmed)
    return [each.answer for each in confirmed if each.delivery.item == item]


def texts(telepost):
    return "\n".join(message["text"] for message in telepost.messages("review"))


@pytest.mark.parametrize("wired", ["protocol", "legacy"], indirect=True)
def test_refetch_gives_a_replacement_and_then_no_alternative(deployment, pixiv, wired):
    spare, first = pixiv.add_illust(title="予備"), pixiv.add_illust(title="最初")
    deployment.outcome(deployment.trigger())
    [card] = wired.cards()

    wired.press("refetch", review_id=card["review_id"])

    assert [work.id for work in job_outcome(deployment, 1).targets[0].works] == [spare.id]
    [replacement] = wait_until(lambda: [c for c in wired.cards() if c != card])
    assert first.title in card["text"]
    assert spare.title in replacement["text"]

    wired.press("refetch", review_id=replacement["review_id"])

    assert job_outcome(deployment, 2).business_status == "duplicate_only"
    assert [answer.http_status for answer in answers(deployment, "verdict")] == [200]
    assert wait_until(lambda: "没有找到新的可替换作品" in texts(wired))


@pytest.mark.parametrize("wired", ["protocol"], indirect=True)
def test_each_recover_button_delivers_and_unlocks_the_target(deployment, pixiv, wired):
    assert deployment.outcome(deployment.trigger()).business_status == "no_candidate"

    # TelePost polls only every 5 minutes, so the second press works only if the summary unlocked.
    for number, button in enumerate(("recover", "recover_relaxed", "recover"), start=1):
        work = pixiv.add_illust()
        wired.press(button, target_id="landscape")

        outcome = job_outcome(deployment, number)

        assert (outcome.kind, outcome.targets[0].works[0].id) == ("recovery", work.id)
        assert len(wired.cards()) == number
    modes = [job.slot.request.retry_mode for job in deployment.events(JobAccepted)]
    assert modes == ["normal", "relaxed", "normal"]
