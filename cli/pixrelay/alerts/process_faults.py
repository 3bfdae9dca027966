"""Finds the faults that only a running process can see: in itself, its servers and its disks."""

import asyncio
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import get_args

from nats.aio.client import Client

from pixrelay.alerts.faults import Sighting, Survey, key_of, sighting
from pixrelay_scheduler.projection.database import Database
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.account import quotas
from pixrelay_shared.jetstream.presence import Process, Service, processes
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.monitor import Monitor, NotConsuming

_SERVICES: tuple[Service, ...] = get_args(Service)
# A disk is low under this many bytes, or under a fifth of its size if that is less.
_LOW_BYTES = 2**30
_NATS_TIMEOUT_S = 10
_NATS_REMEDY = (
    "Check that nats-server runs and has free disk space. If its disk was full, restart it. "
    "Nothing runs until it is back, and unfinished work then resumes."
)
_DISK_REMEDY = "Free space, or retry or discard what `pixrelay deliveries` lists."


@dataclass(kw_only=True)
class ProcessFaults:
    """Looks at this process, and asks the others what they see."""

    runtime: Runtime
    services: Collection[Service]
    describe: Callable[[], Process]
    monitor: Monitor
    nats: Client
    namespace: str
    database: Database | None
    data_dir: Path
    is_consuming: bool = field(default=True, init=False)
    _met: set[Service] = field(default_factory=set, init=False)
    _stuck_at: int | None = field(default=None, init=False)

    async def nats_fault(self) -> Sighting | None:
        """Say whether this process cannot read the log, or cannot append to it."""
        try:
            async with asyncio.timeout(_NATS_TIMEOUT_S):
                await self._check_appends()
                await self.monitor.check()
            self.is_consuming = True
        except NotConsuming:  # they heal, or else the process counts as stuck
            self.is_consuming = False
        except LogUnavailable as error:
            return await self.loss_of_nats(error.problem)
        except TimeoutError:
            return await self.loss_of_nats("NATS gives no answer")
        return None

    async def loss_of_nats(self, cause: str) -> Sighting:
        now, name = self.runtime.clock.now(), self.describe().name
        # A full disk is a likely cause, and its own alert would need the log.
        causes = [cause, *(each.fault.problem for each in await self._low_disks(now))]
        key = key_of("nats", f"{' and '.join(self.services)} on {name}")
        return sighting(key, now, "; ".join(causes), _NATS_REMEDY, may_pass=True)

    async def look(self) -> Survey:
        now = self.runtime.clock.now()
        survey = Survey([*self._own_faults(now), *await self._low_disks(now)])
        survey.sightings += await self._quota(now)
        if self.database is None:
            survey.unknown.add("postgres")
        else:
            survey.sightings += await _postgres(self.database, now)
        for service in _SERVICES:
            if service not in self.services:
                await self._look_for(service, survey, now)
        return survey

    async def seen_by_others(self) -> set[str]:
        return await faults_of_processes(self.nats, self.namespace, but=self.describe().name)

    async def _check_appends(self) -> None:
        """Raise from a failed append until any process has appended. Readiness forgets it."""
        if not (self.describe().cannot_append and self.nats.is_connected):
            self._stuck_at = None
            return
        head = await self.runtime.log.head()
        self._stuck_at = head if self._stuck_at is None else self._stuck_at
        if head == self._stuck_at:
            raise LogUnavailable("NATS takes no appends")

    def _own_faults(self, now: datetime) -> Iterator[Sighting]:
        process = self.describe()
        if process.refused_reload:
            problem = f"{process.name} runs on its old config: {process.refused_reload}"
            remedy = "Run `pixrelay config check` and correct the file, or restart the service."
            yield sighting(key_of("reload"), now, problem, remedy)
        if faults := self.monitor.faults():
            problem = f"in {process.name}, {'; '.join(faults)}"
            yield sighting(key_of("stuck"), now, problem, "Restart it. Nothing is lost.")

    async def _low_disks(self, now: datetime) -> list[Sighting]:
        directories = [self.data_dir]
        if "scheduler" in self.services:
            directories.append(self.runtime.config.storage.download_directory)
        disks = await asyncio.to_thread(_disks, directories)  # a network's disk can hang
        return [low for disk in disks for low in _if_low(*disk, _DISK_REMEDY, now)]

    async def _quota(self, now: datetime) -> list[Sighting]:
        found = await quotas(self.nats, self.namespace)
        return [low for q in found for low in _if_low(q.name, q.free, q.size, q.remedy, now)]

    async def _look_for(self, service: Service, survey: Survey, now: datetime) -> None:
        """Miss the other service if it has run beside this process, or has work waiting."""
        key = key_of("absent", service)
        if await processes(self.nats, self.namespace, service, most=1):
            self._met.add(service)
        elif service == "scheduler" and self.runtime.config.scheduler_runtime.exit_when_idle:
            pass
        elif service in self._met or (
            service == "delivery" and await self.runtime.consumers.has_unread_requests()
        ):
            problem, remedy = f"no {service} service answers", f"Start `pixrelay {service}`."
            survey.sightings.append(sighting(key, now, problem, remedy, may_pass=True))
            survey.unknown |= {"disk", "reload", "stuck"}  # it may have been the one to see them
        else:
            survey.unknown.add(key)


async def faults_of_processes(nats: Client, namespace: str, *, but: str | None = None) -> set[str]:
    """Ask the running processes for the keys of the faults that they see."""
    answers = await asyncio.gather(*(processes(nats, namespace, each) for each in _SERVICES))
    found = [process for each in answers for process in each or () if process.name != but]
    return {key for process in found for key in process.faults}


async def _postgres(database: Database, now: datetime) -> list[Sighting]:
    try:
        async with database.connect() as connection:
            await connection.execute("SELECT 1")
    except PixrelayError as error:
        return [sighting(key_of("postgres"), now, error.problem, error.remedy, may_pass=True)]
    return []


def _disks(directories: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Return a name, the free bytes and the size of each disk that holds one of these."""
    disks: dict[int, tuple[str, int, int]] = {}
    for directory in directories:
        with suppress(OSError):
            existing = next(path for path in (directory, *directory.parents) if path.exists())
            usage = shutil.disk_usage(existing)
            disk = f"the disk of {directory}", usage.free, usage.total
            disks.setdefault(existing.stat().st_dev, disk)
    return list(disks.values())


def _if_low(name: str, free: int, size: int, remedy: str, now: datetime) -> list[Sighting]:
    # Some network file systems report no size.
    if size <= 0 or free >= min(_LOW_BYTES, size // 5):
        return []
    problem = f"{name} has {max(free, 0) / 2**20:,.0f} MiB free, of {size / 2**20:,.0f}"
    return [sighting(key_of("disk", name), now, problem, remedy, may_pass=True)]
