"""A route to the real TelePost that reaches its limit, or loses its token."""

import re

from pixrelay_shared.events.delivery import (
    DeliveryConfirmed,
    DeliveryDeadLettered,
    RoutePaused,
    RouteResumed,
)
from pixrelay_shared.events.outcome import SlotOutcome
from tests.support.deployment import schedule, target
from tests.support.telepost import TelePost
from tests.support.waiting import wait_until


def works(deployment, kind):
    return [each for each in deployment.events(kind) if each.delivery.lane == "work"]


def test_15_works_at_10_an_hour_leave_5_waiting_and_outcomes_still_arrive(
    deployment, pixiv, tmp_path
):
    for _ in range(15):
        pixiv.add_illust()
    with TelePost(tmp_path / "telepost", {"SUBMIT_LIMIT_PER_HOUR": "10"}) as telepost:
        deployment.configure(
            telepost.route(),
            targets=[target(limit=15), target("nothing")],
            schedules=[schedule(targetIds=["landscape"]), schedule("late", targetIds=["nothing"])],
        )
        deployment.start("up")

        deployment.trigger()
        pause = deployment.wait_for(RoutePaused)
        late = deployment.trigger("late")
        summary = wait_until(
            lambda: [e for e in deployment.events(DeliveryConfirmed, late) if is_summary(e)]
        )

        assert (pause.lane, pause.cause, len(summary)) == ("work", "rate_limited", 1)
        assert any("late" in message["text"] for message in telepost.messages("review"))
        assert len(telepost.cards()) == len(works(deployment, DeliveryConfirmed)) == 10
        wait_until(lambda: len(deployment.json("deliveries", "--status", "waiting")) == 5)
        assert deployment.events(DeliveryDeadLettered) == []
        assert [outcome.slot_id for outcome in deployment.events(SlotOutcome)] == [late]


def is_summary(event):
    return event.delivery.item == "summary"


def test_a_revoked_token_pauses_the_route_and_a_new_one_in_dotenv_drains_it(
    deployment, pixiv, telepost
):
    def tokens():
        return set(re.findall(r"tp_[\w-]{32}", str(telepost.messages("admin"))))

    for _ in range(2):
        pixiv.add_illust()
    dotenv = deployment.directory / ".env"
    dotenv.write_text(f"TELEPOST_TOKEN={telepost.token}\n")
    route = telepost.route(headers={"Authorization": "Bearer ${TELEPOST_TOKEN}"})
    deployment.configure(route, targets=[target(limit=2)])
    service = deployment.start("up")
    said = len(telepost.messages("admin"))
    telepost.say("/revoke_token 1")
    wait_until(lambda: len(telepost.messages("admin")) > said)

    deployment.trigger()

    pause = deployment.wait_for(RoutePaused)
    assert (pause.cause, telepost.cards()) == ("unauthorized", [])
    assert "TELEPOST_TOKEN" in pause.remedy

    telepost.say("/gen_token again")
    [token] = wait_until(lambda: tokens() - {telepost.token})
    dotenv.write_text(f"TELEPOST_TOKEN={token}\n")

    assert deployment.outcome().status == "success"
    assert (len(telepost.cards()), len(deployment.events(RouteResumed))) == (2, 1)
    assert deployment.events(DeliveryDeadLettered) == []
    assert not any(each in service.output for each in tokens())
