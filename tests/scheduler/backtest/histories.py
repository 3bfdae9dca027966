"""Simulated histories. A seed fixes Pixiv, the operator and the reviewers, whatever the config."""

from dataclasses import dataclass, field
from datetime import timedelta
from random import Random
from uuid import UUID, uuid4

from pixrelay.simulator import Fault, PixivSimulator
from pixrelay_scheduler.admin.backfill import backfill
from pixrelay_scheduler.admin.blocks import block
from pixrelay_scheduler.admin.send import send
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.slot import SlotOpened
from tests.support.api import api_client
from tests.support.clock import FakeClock
from tests.support.receiver import Receiver
from tests.support.servers import delete_namespace
from tests.support.verdicts import append_verdicts
from tests.support.world import TAG, World, target

DAYS = 7
OTHER = "動物"
TAGS = [("空", "sky"), ("海", "sea"), "山", "夜"]

_TOPIC = {"mode": "topic", "topic": TAG, "tag": None, "topicDiscovery": {"maxTags": 3}}
_RESERVE = {"primary": [TAG], "inventory": {"enabled": True, "reserveSize": 4}}
_YESTERDAY = {"startDate": "YESTERDAY", "endDate": "YESTERDAY"}
SOURCES = [
    _TOPIC | {"topicProfile": _RESERVE},
    {},
    _TOPIC | {"noMatchPolicy": {"lookbackDays": 1}, "limit": 2, "excludeAI": True},
    {"sort": "popular_desc"} | _YESTERDAY,
    _TOPIC | {"topicDiscovery": {"maxTags": 3, "relatedTags": "when_seed_insufficient"}},
    {"mode": "ranking", "tag": None, "rankingDate": "YESTERDAY"},
    {"tag": "空 海", "tagRelation": "or", "random": True} | _YESTERDAY,
    {"mode": "ranking", "tag": None, "filterTag": TAG, "rankingDate": "YESTERDAY"},
]
NEIGHBOURS = [
    {"tag": OTHER, "limit": 2},
    {"tag": "空"} | _YESTERDAY,
    {"tag": None, "mode": "artists", "userIds": [1003]},
    {"tag": None, "userId": 1002, "limit": 2},
]
FILTERS = [
    ("minBookmarks", 250),
    ("blocklist.tags", ["sky"]),
    ("candidateSelection.requiredTags", ["山", "夜"]),
    ("minBookmarks", 120),
    ("maxPageCount", 1),
    ("blocklist.artistCooldownDays", 2.5),
    ("includeManga", False),
    ("candidateSelection.preferredTags", ["海"]),
    ("excludeAI", True),
    ("limit", 3),
    ("learnFromReviews.enabled", True),
]


@dataclass
class History:
    """What a run left: its log, its last config, and each cell's picks."""

    log: object
    config: object
    picks: dict = field(default_factory=dict)


def with_key(block, key, value):
    name, _, rest = key.partition(".")
    return block | {name: with_key(block.get(name, {}), rest, value) if rest else value}


async def simulate(seed, change, directory, database_url):
    """Run a week. `change` is a key of the target `art` and its value, or None."""
    clock, namespace = FakeClock(), f"t{uuid4().hex[:12]}"
    with PixivSimulator(clock.now) as pixiv, Receiver() as receiver:
        world = World(directory, receiver, pixiv, clock, Database(database_url, namespace))
        try:
            await _run_the_days(world, seed, change)
        finally:
            await world.close()
            delete_namespace(namespace)
    history = History(world.log, world.runtime.config)
    for opened in world.log.events(SlotOpened):
        slot = await Slots(world.log).load(opened.slot_id)
        for cell in slot.cells.values() if opened.kind != "send" else ():
            history.picks[slot.id, cell.id] = {p.work.id for p in cell.picks if p.fills_cell}
    return history


async def _run_the_days(world, seed, change):
    random, first = Random(seed), world.clock.now()
    art = target(**SOURCES[seed % len(SOURCES)])
    neighbour = target(id="other", **random.choice(NEIGHBOURS))
    targets = [with_key(art, *change) if change else art, neighbour][:: random.choice((1, -1))]
    keys = {"download": {"requestDelay": 0}, "schedulerRuntime": {"mode": "external"}}
    works = [work for back in (3, 2) for work in _publish(world, random, first - timedelta(back))]
    await world.start(*targets, **keys)
    happenings = random.sample(sorted(_HAPPENINGS), DAYS - 1)
    for day in range(DAYS):
        world.clock.advance((first + timedelta(day) - world.clock.now()).total_seconds())
        for work in works:
            work.bookmarks += work.bookmarks // 10
        works += _publish(world, random, world.clock.now() - timedelta(1))
        chosen, happening = random.choice(works[-8:]), happenings[day - 1] if day else None
        if happening == "reload":
            keys |= {"blocklist": {"artists": [str(chosen.author_id)]}}
            world.configure(*(each | {"candidateScanLimit": 3} for each in targets), **keys)
        elif happening:
            await _HAPPENINGS[happening](world, chosen, first)
            await world.consumers.settle()
        slot_id = await world.fire()
        await world.consumers.settle()
        assert world.outcome(slot_id)
        await _review(world)


def _publish(world, random, moment):
    """Add one day's works. Some days have few, and some more than a page."""
    works = []
    for _ in range(random.choice((0, 3, 12, 12, 20, 45)) + 1):
        bookmarks = int(random.lognormvariate(4.6, 0.9))
        main = random.choice((TAG, TAG, TAG, OTHER))
        work = world.pixiv.add_illust(
            tags=[main, *random.sample(TAGS, random.randint(0, 2))],
            caption=random.choice(("", f"<b>{TAG}</b>")),
            created=moment + timedelta(minutes=random.randint(-600, 600)),
            author_id=random.randint(1001, 1008),
            bookmarks=bookmarks,
            views=1000 * random.randint(0, 2),
            pages=random.choice((1, 1, 2)),
            manga=random.random() < 0.25,
            ai_type=random.choice((1, 1, 2)),
            x_restrict=int(random.random() < 0.05),
            visible=random.random() > 0.03,
            size=(8, 8),
        )
        works.append(work)
    return works


async def _review(world):
    """Reject what is tagged 山, and publish the rest."""
    now = world.clock.now()
    verdicts = [
        ReviewOutcome(
            slot_id=each.delivery.slot_id,
            schedule_id="daily",
            target_id=each.delivery.target_id,
            route="bot",
            work=each.work,
            review_id="1",
            verdict="rejected" if "山" in each.work.tags else "published",
            detail="",
            submitted_at=each.at,
            seen_at=now,
        )
        for each in world.log.events(DeliveryRequested)
    ]
    await append_verdicts(world.log, verdicts)


async def _block(world, work, first):
    config, now = world.runtime.config, world.clock.now()
    await block(world.log, world.projector.query, config, now, "artist", str(work.author_id))


async def _send(world, work, first):
    """Send a work that no target finds, since a send is refused if a slot had the work."""
    own = world.pixiv.add_illust(tags=["手"], author_id=work.author_id + 100, size=(8, 8))
    own.created -= timedelta(days=300)
    await send(world.log, world.runtime.config, world.env, world.clock.now(), [str(own.id)], "art")


async def _backfill(world, work, first):
    config, now, day = world.runtime.config, world.clock.now(), first - timedelta(1)
    await backfill(world.log, config, world.env, now, config.schedule("daily"), day, day)


async def _job(world, path, **body):
    async with api_client(world, "manual-token") as client:
        body["requestId"] = str(UUID(int=len(path), version=4))
        (await client.post(f"/internal/targets/art/{path}", json=body)).raise_for_status()


async def _refetch(world, work, first):
    await _job(world, "refetch")


async def _recover(world, work, first):
    await _job(world, "recover", retryMode="relaxed")


async def _outage(world, work, first):
    world.pixiv.inject(Fault.status(503), count=4)


_HAPPENINGS = {
    "backfill": _backfill,
    "block": _block,
    "outage": _outage,
    "recover": _recover,
    "refetch": _refetch,
    "reload": None,
    "send": _send,
}
