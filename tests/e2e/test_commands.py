"""`run` and the operator's commands."""

import json
import os
import pty
import select
import signal

import pytest

from pixrelay.main import main
from pixrelay_shared.events.delivery import DeliveryConfirmed
from pixrelay_shared.events.work import WorkReleased
from tests.e2e.steps import announced, assert_explained, reviewed
from tests.support.deployment import schedule, target
from tests.support.receiver import error
from tests.support.waiting import wait_until

REFUSAL = error(400, "invalid_tags", "no such tag")


@pytest.mark.parametrize(
    "command",
    [
        *("demo", "init", "up", "scheduler", "delivery", "run", "events", "config check"),
        *("slots", "slots list", "deliveries", "deliveries retry", "deliveries discard"),
    ],
)
def test_every_command_loads_and_has_help(command, capsys):
    assert main([*command.split(), "--help"]) == 0
    assert f"pixrelay {command}" in capsys.readouterr().out


def test_a_limit_of_five_delivers_five_and_run_prints_them_as_json(deployment, pixiv, receiver):
    works = [pixiv.add_illust() for _ in range(7)]
    newest = [work.id for work in works[2:]]
    deployment.configure(receiver.route(), targets=[target(limit=5)])

    result = deployment.cli("run", "--json")

    assert (result.returncode, result.stderr) == (0, "")
    outcome = json.loads(result.stdout)
    assert sorted(work["id"] for work in outcome["targets"][0]["works"]) == newest
    assert reviewed(receiver) == newest
    assert announced(receiver) == [(outcome["slot_id"], "success")]


def test_finding_nothing_is_no_failure_but_a_refused_work_is(deployment, pixiv, receiver):
    deployment.configure(receiver.route())

    empty = deployment.cli("run")

    assert empty.returncode == 0
    assert "no candidate" in empty.stdout

    pixiv.add_illust()
    receiver.answer(REFUSAL)

    assert_explained(deployment.cli("run"), 1, "invalid_tags")


def test_run_shows_progress_on_a_terminal_and_ctrl_c_ends_it_quietly(deployment, pixiv, receiver):
    work = pixiv.add_illust(title="雨上がりの空")
    deployment.configure(receiver.route())
    download = pixiv.hold(path=work.page_path())
    screen, terminal = pty.openpty()
    shown = bytearray()

    def read_screen():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return shown.decode(errors="replace")

    try:
        env = {"TERM": "xterm", "COLUMNS": "200"}
        run = deployment.spawn("run", env=env, stdout=terminal, stderr=terminal)
        download.wait()
        wait_until(lambda: "WorkLocked" in read_screen() and work.title in read_screen())

        run.send_signal(signal.SIGINT)

        wait_until(lambda: read_screen() and run.process.poll() is not None)
        assert run.wait() == 130
        assert "Traceback" not in read_screen()
    finally:
        os.close(screen)
        os.close(terminal)


def test_a_dead_letter_a_later_slot_and_a_retry_give_one_card_per_work(deployment, pixiv, receiver):
    older, newer = pixiv.add_illust(), pixiv.add_illust()
    deployment.configure(receiver.route(), schedules=[schedule("first"), schedule("later")])
    receiver.answer(REFUSAL)
    deployment.start("up")
    first = deployment.outcome(deployment.trigger("first")).slot_id
    later = deployment.outcome(deployment.trigger("later")).slot_id
    assert reviewed(receiver) == [older.id]
    [dead] = deployment.json("deliveries", "--status", "dead")
    assert (dead["work_id"], dead["code"]) == (newer.id, "invalid_tags")

    assert deployment.cli("deliveries", "retry", dead["id"]).returncode == 0

    wait_until(
        lambda: any(e.delivery.lane == "work" for e in deployment.events(DeliveryConfirmed, first))
    )
    assert deployment.cli("deliveries", "retry", dead["id"]).returncode == 1
    assert deployment.outcome(first).status == "failed"
    assert reviewed(receiver) == [older.id, newer.id]
    assert announced(receiver) == [(first, "failed"), (later, "success")]


def test_a_discarded_work_can_be_picked_again(deployment, pixiv, receiver):
    work = pixiv.add_illust()
    deployment.configure(receiver.route(), schedules=[schedule("first"), schedule("later")])
    receiver.answer(REFUSAL)
    deployment.start("up")
    deployment.outcome(deployment.trigger("first"))

    result = deployment.cli("deliveries", "discard", "--all")

    assert (result.returncode, result.stdout.count("is discarded")) == (0, 1)
    deployment.wait_for(WorkReleased)
    assert deployment.outcome(deployment.trigger("later")).status == "success"
    assert reviewed(receiver) == [work.id]
