"""One run: set the stage, let the storm pass, wait for rest, and judge."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, cycle
from random import Random

import httpx

from pixrelay.simulator import PixivSimulator
from tests.chaos import plan, report, scene
from tests.chaos.bot import Bot, Reviewers
from tests.chaos.chats import Chats
from tests.chaos.owner import Owner
from tests.chaos.servers import Cluster, single
from tests.chaos.services import Replica, Site
from tests.support.deployment import TRIGGER_TOKEN
from tests.support.subscriber import Subscriber

REFETCH_TOKEN = "refetch-token-for-tests"
_LONGEST_TRIGGER_S = 300
_LONGEST_SILENCE_S = 90
_LONGEST_RECOVERY_S = 900
# On a busy machine a restart outlasts the plan's gaps, and its victim would never get to work.
_RESPITE_S = 6
_COMMAND_GAP_S = 8
_SLOTS_TO_TRY_ALL = 80
_POSTERS = (("delivery", 0), ("delivery", 1))
_BOT_SETTINGS = {"REFETCH_POLL_INTERVAL_SECONDS": "5", "REVIEW_PREVIEW_INTERVAL_SECONDS": "0.1"}


def run(directory, *, seed, slots, faults, cluster=False, kinds=plan.KINDS + plan.AT_A_MESSAGE):
    started = time.monotonic()
    strikes = plan.strikes(
        Random(seed), plan.LEADER if cluster else kinds, slots=slots, faults=faults
    )
    with ExitStack() as resources:
        stage = _Stage(resources, directory, seed, slots, cluster)
        stage.storm(strikes)
        judged = stage.judge()
    seconds = {"Seconds": round(time.monotonic() - started)}
    return report.Report({"Seed": seed} | seconds | judged.figures, judged.violations)


class _Stage:
    def __init__(self, resources, directory, seed, slots, cluster):
        enter = resources.enter_context
        self._directory, self._is_cluster = directory, cluster
        self._slowness = 2 if cluster else 1  # leaves a killed leader the time to return
        self._http = enter(httpx.Client(trust_env=False, verify=False, timeout=3))
        nats = enter(Cluster(directory / "nats") if cluster else single("nats", directory / "nats"))
        postgres = enter(single("postgres", directory / "postgres"))
        self._servers = {"nats": nats, "leader": nats, "postgres": postgres}
        pixiv = enter(PixivSimulator())
        self._moods, self._artists = scene.Moods(pixiv), scene.Artists(pixiv, Random(seed), slots)
        env = {
            "PIXRELAY_NATS_URL": nats.url,
            "PIXRELAY_NATS_REPLICAS": "3" if cluster else "1",
            "PIXRELAY_DATABASE_URL": postgres.url,
            "PIXIVFLOW_REFETCH_TOKEN": REFETCH_TOKEN,
        }
        self._site = Site(directory / "pixrelay", pixiv, env)
        self._replicas = {
            (command, n): enter(closing(Replica(self._site, command, self._http)))
            for command in ("scheduler", "delivery")
            for n in range(2)
        }
        self._schedulers = [self._replicas["scheduler", n].url for n in range(2)]
        self._bot = enter(Bot(directory / "bot", _BOT_SETTINGS, self._schedulers[0], REFETCH_TOKEN))
        self._bot.faults([{"method": "send", "delay": 0.15, "count": 10**9}])
        self._reviewers = Reviewers(self._bot, self._site, self._artists, Random(seed))
        self._chats = enter(Chats(Random(seed)))
        self._subscriber = enter(Subscriber(lambda: datetime.now(UTC)))
        self._owner = Owner(self._site, pixiv, self._artists)
        self._schedules = scene.configure(
            self._site,
            self._bot.route(),
            self._chats.routes,
            self._subscriber.subscription(),
            slots,
        )
        for replica in self._replicas.values():
            replica.spawn()
        for replica in self._replicas.values():
            replica.wait_until_serving()
        self._suffering = defaultdict(threading.Lock)
        self._due, self._struck = set(), []
        self._over, self._began = threading.Event(), time.monotonic()

    def storm(self, strikes):
        """Faults overlap, except that each victim suffers one at a time."""
        lanes = defaultdict(list)
        for strike in strikes:
            lanes[strike.victim].append(strike)
        with ThreadPoolExecutor(len(lanes) + 64) as threads:
            try:
                reviewing = threads.submit(self._review)
                operating = threads.submit(self._operate)
                commanding = threads.submit(self._command)
                tasks = [threads.submit(self._strike_in_turn, lane) for lane in lanes.values()]
                for turn, schedule in enumerate(self._schedules):
                    self._sleep_until(plan.trigger_time(turn))
                    self._artists.publish(turn)
                    # Two clocks fire each occurrence, and begin with different schedulers.
                    tasks += [threads.submit(self._trigger, schedule, clock) for clock in (0, 1)]
                for task in tasks:
                    task.result()
            finally:
                self._over.set()
            reviewing.result()
            operating.result()
            commanding.result()

    def _sleep_until(self, moment):
        self._over.wait(self._began + moment * self._slowness - time.monotonic())

    def _trigger(self, schedule, tries):
        headers = {"Authorization": f"Bearer {TRIGGER_TOKEN}"}
        deadline = time.monotonic() + _LONGEST_TRIGGER_S
        while not self._over.is_set():
            assert time.monotonic() < deadline, f"no scheduler took the trigger of {schedule}"
            url = f"{self._schedulers[tries % 2]}/internal/schedules/{schedule}/run"
            with suppress(httpx.TransportError):
                if (answer := self._http.post(url, headers=headers)).is_success:
                    self._due.add(answer.json()["schedule"]["slotId"])
                    return
            tries += 1
            self._over.wait(0.5)

    def _review(self):
        while not self._over.wait(1):
            self._reviewers.look()

    def _operate(self):
        while not self._over.wait(3):
            self._chats.give_word(self._site)

    def _command(self):
        owner = self._owner
        for give in chain(
            [owner.block], cycle([owner.send, owner.backfill, owner.send, owner.block])
        ):
            give()
            if self._over.wait(_COMMAND_GAP_S):
                return

    def _strike_in_turn(self, strikes):
        spared_until = 0
        for strike in strikes:
            self._sleep_until(strike.at)
            self._over.wait(spared_until - time.monotonic())
            if self._over.is_set():
                return
            with ExitStack() as held:
                for victim in _POSTERS if strike.kind in plan.AT_A_MESSAGE else [strike.victim]:
                    held.enter_context(self._suffering[victim])
                self._strike(strike)
            spared_until = time.monotonic() + _RESPITE_S

    def _strike(self, strike):
        begin, end = self._means(strike)
        begin()
        self._struck.append(strike.kind)
        with (self._directory / "faults.log").open("a") as log:
            print(time.strftime("%H:%M:%S", time.gmtime()), strike, file=log)
        self._over.wait(strike.lasts)
        end()

    def _means(self, strike):
        """How it begins, and how it ends."""
        match strike.kind.split():
            case ["pixiv", _]:
                return lambda: self._moods.fail(Random(strike.at)), lambda: None
            case ["cut", _]:
                return lambda: self._moods.cut(Random(strike.at)), lambda: None
            case ["freeze", _]:
                return self._replicas[strike.victim].freeze, self._replicas[strike.victim].thaw
            case ["isolate", _]:
                return self._servers["leader"].isolate, self._servers["leader"].rejoin
            case ["kill", "telepost"]:
                return self._bot.kill, self._bot.restart
            case ["kill", "posters"]:  # both, since either may have sent the message
                posters = [self._replicas[each] for each in _POSTERS]
                return (
                    lambda: self._chats.at_next_message(lambda: [it.kill() for it in posters]),
                    lambda: _start_together(posters),
                )
            case [_, name]:
                victim = self._servers.get(name) or self._replicas[strike.victim]
                return victim.kill, victim.start

    def judge(self):
        records, seen, found = self._come_to_rest()
        found += report.too_few_deliveries(records, self._due)
        if len(self._schedules) >= _SLOTS_TO_TRY_ALL:
            found += report.left_out(records, self._owner.commands)
        found += [crash for replica in self._replicas.values() for crash in replica.crashes]
        verified = self._site.cli("replay", "--verify")
        if verified.returncode:
            found.append(f"replay: {verified.stderr.strip()}")
        figures = {
            "Faults": Counter(self._struck),
            "Pixiv answers spoilt": self._moods.served,
            "Buttons pressed": self._reviewers.presses,
            "Chat answers spoilt": self._chats.lost,
            "Operator's words": self._chats.words,
            "Owner's commands": self._owner.commands,
            "Events subscribed to": len(set(self._subscriber.ids)),
            **report.figures(records, seen),
            "Cards TelePost restored": self._bot.restored_cards().total(),
            "replay --verify": verified.stdout.strip(),
        }
        if self._is_cluster:
            figures["Stuck NATS restarted"] = self._servers["nats"].stuck_starts
        return report.Report(figures, found)

    def _come_to_rest(self):
        """Waiting can mend a loss, but a work that was doubled stays so."""
        began = time.monotonic()
        while True:
            for replica in self._replicas.values():
                replica.wait_until_serving()
            is_drained = self._site.is_drained() and not self._chats.give_word(self._site)
            records, seen = self._site.records(), replace(self._bot.seen(), posts=self._chats.posts)
            found = report.judge(records, seen, self._due, self._artists.blocked)
            found += report.unheard(records, self._subscriber.ids)
            found += report.forgotten(records, self._artists.followed)
            is_open = any(each.startswith(("lost", "leaked", "untold")) for each in found)
            if is_drained and not is_open:
                return records, seen, found
            silence = time.time() - records[-1].time.timestamp() if records else 0
            waited = time.monotonic() - began
            if min(silence, waited) > _LONGEST_SILENCE_S or waited > _LONGEST_RECOVERY_S:
                restless = [] if is_drained else ["lost: the consumers never came to rest"]
                return records, seen, found + restless
            time.sleep(1)


def _start_together(replicas):
    for replica in replicas:
        replica.spawn()
    for replica in replicas:
        replica.wait_until_serving()
