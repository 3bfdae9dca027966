"""One seed: two of each service, two bots, a clock, reviewers and an operator."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from random import Random
from uuid import UUID

import msgspec

from pixrelay_delivery import operator
from pixrelay_delivery.multipart.sender import MultipartSender
from pixrelay_delivery.service import DeliveryService
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.service import SchedulerService
from pixrelay_shared.config import Config, MultipartRoute
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.delivery import DeliveryConfirmed, DeliveryDeadLettered
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.slot import ManualRequest
from pixrelay_shared.log import LogUnavailable
from pixrelay_shared.runtime import Runtime
from tests.simulation.cluster import Broker, Chance, Process
from tests.simulation.outside import Network, Pixiv, TelePost
from tests.simulation.virtual_time import START, VirtualClock, VirtualLoop
from tests.support.memory import MemoryFiles, MemoryLog
from tests.support.promise import Seen, violations
from tests.support.receiver import REFETCH_OUTCOMES, SCHEDULE_OUTCOMES, Receiver

STORM_S = 120
LONGEST_RECOVERY_S = 3600
DUE = {
    START + timedelta(seconds=30): "daily@2026-01-05T0201",
    START + timedelta(seconds=90): "daily@2026-01-05T0202",
}


@dataclass(frozen=True)
class Run:
    violations: list
    records: list
    faults: list
    reviews: int


def simulate(seed, *, has_fences=True, has_keys=True):
    loop = VirtualLoop()
    try:
        return loop.run_until_complete(_World(seed, loop, has_fences, has_keys).run())
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


@cache
def _config(shape, concurrency, has_keys):
    def route(host):
        bot = Receiver()
        bot.base_url = f"http://{host}"
        return bot.route(autoIdempotencyKey=has_keys)

    def target(id, routes, limit=1):
        usual = {"type": "illustration", "tag": "風景", "storageMode": "cache"}
        return usual | {"id": id, "limit": limit, "delivery": {"targets": routes}}

    targets = {
        "one work": [target("a", ["one"])],
        "two works": [target("a", ["one"], limit=2)],
        "rival targets": [target("a", ["one"]), target("b", ["one"])],
        "fan-out": [target("a", ["one", "two"])],
    }[shape]
    routes = {name: route(name) for each in targets for name in each["delivery"]["targets"]}
    document = {
        "download": {"retryDelay": 200, "maxRetries": 2},
        "schedules": [{"id": "daily", "enabled": True, "cron": "1,2 2 5 1 *", "timeout": 45_000}],
        "schedulerRuntime": {
            "resourceGovernance": {"pixivAccounts": {"default": {"maxConcurrency": concurrency}}}
        },
        "delivery": {"targets": routes, "outboxRetryBaseMs": 2000, "outboxRetryMaxMs": 10_000},
        "targets": targets,
    }
    return msgspec.convert(document, Config)


class _World:
    def __init__(self, seed, loop, has_fences, has_keys):
        self.random, self.clock, self.has_fences = Random(seed), VirtualClock(loop), has_fences
        self.log, self.files = MemoryLog(self.clock), MemoryFiles(self.clock)
        self.chance = Chance(self.random, self.clock, self.log)
        shape = self.random.choice(["one work", "two works", "rival targets", "fan-out"])
        self.config = _config(shape, self.random.choice([1, 2]), has_keys)
        self.bots = {name: TelePost(self.chance, name) for name in self.config.delivery.targets}
        self.bugs, self.processes, self.schedulers = [], {}, {}

    async def run(self):
        self.broker = Broker(self.log, self.chance)
        self.chance.calm = True
        for name in ("scheduler 1", "scheduler 2", "delivery 1", "delivery 2"):
            self._start(name)
        await asyncio.sleep(1)
        self.chance.calm = False
        await asyncio.gather(self._press_a_button(), self._operate_and_review())
        self.chance.calm = True
        await asyncio.sleep(45)  # the longest freeze
        for _ in range(LONGEST_RECOVERY_S // 10):
            if self.broker.is_idle:
                break
            await asyncio.sleep(10)
        for process in self.processes.values():
            process.stop()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
        return self._judge()

    def _start(self, name):
        def restart():
            asyncio.get_running_loop().call_later(
                self.random.choice([0.5, 3, 20]), self._start, name
            )

        process = self.processes[name] = Process(name, self, restart)
        runtime = Runtime(
            log=process,
            files=self.files,
            consumers=process,
            clock=self.clock,
            config=self.config,
            env={},
        )
        if name.startswith("delivery"):
            sender = MultipartSender(self.files, {}, Network(process, self.chance, self.bots))
            service = DeliveryService(
                runtime, senders={MultipartRoute: sender}, random=self.random, workers=2
            )
        else:
            selection = PixivSelection(runtime, Pixiv(process, self.chance), hindsight=None)
            service = self.schedulers[name] = SchedulerService(
                runtime, selection.for_pass, None, name=name
            )
            process.spawn(process.keep_calling(service.ticker.tick))
        process.spawn(service.start())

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

    async def _operate_and_review(self):
        desk, seen = Process("operator", self, on_death=lambda: None), 0
        desk.hazard = lambda _where: desk.checkpoint()
        for _ in range(STORM_S // 10):
            await asyncio.sleep(10)
            fresh, seen = self.log.records[seen:], len(self.log.records)
            for event in (record.event for record in fresh):
                if isinstance(event, DeliveryDeadLettered):
                    with suppress(PixrelayError):
                        await self._deal_with(desk, event.delivery)
                # Rejecting a card whose answer was lost is the promise's one exception.
                elif isinstance(event, DeliveryConfirmed) and event.answer.remote_id:
                    review = self.bots[event.delivery.route].reviews[
                        int(event.answer.remote_id) - 1
                    ]
                    review["status"] = self.random.choice(["pending", "published", "rejected"])

    async def _deal_with(self, desk, delivery):
        match self.random.choice(["retry", "discard", "leave"]):
            case "retry":
                await operator.retry(desk, delivery)
            case "discard":
                await operator.discard(desk, delivery, "by the operator", self.clock.now())

    def _judge(self):
        told = [each for bot in self.bots.values() for each in bot.told]
        seen = Seen(
            reviews=[
                (name, int(review["request"].fields["work_id"]))
                for name, bot in self.bots.items()
                for review in bot.reviews
            ],
            summaries=[body["slot_id"] for path, body in told if path == SCHEDULE_OUTCOMES],
            verdicts=[body["request_id"] for path, body in told if path == REFETCH_OUTCOMES],
        )
        misses = self.log.events(OccurrenceMissed)
        due = [
            id for fire, id in DUE.items() if not any(m.first <= fire <= m.through for m in misses)
        ]
        internal = [
            e for e in self.log.events(ErrorRecorded) if e.diagnosis.error_type == "INTERNAL_ERROR"
        ]
        found = (
            violations(self.log.records, seen, due)
            + self.bugs
            + [f"bug: {e.diagnosis.message}" for e in internal]
        )
        found += [] if self.broker.is_idle else ["lost: the consumers never came to rest"]
        return Run(found, self.log.records, self.chance.faults, len(seen.reviews))


async def _answer_of(call):
    with suppress(LogUnavailable):
        return await call
    return None
