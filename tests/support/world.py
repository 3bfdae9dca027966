"""Both services on an in-memory log and clock, between the Pixiv simulator and a receiver."""

import asyncio
import json
from contextlib import AsyncExitStack
from datetime import timedelta
from random import Random

import pytest

from pixrelay.simulator import PixivSimulator
from pixrelay_delivery.service import DeliveryService
from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.thumbnails import ThumbnailWriter
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.service import SchedulerService
from pixrelay_shared.config import load_config
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import SlotClaimed
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLists, memory_runtime

TAG = "風景"


def target(**keys):
    """A target as a config file spells it. A key set to None is left out."""
    usual = {"id": "art", "type": "illustration", "tag": TAG, "limit": 1, "storageMode": "cache"}
    return usual | {"delivery": {"target": "bot"}} | keys


class World:
    """The clock starts at 10:00 in Shanghai, when the schedule `daily` fires."""

    def __init__(self, directory, receiver, pixiv, clock, database):
        self.directory, self.receiver, self.pixiv, self.clock = directory, receiver, pixiv, clock
        self.env = {"SCHEDULER_TRIGGER_TOKEN": "trigger-token"}
        self.env["PIXIVFLOW_REFETCH_TOKEN"] = "manual-token"
        self.runtime = memory_runtime(None, self.env, clock)
        self.log, self.files = self.runtime.log, self.runtime.files
        self.consumers = self.runtime.consumers
        receiver.now = clock.now
        self.projector = Projector(database, self.log)
        self.thumbnails = ThumbnailWriter(Thumbnails(), self.projector, self.runtime)
        self.lists = MemoryLists()
        self.scheduler = self.delivery = self.account = None
        self._running = AsyncExitStack()
        self._age = 0

    def configure(self, *targets, schedule=(), routes=None, delivery=(), **keys):
        daily = {"id": "daily", "enabled": True, "cron": "0 10 * * *", "timezone": "Asia/Shanghai"}
        document = {
            "pixiv": {"refreshToken": self.pixiv.refresh_token},
            "network": {"requestPacingMs": 0},
            "schedules": [daily | dict(schedule)],
            "delivery": {"targets": routes or {"bot": self.receiver.route()}} | dict(delivery),
            "targets": list(targets or [target()]),
        }
        path = self.directory / "config.json"
        path.write_text(json.dumps(document | keys))
        self.runtime.config = load_config(path, self.env).config

    async def start(self, *targets, **keys):
        self.configure(*targets, **keys)
        await self.restart()

    async def restart(self):
        """New services on the same log, as after a crash."""
        await self.close()
        config = self.runtime.config
        account = PixivAccount(
            config.pixiv,
            config.network,
            env={},
            clock=self.clock,
            base_url=self.pixiv.url,
            usage=self.runtime.usage,
        )
        account.follow(self.runtime)
        self.account = await self._running.enter_async_context(account)
        self.history = ProjectedHistory(self.projector)
        selection = PixivSelection(
            self.runtime, account, self.history, thumbnails=self.thumbnails.made, lists=self.lists
        )
        self.scheduler = SchedulerService(
            self.runtime, selection.for_pass, self.history, name="test"
        )
        await self.scheduler.start()
        await self.start_another_delivery_service()

    async def start_another_delivery_service(self):
        """It gets all later messages."""
        delivery = self.delivery = DeliveryService(self.runtime, random=Random(0))
        self._running.push_async_callback(delivery.close)
        await delivery.start()

    async def close(self):
        await self._running.aclose()

    def add(self, **details):
        """An illustration that is older than all added before, so it is listed after them."""
        self._age += 1
        usual = {"tags": [TAG], "created": self.clock.now() - timedelta(minutes=self._age)}
        return self.pixiv.add_illust(**usual | details)

    async def fire(self, schedule_id="daily"):
        """Open the slot of an occurrence that falls now. Returns its id."""
        schedule = self.runtime.config.schedule(schedule_id)
        slot = await self.scheduler.triggers.fire(schedule, self.clock.now(), "cron")
        return slot.id

    async def run(self, schedule_id="daily"):
        """Run a new slot to its end, and return its outcome."""
        slot_id = await self.fire(schedule_id)
        await self.consumers.settle()
        self.clock.advance(60)
        return self.outcome(slot_id)

    async def time_out(self, gate, seconds):
        """Run a new slot up to the simulator's gate, and then let its time limit pass."""
        await self.fire()
        worker = asyncio.create_task(self.consumers.drain())
        await asyncio.to_thread(gate.wait)
        self.clock.advance(seconds)
        [claimed] = [each for each in self.log.records if isinstance(each.event, SlotClaimed)]
        await self.consumers.queues["pixrelay-slots"].handler(claimed)
        await worker

    def crash_after(self, kind):
        """Raise `SystemError` whenever an event of that kind has been stored."""
        append = self.log.append

        async def append_and_crash(subject, event, **options):
            record = await append(subject, event, **options)
            if isinstance(event, kind):
                raise SystemError
            return record

        self.log.append = append_and_crash

    def outcome(self, slot_id):
        [outcome] = [each for each in self.log.events(SlotOutcome) if each.slot_id == slot_id]
        return outcome

    def fates(self):
        """What the latest scan of each work made of it."""
        scans = self.log.events(CandidatesScanned)
        return {each.work.id: each.fate for scan in scans for each in scan.candidates}

    @property
    def reviewed(self):
        """The work of each review that the receiver opened, in order."""
        return [int(review["request"].fields["work_id"]) for review in self.receiver.reviews]


@pytest.fixture
async def world(tmp_path, receiver, database_url, namespace):
    clock = FakeClock()
    with PixivSimulator(clock.now) as pixiv:
        running = World(tmp_path, receiver, pixiv, clock, Database(database_url, namespace))
        yield running
        await running.close()
