from collections import Counter
from copy import copy
from datetime import timedelta
from itertools import product
from types import SimpleNamespace
from unittest.mock import ANY

import pytest
import structlog
from msgspec.structs import replace

from pixrelay_delivery.lanes import event_requester, handler, messages, pacing
from pixrelay_scheduler.admin.audit import daily
from pixrelay_scheduler.schedules.ticker import Ticker
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection import learnt_order
from pixrelay_scheduler.selection.outages import OutageCheck
from pixrelay_scheduler.slots import owners, store
from pixrelay_shared.deliveries import subscriptions
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.consumers import DONE
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.register import LocalRegister
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import DeliveryDeadLettered, MessageStarted
from pixrelay_shared.events.scan import Ranking
from pixrelay_shared.events.schedule import ClockStarted
from tests.simulation.account import SharedRegister
from tests.simulation.outside import TelePost
from tests.simulation.scenario import chat_of, has_budget, simulate
from tests.simulation.virtual_time import START
from tests.support.chats import TYPES
from tests.support.clock import FakeClock
from tests.support.receiver import SUBMISSIONS, Part, Received

SEEDS, PARTS = 300, 2
SEEDS_TO_FIND_A_FAULT = 500


@pytest.fixture(autouse=True)
def quiet():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
    yield
    structlog.reset_defaults()


@pytest.mark.parametrize("part", range(PARTS))
def test_nothing_is_lost_or_doubled(part):
    faults, reviews, doubts, waits = Counter(), 0, set(), 0
    for seed in range(part, SEEDS, PARTS):
        run = simulate(seed)

        assert run.violations == [], f"to see it again: python -m tests.simulation {seed}"
        faults.update(fault.partition(":")[0] for _, _, fault in run.faults)
        reviews += run.reviews
        deferrals = (each.event for each in run.records if each.name == "SelectionDeferred")
        waits += any(each.is_for_budget for each in deferrals)
        doubts |= {(chat_of(seed), *each) for each in messages_in_doubt(run.records)}

    # Or the seeds would prove nothing.
    assert len(faults) == 29, faults
    assert waits > SEEDS / PARTS / 20
    causes = {(chat, code) for chat, _, code in doubts}
    assert causes >= set(product(TYPES, ("no_result", "connection_lost")))
    assert {number for _, number, _ in doubts} >= {1, 2}
    assert reviews > 2 * SEEDS / PARTS


def messages_in_doubt(records):
    """The number of each message that was left in doubt, and the code of what left it so."""
    last = {}
    for event in (record.event for record in records):
        if isinstance(event, MessageStarted):
            last[event.delivery] = event.message
        elif isinstance(event, DeliveryDeadLettered) and event.uncertain and event.delivery in last:
            yield last[event.delivery], event.answer.code


@pytest.mark.parametrize("seed", [360, 748, 5563, 33426])
def test_a_seed_that_once_found_a_fault_holds(seed):
    assert simulate(seed).violations == []


@pytest.mark.parametrize(("wait_s", "is_admitted"), [(1, True), (2, False)])
def test_a_double_is_admitted_only_within_a_second_of_the_look(wait_s, is_admitted):
    clock = FakeClock(START + timedelta(minutes=1))
    bot = TelePost(SimpleNamespace(of=lambda *_: False), "one", clock)
    headers = {"authorization": f"Bearer {bot.token}"}
    work = Received("POST", SUBMISSIONS, headers, b"", [Part("idempotency_key", None, b"key")])

    bot.answer_to(Received("GET", "/api/v1/reviews", headers, b"", []))
    bot.answer_to(work)
    bot.reviews[0]["status"] = "rejected"
    clock.advance(wait_s)
    bot.answer_to(work)

    assert [each["is_unavoidable"] for each in bot.reviews] == [False, is_admitted]


def test_a_seed_gives_the_same_run_again():
    def trace(seed):
        run = simulate(seed)
        return [(record.time, record.subject, record.type) for record in run.records], run.faults

    # In the last, a process crashes with several tasks under way.
    assert all(trace(seed) == trace(seed) for seed in (*range(10), 872))


def is_reported(violation, *, in_chat=False, first=0, **defences):
    """`first` spares the search for a rare fault, as long as that seed still has it."""
    tried = range(first, first + SEEDS_TO_FIND_A_FAULT)
    seeds = (seed for seed in tried if bool(chat_of(seed)) == in_chat)
    runs = (simulate(seed, **defences) for seed in seeds)
    return any(each.startswith(violation) for run in runs for each in run.violations)


@pytest.mark.parametrize("removed", ["has_fences", "has_keys", "has_marks"])
def test_without_a_defence_the_checks_report_a_work_reviewed_twice(removed):
    assert is_reported("doubled: work", **{removed: False})


def test_a_message_whose_intent_is_not_recorded_is_reported(monkeypatch):
    async def nothing(_self):
        pass

    monkeypatch.setattr(messages.MessageAttempt, "_record_intent", nothing)

    assert is_reported("doubled: a message", in_chat=True)


def test_a_work_that_does_not_keep_the_chat_to_itself_is_reported(monkeypatch):
    async def never(*_):
        return False

    monkeypatch.setattr(pacing.Pacer, "_holds", never)

    assert is_reported("mingled:", in_chat=True)


def test_a_reopened_work_that_never_ends_is_reported(monkeypatch):
    async def drop_it(*_):
        return DONE

    advance = handler.LaneHandler._advance
    monkeypatch.setattr(
        handler.LaneHandler,
        "_advance",
        lambda self, queued: (drop_it if queued.retries else advance)(self, queued),
    )

    assert is_reported("lost: delivery.chat", in_chat=True)


def test_a_fold_cache_that_can_move_backwards_is_reported(monkeypatch):
    def remember(self, subject, state, seq):
        self._folds[subject] = (state, seq)

    def guess(self, subject, command):
        known = self._folds.get(subject)
        events = known and self._decider.decide(known[0], command)
        return (*known, events) if events else None

    monkeypatch.setattr(Aggregates, "_remember", remember)
    monkeypatch.setattr(Aggregates, "_guess", guess)

    assert is_reported("short:")


def test_one_clock_that_each_cron_restarts_is_reported(monkeypatch):
    advance = Ticker._advance

    async def restart_if_changed(self, subject, watch):
        last, schedule = await self._runtime.log.last(subject), watch.schedule
        if last and last.event.cron != schedule.cron:
            rule = {"cron": schedule.cron, "timezone": schedule.timezone}
            started = ClockStarted(schedule_id=schedule.id, through=watch.through, **rule)
            await self._runtime.log.append(subject, started, after=last.seq, cause=last.as_cause)
        return await advance(self, subject, watch)

    monkeypatch.setattr(subjects, "clock", lambda id, *_rule: subjects.single_clock(id))
    monkeypatch.setattr(Ticker, "_advance", restart_if_changed)

    assert is_reported("lost: daily@")


def test_a_rename_that_forgets_is_reported(monkeypatch):
    monkeypatch.setattr(Directory, "_matches", lambda *_: [])

    assert is_reported("doubled: work")


def test_a_subscription_that_forgets_its_place_in_a_crash_is_reported(monkeypatch):
    async def from_now(log, subscription):
        return replace(await subscriptions.begin(log, subscription), after=await log.head())

    monkeypatch.setattr(event_requester, "begin", from_now)

    assert is_reported("lost: the subscriber")


def test_a_seal_that_replicas_append_without_looking_again_is_reported(monkeypatch):
    async def insist(log, subject, decide, cause):
        event = await decide(last := await log.last(subject))
        return last, event and await append_last(log, subject, event, cause)

    monkeypatch.setattr(daily, "update_last", insist)

    assert is_reported("doubled: the seal")


def test_a_repeat_that_meets_no_fence_is_reported(monkeypatch):
    def take_again(by, earlier):
        return owners.TakeAgain(by, ANY)

    monkeypatch.setattr(store, "TakeAgain", take_again)

    assert is_reported("doubled: work")


def test_a_scan_that_misstates_how_far_it_had_read_is_reported(monkeypatch):
    monkeypatch.setattr(learnt_order, "Ranking", lambda **keys: Ranking(**keys | {"through": 0}))
    monkeypatch.setattr(learnt_order, "replace", lambda it, through=0, **keys: replace(it, **keys))

    runs = (simulate(seed) for seed in range(3, SEEDS_TO_FIND_A_FAULT, 10))
    assert any("a replay ranks" in each for run in runs for each in run.violations)


def test_an_account_that_each_process_keeps_to_itself_is_reported(monkeypatch):
    def own_register(shared, account, process):
        share(shared, copy(account), process)
        shared._account.register = LocalRegister()

    share = SharedRegister.__init__
    monkeypatch.setattr(SharedRegister, "__init__", own_register)

    unreported = {"overdrawn:", "hasty: requests began", "hasty: a request began during"}
    for seed in filter(has_budget, range(SEEDS_TO_FIND_A_FAULT)):
        found = "\n".join(simulate(seed).violations)
        if not (unreported := {each for each in unreported if each not in found}):
            break
    assert not unreported


def test_a_block_that_withdraws_nothing_is_reported(monkeypatch):
    monkeypatch.setattr(handler, "withdrawal", lambda *_: None)

    assert is_reported("unwanted:")


def test_a_sleep_that_counts_against_a_slot_is_reported(monkeypatch):
    monkeypatch.setattr(Uptime, "since", property(lambda self: self._since))

    assert is_reported("short:")


def test_an_outage_that_passes_for_an_empty_day_is_reported(monkeypatch):
    monkeypatch.setattr(OutageCheck, "note_fault", lambda *_: None)

    assert is_reported("short:", first=472)


@pytest.mark.parametrize("seed", [31339, 49522, 51628, 57545, 67800, 99700])
def test_rare_runs_that_a_soak_found_hold(seed):
    """Refused files meet a second fault, or lost acknowledgements use up a slot's claims."""
    assert simulate(seed).violations == []
