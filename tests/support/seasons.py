"""A simulated Pixiv on which time passes: bookmarks grow, tags come late, and works go away."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

from pixrelay.simulator.works import SimulatedWork
from tests.support.world import TAG

RELATED = ["空", "雲", "海", "山", "森", "川", "夜", "朝", "雪", "桜", "街"]
HOUR = timedelta(hours=1)
NEVER = float("inf")


@dataclass
class Life:
    """What becomes of one work. Its times are hours since it was posted."""

    created: datetime
    tags: list
    bookmarks: float
    """How many it tends to, of which it has half after `half_way`."""
    half_way: float
    burst: float
    """When its bookmarks triple, as if someone famous had shared it."""
    tagged: float
    """When it gets its first tag, which it lacks until then."""
    marked_as_ai: float
    deleted: float
    work: SimulatedWork | None = None

    def bookmarks_at(self, age):
        return int(self.bookmarks * age / (age + self.half_way) * (3 if age > self.burst else 1))


class Season:
    """Posts works from eight days before the world's time on. A seed decides each one's life."""

    def __init__(self, world, *, days, per_day, seed):
        self._world, random = world, Random(seed)
        start = world.clock.now() - timedelta(days=8)

        def for_some(share, *, within, otherwise=NEVER):
            return random.uniform(1, within) if random.random() < share else otherwise

        self._lives = [
            Life(
                created=start + timedelta(seconds=random.randrange((days + 8) * 86400)),
                tags=random.sample([TAG, *random.sample(RELATED, 3)], 4),
                bookmarks=random.lognormvariate(4, 1.3),
                half_way=random.lognormvariate(3, 0.6),
                burst=for_some(0.02, within=120),
                tagged=for_some(0.3, within=72, otherwise=0),
                marked_as_ai=for_some(0.03, within=72),
                deleted=for_some(0.03, within=120),
            )
            for _ in range((days + 8) * per_day)
        ]
        self._lives.sort(key=lambda life: life.created)
        self.by_id = {}

    def catch_up(self):
        """Bring Pixiv up to the world's time."""
        pixiv, now = self._world.pixiv, self._world.clock.now()
        for life in (each for each in self._lives if each.created <= now):
            age = (now - life.created) / HOUR
            if life.work is None:
                life.work = pixiv.add_illust(created=life.created, size=(16, 16))
                self.by_id[life.work.id] = life
            life.work.bookmarks = life.bookmarks_at(age)
            life.work.views = 10 * life.work.bookmarks
            life.work.tags = life.tags if age >= life.tagged else life.tags[1:]
            life.work.ai_type = 2 if age >= life.marked_as_ai else 1
            if age >= life.deleted and pixiv.find(life.work.id, novel=False):
                pixiv.remove(life.work.id)

    async def run(self, days, hours):
        """Run a slot at these hours after the world's time of day, on each day."""
        clock, start = self._world.clock, self._world.clock.now()
        for due in (start + timedelta(day, hours=hour) for day in range(days) for hour in hours):
            clock.advance(max((due - clock.now()).total_seconds(), 0))
            self.catch_up()
            sent = len(self._world.reviewed)
            await self._world.run()
            for id in self._world.reviewed[sent:]:
                assert self.by_id[id].work.ai_type == 1, f"{id} was sent as an AI work"

    def merit(self):
        """Sum the bookmarks that the picks have when they are a month old."""
        return sum(self.by_id[id].bookmarks_at(720) for id in self._world.reviewed)
