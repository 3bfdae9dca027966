"""The Pixiv account of a seed that has a pace and a budget, and what it saw of both schedulers."""

import asyncio
from datetime import timedelta
from itertools import pairwise

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.pacer import Pacer
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.register import LocalRegister
from pixrelay_shared.events.slot import OutcomeApplied, SlotInterrupted
from pixrelay_shared.pacing.usage_store import UsageStore

GAP_MS = 1500
_GAP = timedelta(milliseconds=GAP_MS - 1)


class Account:
    """Gives each process a register that can fail, and judges the requests that arrive."""

    def __init__(self, random, chance, clock):
        self.random, self.chance, self.clock = random, chance, clock
        self.register = LocalRegister()
        self.first_budget = random.choice([1, 2, 4])
        self.budgets = {}
        self._skew = timedelta(minutes=random.choice([0, 0, -30, 30]))
        self._starts, self._pauses, self._overdrawn, self._requests = [], [], [], 0

    def configure(self, config, name):
        budget = self.budgets.setdefault(name, self.first_budget)
        network = replace(config.network, request_pacing_ms=GAP_MS, daily_request_budget=budget)
        return replace(config, network=network)

    def gate(self, process, runtime):
        """Return what a scheduler awaits before an API request. The second one's clock is off."""
        clock = _Skewed(self.clock, self._skew if process.name.endswith("2") else timedelta())
        store = UsageStore(runtime.usage)
        pacer = Pacer(clock, store, lambda: runtime.config.network, self.random)

        async def request():
            while True:
                pauses = await pacer.take_turn()
                self._arrive(is_prompt=runtime.usage.written_at == self.clock.now())
                if not self.chance.of("Pixiv limits the rate", 0.04, process.name):
                    return await pacer.got_through(pauses)
                await pacer.limited(pauses)
                self._pauses.append((self.clock.now(), (await store.load()).pause))

        return request

    def _arrive(self, is_prompt):
        self._requests += 1
        if all(self.budgets.values()) and self._requests > max(self.budgets.values()):
            self._overdrawn.append(self._requests)
        if is_prompt:  # nothing can hold back a process that froze with its turn in hand
            self._starts.append(self.clock.now())

    def violations(self, log):
        for number in self._overdrawn:
            yield f"overdrawn: request {number} is beyond every budget"
        for first, second in pairwise(self._starts):
            if second - first < _GAP:
                yield f"hasty: requests began at {first:%M:%S.%f} and {second:%M:%S.%f}"
        for since, pause in () if self._skew else self._pauses:
            if any(since < at and pause.left_at(at) > 0.001 for at in self._starts):
                yield f"hasty: a request began during pause {pause.number}"
        for each in log.events(OutcomeApplied | SlotInterrupted):
            if each.failure and each.failure.reason in ("budget_exhausted", "queued_too_long"):
                yield f"short: a wait for the budget ended as {each.failure.reason}"


class SharedRegister:
    """The account's register as one process reaches it."""

    def __init__(self, account, process):
        self._account, self._process = account, process
        self.written_at = None

    async def read(self):
        await self._process.checkpoint()
        return await self._process.answer(await self._account.register.read(), "the register")

    async def replace(self, value, *, version):
        await asyncio.sleep(self._account.random.random() / 100)
        await self._process.hazard("before a turn")
        is_stored = await self._account.register.replace(value, version=version)
        self.written_at = self._account.clock.now()
        await self._process.hazard("after a turn", times=3)
        if self._account.chance.of("append stored but not acknowledged", 0.01, "a turn"):
            raise LogUnavailable("no answer")
        return is_stored


class _Skewed:
    """A clock that is off by a fixed time."""

    def __init__(self, clock, skew):
        self._clock, self._skew, self.sleep = clock, skew, clock.sleep

    def now(self):
        return self._clock.now() + self._skew
