"""A day with nothing new, as the dashboard and the metrics show it."""

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.web.metrics.tables import TableMetrics
from pixrelay_shared.telemetry.metrics import Scraper
from tests.scheduler.web.dashboard.test_pages import text
from tests.support.scraping import Samples
from tests.support.world import target


async def test_nothing_new_shows_as_healthy(world, admin, database_url, namespace):
    database = Database(database_url, namespace)
    world.configure(target(tag=None, mode="following"))
    slot_id = (await world.run()).slot_id

    paths = ("", f"/slot?id={slot_id}", "/day?date=2026-01-05", "/supply")
    front, slot, day, supply = [text(await admin.get(f"/dashboard{path}")) for path in paths]
    sources = {"postgres": [TableMetrics(world.runtime, database).collect]}
    samples = Samples((await Scraper(["scheduler"], sources).scrape()).decode())

    assert "Nothing needs attention" in front
    for page in (front, slot, day):
        assert "Nothing new" in page
        assert "failed" not in page.lower().replace(" 0 failed", "")
    assert "does not apply" in supply
    assert samples("slots_total", outcome="nothing_new") == 1
