"""Real processes keep one pace, one pause and one budget between them."""

import time

from msgspec.structs import replace

from pixrelay.simulator import Fault
from pixrelay_shared.events.slot import SelectionDeferred, SlotClaimed
from pixrelay_shared.jetstream.register import JetStreamRegister
from pixrelay_shared.pacing.usage import LONGEST_PAUSE_S
from pixrelay_shared.pacing.usage_store import UsageStore
from tests.support.deployment import schedule, target
from tests.support.waiting import wait_until

GAP_S = 0.25
IDS = ("first", "second", "third")
PAUSED = "pixiv_rate_limited"


def configure(deployment, receiver, *, workers):
    """Each slot makes five requests, and finds nothing."""
    accounts = {"pixivAccounts": {"default": {"maxConcurrency": workers}}}
    deployment.configure(
        receiver.route(),
        network={"requestPacingMs": int(GAP_S * 1000)},
        targets=[target(id, tag="a b c d e", tagRelation="or") for id in IDS],
        schedules=[schedule(id, targetIds=[id]) for id in IDS],
        download={"maxFallbackStages": 1},
        schedulerRuntime={"resourceGovernance": accounts, "watchConfig": False},
    )


def lengthen_the_next_pause(deployment):
    """So that it outlasts the test on any machine."""

    def lengthen(client):
        store = UsageStore(JetStreamRegister(client, deployment.namespace))
        return store.update(lambda usage: replace(usage, next_pause_s=LONGEST_PAUSE_S))

    deployment.on_nats(lengthen)


def test_two_replicas_and_a_restart_keep_one_pace_and_one_pause(deployment, pixiv, receiver):
    # The first replica's only worker is held at Pixiv, so the second slot goes to the other.
    replicas, gates = [], []
    for workers, id in enumerate(IDS[:2], start=1):
        configure(deployment, receiver, workers=workers)
        replicas.append(deployment.start("scheduler"))
        gates.append(pixiv.hold())
        deployment.trigger(id)
        gates[-1].wait()
    began = time.monotonic()
    for gate in gates:
        gate.release()

    wait_until(lambda: len(pixiv.api_requests) == 10)

    assert time.monotonic() - began >= 7 * GAP_S  # a lower bound, which no slow machine breaks
    assert len({each.worker.partition("/")[0] for each in deployment.events(SlotClaimed)}) == 2

    lengthen_the_next_pause(deployment)
    pixiv.inject(Fault.rate_limit())
    deployment.trigger("third")
    wait_until(lambda: any(PAUSED in each.output for each in replicas))
    for each in replicas:
        each.kill()
    restarted = deployment.start("scheduler")
    findings = deployment.cli("doctor", "--pixiv").stdout
    wait_until(lambda: PAUSED in restarted.output)

    assert "11 requests so far today" in findings
    assert "a rate limit pauses all requests until" in findings
    assert len(pixiv.api_requests) == 11


def test_commands_and_a_service_share_the_budget(deployment, pixiv, receiver):
    address = f"https://www.pixiv.net/artworks/{pixiv.add_illust().id}"
    deployment.configure(receiver.route(), network={"dailyRequestBudget": 2})
    assert deployment.cli("run", "--dry-run").returncode == 0
    assert deployment.cli("download", address).returncode == 0
    service = deployment.start("scheduler")

    deployment.trigger()
    deployment.wait_for(SelectionDeferred)

    for command in (["doctor", "--pixiv"], ["download", address]):
        said = deployment.cli(*command)
        assert "daily budget of 2 Pixiv requests is used up" in said.stdout + said.stderr
    assert "Waiting for the budget: 1 slot" in deployment.cli("requests").stdout
    assert len(pixiv.api_requests) == 2

    deployment.configure(receiver.route(), network={"dailyRequestBudget": 3})
    wait_until(lambda: "the config was reloaded" in service.output)
