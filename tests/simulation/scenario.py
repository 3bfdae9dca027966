"""One seed: two of each service, five receivers, a clock, reviewers and an operator."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, partial
from random import Random
from uuid import UUID

import msgspec

from pixrelay_delivery.service import DeliveryService
from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_scheduler.admin.audit.seals import seal_in
from pixrelay_scheduler.admin.audit.verify import audit_log
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.service import SchedulerService
from pixrelay_scheduler.slots.decider import MOST_CLAIMS_WITHOUT_PROGRESS
from pixrelay_shared.config import Config
from pixrelay_shared.deliveries import actions, subscriptions
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.audit import LogSealed
from pixrelay_shared.events.catalogue import PUBLIC_TYPES
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.feed import FeedAdvanced
from pixrelay_shared.events.request import RequestWithdrawn
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.slot import FilesStored, ManualRequest, SlotClaimed, SlotInterrupted
from pixrelay_shared.runtime import Runtime
from tests.simulation.account import Account, SharedRegister
from tests.simulation.by_hand import Owner
from tests.simulation.cluster import Broker, Chance, Process
from tests.simulation.learning import Verdicts, misranked
from tests.simulation.outside import (
    ALBUMS,
    NEW,
    WORKS,
    Gallery,
    Network,
    Pixiv,
    Room,
    Subscriber,
    TelePost,
)
from tests.simulation.virtual_time import START, VirtualClock, VirtualLoop
from tests.support import chats
from tests.support.memory import MemoryFiles, MemoryLists, MemoryLog
from tests.support.promise import Seen, violations
from tests.support.receiver import REFETCH_OUTCOMES, SCHEDULE_OUTCOMES, Receiver
from tests.support.subscriber import SECRET
from tests.support.telegram import GROUP_ID

STORM_S = 120
LONGEST_RECOVERY_S = 3600
NEW_EVENTS_S = 5
DAY_S = 30
TIMEOUT = timedelta(seconds=45)
NAMES = ("scheduler 1", "scheduler 2", "delivery 1", "delivery 2")
# The minutes past 02:00 at which a scheduler fires. In a rollout the second one differs.
USUAL_MINUTES, OTHER_MINUTES = (1, 2), (2, 3)
STOPS_A_WORKER = (
    *("crash: scheduler", "freeze: scheduler", "the machine sleeps"),
    "redelivery under a live lease: pixrelay-runs",
    *(
        f"append stored but not acknowledged: {what}"
        for what in ("SlotClaimed", "a turn", "FeedAdvanced", "ErrorRecorded", "CandidatesScanned")
    ),
)
RENAMED, RENAMED_CHAT = "uno", "room"


@dataclass(frozen=True)
class Run:
    """What happened in one seed, and how it broke the promise, if it did."""

    violations: list
    records: list
    faults: list
    reviews: int
    posts: int
    admitted: int
    """The doubles that no client can prevent, which are no violations."""


def chat_of(seed):
    """The type of the chat to which a seed's works also go, as in one seed of five."""
    return chats.TYPES[seed // 10 % 2] if seed % 5 == 1 else None


def has_budget(seed):
    """Whether a seed has a pace and a daily budget of Pixiv requests, as one in five has."""
    return seed % 5 == 0


def simulate(seed, *, has_fences=True, has_keys=True, has_marks=True):
    loop = VirtualLoop()
    try:
        world = _World(seed, loop, has_fences, has_keys, has_marks)
        return loop.run_until_complete(world.run())
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


@cache
def _config(
    shape, concurrency, has_keys, has_marks, has_subscriber, follows, learns, chat, minutes, first
):
    """`first` is the name of the route to the first bot."""

    def route(name):
        if name in ("chat", RENAMED_CHAT):
            keys = {} if chat == "discord" else {"chatId": str(GROUP_ID), "originals": True}
            return chats.Chat(chat, None, base_url="http://chat").route(**keys)
        bot = Receiver()
        bot.base_url = f"http://{'one' if name == first else name}"
        fields = bot.route()["fields"] | ({} if has_marks else {"source_ref": ""})
        if name == "gallery":
            url = f"{bot.base_url}/publish"
            return {"type": "httpMultipart", "url": url, "fields": fields, "deduplicates": False}
        following = {"enabled": learns}
        return bot.route(autoIdempotencyKey=has_keys, fields=fields, followReviews=following)

    def target(id, routes, limit=1):
        usual = {"type": "illustration", "tag": "風景", "storageMode": "cache"}
        usual |= {"mode": "artists", "userIds": [1, 2, 3]} if follows else {}
        routes += [RENAMED_CHAT if first == RENAMED else "chat"] if chat else []
        return usual | {"id": id, "limit": limit, "delivery": {"targets": routes}}

    targets = {
        "one work": [target("a", [first])],
        "three works": [target("a", [first], limit=3)],
        "rival targets": [target("a", [first]), target("b", [first])],
        "fan-out": [target("a", [first, "two"])],
        "a gallery": [target("a", [first, "gallery"])],
    }[shape]
    routes = {name: route(name) for each in targets for name in each["delivery"]["targets"]}
    cron, timeout = f"{','.join(map(str, minutes))} 2 5 1 *", TIMEOUT.seconds * 1000
    subscription = {"url": "http://subscriber", "secret": [SECRET], "start": "beginning"}
    subscription |= {"id": "erp", "renamedFrom": "crm"} if first == RENAMED else {"id": "crm"}
    document = {
        "download": {"retryDelay": 200, "maxRetries": 2},
        "schedules": [{"id": "daily", "enabled": True, "cron": cron, "timeout": timeout}],
        "schedulerRuntime": {
            "resourceGovernance": {"pixivAccounts": {"default": {"maxConcurrency": concurrency}}}
        },
        "delivery": {"targets": routes, "outboxRetryBaseMs": 2000, "outboxRetryMaxMs": 10_000},
        "targets": targets,
        "learnFromReviews": {"enabled": learns},
        "subscriptions": [subscription] if has_subscriber else [],
    }
    return msgspec.convert(document, Config)


class _Calendar:
    """The sealers' clock, on which a day passes every `DAY_S` of the storm."""

    def __init__(self, clock):
        self._clock = clock

    def now(self):
        seconds = min((self._clock.now() - START).total_seconds(), STORM_S)
        return START + timedelta(days=seconds // DAY_S)


class _World:
    """The processes, receivers and people of one seed."""

    def __init__(self, seed, loop, has_fences, has_keys, has_marks):
        self.random, self.clock, self.has_fences = Random(seed), VirtualClock(loop), has_fences
        self.log, self.files = MemoryLog(self.clock), MemoryFiles(self.clock)
        self.lists = MemoryLists() if seed % 7 == 2 else None
        self.chance = Chance(self.random, self.clock, self.log)
        shapes = ["one work", "three works", "rival targets", "fan-out", "a gallery"]
        shape, concurrency = self.random.choice(shapes), self.random.choice([1, 2])
        self.has_subscriber = self.random.random() < 1 / 3
        self.follows = seed % 5 == 4
        self.learns = seed % 10 == 3
        self.calendar = _Calendar(self.clock) if seed % 5 == 2 else None
        self.account = Account(self.random, self.chance, self.clock) if has_budget(seed) else None
        chat = chat_of(seed)
        self.room = chat and Room(chat, self.chance, self.clock)
        self.config = partial(
            _config,
            shape,
            concurrency,
            has_keys,
            has_marks,
            self.has_subscriber,
            self.follows,
            self.learns,
            chat,
        )
        self.minutes = dict.fromkeys(NAMES, USUAL_MINUTES)
        if self.chance.of("a rollout with two crons", 0.25, "scheduler 2"):
            self.minutes["scheduler 2"] = OTHER_MINUTES
        self.first_route = dict.fromkeys(NAMES, "one")
        self.bots = {name: TelePost(self.chance, name, self.clock) for name in ("one", "two")}
        self.bots["gallery"] = Gallery(self.chance)
        self.subscriber, self.replayed_at = Subscriber(self.chance, self.clock), START
        self.bugs, self.processes, self.runtimes, self.schedulers = [], {}, {}, {}
        self.refuses_until, self.slept = START, None
        self.owner = Owner(self.random, self.chance, self.log, self._ask_a_scheduler)

    async def run(self):
        self.broker = Broker(self.log, self.chance)
        self.chance.calm = True
        for name in NAMES:
            self._start(name)
        await asyncio.sleep(1)
        self.chance.calm = False
        await asyncio.gather(
            self._press_a_button(),
            self._operate(),
            self.owner.act(),
            self._review(),
            self._rename(),
            self._replay(),
            self._suspend(),
            self._raise_the_budget(),
            self._refuse_every_download(),
        )
        self.chance.calm = True
        await asyncio.sleep(65)  # the longest sleep, and the last fire
        if self.follows:  # one slot in peace, which lists whatever the storm hid
            schedule = self._config_of(NAMES[0]).schedule("daily")
            at = self.clock.now() + timedelta(minutes=1)  # a minute that has no slot yet
            await self._ask_a_scheduler(lambda each: each.triggers.fire(schedule, at, "http"))
        for _ in range(LONGEST_RECOVERY_S // 10):
            if self.learns:  # a review is followed until it is decided
                self._decide_the_rest()
            # A subscription's requester is no consumer, and may be about to make a request.
            is_quiet = self.clock.now() - self.log.records[-1].time > timedelta(
                seconds=NEW_EVENTS_S
            )
            if self.broker.is_idle and is_quiet:
                break
            await asyncio.sleep(10)
        for process in self.processes.values():
            process.stop()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
        return await self._judge()

    def _config_of(self, name):
        config = self.config(self.minutes[name], self.first_route[name])
        return self.account.configure(config, name) if self.account else config

    def _start(self, name):
        if self.slept and (rest := (self.slept[1] - self.clock.now()).total_seconds()) > 0:
            asyncio.get_running_loop().call_later(rest + 0.001, self._start, name)
            return  # nothing restarts on a machine that sleeps

        def restart():
            asyncio.get_running_loop().call_later(
                self.random.choice([0.5, 3, 20]), self._start, name
            )

        process = self.processes[name] = Process(name, self, restart)
        runtime = self.runtimes[name] = Runtime(
            log=process,
            files=self.files,
            consumers=process,
            clock=self.clock,
            config=self._config_of(name),
            env={},
        )
        if name.startswith("delivery"):
            hosts = self.bots | {"subscriber": self.subscriber, "chat": self.room}
            network = Network(process, self.chance, hosts)
            service = DeliveryService(
                runtime,
                transport=network,
                random=self.random,
                workers=2,
                linger=timedelta(seconds=20),
            )
            if self.has_subscriber:
                process.spawn(process.keep_calling(service.request_events, every=NEW_EVENTS_S - 1))
        else:
            works = ALBUMS if self.room else WORKS
            if self.account:
                runtime.usage = SharedRegister(self.account, process)
            gate = self.account and self.account.gate(process, runtime)
            pixiv = Pixiv(
                process, self.chance, lambda: self.clock.now() < self.refuses_until, works, gate
            )
            selection = PixivSelection(
                runtime, pixiv, Verdicts(self.log, self.chance), lists=self.lists
            )
            service = self.schedulers[name] = SchedulerService(
                runtime, selection.for_pass, None, name=name
            )
            process.spawn(process.keep_calling(service.ticker.tick, every=0))
            process.spawn(process.keep_calling(service.uptime.beat, every=3))
            if self.calendar:
                sealer = DailySeal(replace(runtime, clock=self.calendar))
                process.spawn(process.keep_calling(sealer.seal_if_due, every=DAY_S / 3))
        # As the host does after a reload, and for the delivery service every 30 s.
        process.spawn(process.keep_calling(service.start, every=30))

    async def _around_a_fire(self):
        await asyncio.sleep(self.random.choice([28, 88]) + self.random.uniform(0, 5))

    async def _rename(self):
        """Each process reloads in its own time, so the two names run side by side for a while."""
        await self._around_a_fire()
        if self.chance.of("a route is renamed", 0.3):
            for name in self.random.sample(NAMES, len(NAMES)):
                self.first_route[name] = RENAMED
                self.runtimes[name].config = self._config_of(name)
                await asyncio.sleep(self.random.choice([0, 1, 8]))

    async def _raise_the_budget(self):
        """First a little and then for good, with each scheduler reloading in its own time."""
        for budget in (self.account.first_budget + 2, None) if self.account else ():
            for name in self.random.sample(NAMES[:2], 2):
                await asyncio.sleep(self.random.uniform(20, 40))
                self.account.budgets[name] = budget
                self.runtimes[name].config = self._config_of(name)

    async def _replay(self):
        await asyncio.sleep(self.random.uniform(100, STORM_S))
        if self.has_subscriber and self.chance.of("a subscription is replayed", 0.4):
            # An operator has the new config as soon as a rollout begins.
            first = RENAMED if RENAMED in self.first_route.values() else "one"
            [subscription], now = self.config(USUAL_MINUTES, first).subscriptions, self.clock.now()
            if await subscriptions.replay(self.log, subscription, START):
                self.replayed_at = now

    async def _suspend(self):
        await self._around_a_fire()
        if self.chance.of("the machine sleeps", 0.15):
            self.slept = (self.clock.now(), self.clock.now() + timedelta(seconds=60))
            for process in self.processes.values():
                process.freeze(60)

    async def _refuse_every_download(self):
        await self._around_a_fire()
        if self.chance.of("the image host refuses everything", 0.1):
            self.refuses_until = self.clock.now() + timedelta(seconds=self.random.choice([5, 40]))

    async def _ask_a_scheduler(self, call):
        """As an HTTP client does: again, and perhaps of another one, until there is an answer."""
        while True:
            name = self.random.choice(sorted(self.schedulers))
            task = self.processes[name].spawn(_answer_of(call(self.schedulers[name])))
            await asyncio.wait([task])
            if not task.cancelled() and (answer := task.result()):
                return answer
            await asyncio.sleep(1)

    async def _press_a_button(self):
        """Just as a slot fires, so that two of them want the same work."""
        await asyncio.sleep(self.random.choice([29, 89]) + self.random.random())
        request = ManualRequest(key=str(UUID(int=self.random.getrandbits(128), version=4)))
        match self.random.choice(["refetch", "cancelled refetch", "recover", "nothing"]):
            case "recover":
                await self._ask_a_scheduler(lambda each: each.jobs.recover(request, "a"))
            case "refetch" | "cancelled refetch" as button:
                params = CandidateSearchParams(target_id="a")
                job = await self._ask_a_scheduler(lambda each: each.jobs.refetch(request, params))
                if button == "cancelled refetch":
                    await asyncio.sleep(self.random.uniform(0, 5))
                    await self._ask_a_scheduler(lambda each: each.jobs.cancel(job.slot.id))

    async def _review(self):
        """Reviewers act on any card, whether or not pixrelay has heard of it."""
        for _ in range(STORM_S):
            await asyncio.sleep(1)
            for review in (each for bot in self.bots.values() for each in bot.reviews):
                if review["status"] == "pending" and self.random.random() < 0.2:
                    review["status"] = self.random.choice(["publishing", "published", "rejected"])

    def _decide_the_rest(self):
        for review in (each for bot in self.bots.values() for each in bot.reviews):
            if review["status"] not in ("published", "rejected"):
                review["status"] = "published"

    async def _operate(self):
        operator, seen = Process("operator", self, on_death=lambda: None), 0
        operator.hazard = lambda _where: operator.checkpoint()
        for _ in range(STORM_S // 10):
            await asyncio.sleep(10)
            fresh, seen = self.log.records[seen:], len(self.log.records)
            # A late answer may have reopened it.
            for event in {record.subject: record.event for record in fresh}.values():
                if isinstance(event, DeliveryDeadLettered):
                    with suppress(PixrelayError):
                        await self._deal_with(operator, event)

    async def _deal_with(self, operator, dead):
        is_in_chat = dead.delivery.route in ("chat", RENAMED_CHAT)
        match self.random.choice(["retry"] * (4 if is_in_chat else 1) + ["discard", "leave"]):
            case "retry" if dead.uncertain and self._has_arrived(dead, is_in_chat):
                named = re.search(r"--message (\d+)", dead.failure.remedy)
                await actions.confirm(operator, dead.delivery, named and int(named[1]))
            case "retry":
                await actions.retry(operator, dead.delivery)
            case "discard":
                await actions.discard(operator, dead.delivery, "by the operator", self.clock.now())

    def _has_arrived(self, dead, is_in_chat):
        if is_in_chat:
            return self.room.shows(self.log.records, dead.delivery)
        return self.bots["gallery"].has(dead.delivery.item)

    def _failed_by_sleep(self):
        """Time limits that ran out only because the machine slept."""
        claimed, (asleep, awake) = {}, self.slept or (START, START)
        for record in self.log.records:
            if isinstance(event := record.event, SlotClaimed):
                claimed[record.correlation_id] = event.at
            elif isinstance(event, SlotInterrupted) and event.failure.reason == "execution_timeout":
                had_time = claimed[record.correlation_id] + TIMEOUT > asleep
                if self.slept and had_time and awake <= record.time < awake + TIMEOUT / 2:
                    yield f"short: {record.correlation_id} failed on waking"

    def _unheard(self):
        """Public events that the subscriber lacks, or that it has not had since a replay."""
        heard = {body for at, body in self.subscriber.taken if at >= self.replayed_at}
        ever = {body for _, body in self.subscriber.taken}
        public = [record for record in self.log.records if record.type in PUBLIC_TYPES]
        for record in public:
            if record.raw not in (heard if record.time < self.replayed_at else ever):
                yield f"lost: the subscriber lacks event {record.seq}"
        if ever - {record.raw for record in public}:
            yield "bug: the subscriber got what is no public event"

    def _unfollowed(self):
        """New works that a target has neither sent nor kept for later."""
        stored = [r for r in self.log.records if isinstance(r.event, FilesStored)]
        cancelled = {each.delivery.slot_id for each in self.log.events(RequestWithdrawn)}
        reviews = [review for bot in self.bots.values() for review in bot.reviews]
        sent = {r.event.work_id for r in stored if r.correlation_id not in cancelled}
        sent |= {int(review["request"].fields["work_id"]) for review in reviews}
        sent |= {id for id, work in NEW.items() if work.author_id == self.owner.blocked_artist}
        for feed in {each.target_id: each for each in self.log.events(FeedAdvanced)}.values():
            for id in NEW.keys() - sent - {each.id for each in feed.waiting}:
                yield f"lost: target {feed.target_id} has forgotten new work {id}"

    async def _badly_sealed(self):
        """Days that have two seals or, at the end, none, and seals that do not hold."""
        seals = self.log.events(LogSealed)
        days = [each.day for each in seals]
        if days != sorted(set(days)):
            yield f"doubled: the seal of a day, in {', '.join(map(str, days))}"
        if self.calendar.now().date() not in days:
            yield "lost: the last day's seal"
        if not (await audit_log(self.log, [seal_in(each) for each in seals])).holds:
            yield "bug: a daily seal does not hold"

    def _internal_errors(self):
        """A slot may be given up only if that many workers were really struck while it ran."""
        opened_at = {}
        for record in self.log.records:
            since = opened_at.setdefault(record.correlation_id, record.time)
            error = record.event
            if isinstance(error, ErrorRecorded) and error.diagnosis.error_type == "INTERNAL_ERROR":
                during = (what for at, _, what in self.chance.faults if since <= at <= record.time)
                struck = sum(what.startswith(STOPS_A_WORKER) for what in during)
                is_given_up = "died without progress" in error.diagnosis.message
                if not (is_given_up and struck >= MOST_CLAIMS_WITHOUT_PROGRESS):
                    yield f"bug: {error.diagnosis.message}"

    async def _judge(self):
        usable = (work.id for work in WORKS if work.author_id != self.owner.blocked_artist)
        told = [each for bot in self.bots.values() for each in bot.told]
        seen = Seen(
            reviews=[
                (name, int(review["request"].fields["work_id"]))
                for name, bot in self.bots.items()
                for review in bot.reviews
                if not review.get("is_unavoidable")
            ],
            summaries=[body["slot_id"] for path, body in told if path == SCHEDULE_OUTCOMES],
            refetch_outcomes=[
                body["request_id"] for path, body in told if path == REFETCH_OUTCOMES
            ],
            former_names={RENAMED: "one", RENAMED_CHAT: "chat"},
            posts={"chat": self.room.posts} if self.room else {},
            usable_works=frozenset(() if self.follows else usable),
        )
        misses = self.log.events(OccurrenceMissed)
        fires = {START.replace(minute=m, second=0) for each in self.minutes.values() for m in each}
        due = [
            f"daily@{fire:%Y-%m-%dT%H%M}"
            for fire in fires
            if not any(miss.first <= fire <= miss.through for miss in misses)
        ]
        found = (
            violations(self.log.records, seen, [*due, *self.owner.backfilled])
            + self.owner.violations()
            + self.bugs
            + list(self._unfollowed())
            + list(misranked(self.log.records, is_paged=self.lists is not None))
            + list(self._failed_by_sleep())
            + list(self._unheard() if self.has_subscriber else ())
            + list(self._internal_errors())
            + list(self.account.violations(self.log) if self.account else ())
        )
        found += [each async for each in self._badly_sealed()] if self.calendar else []
        found += [] if self.broker.is_idle else ["lost: the consumers never came to rest"]
        posts = len(seen.posts.get("chat", ()))
        reviews = (review for bot in self.bots.values() for review in bot.reviews)
        admitted = sum(bool(each.get("is_unavoidable")) for each in reviews)
        return Run(found, self.log.records, self.chance.faults, len(seen.reviews), posts, admitted)


async def _answer_of(call):
    with suppress(LogUnavailable):
        return await call
    return None
