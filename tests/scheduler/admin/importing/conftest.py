import pytest

from pixrelay_scheduler.admin.importing.importer import import_history
from pixrelay_scheduler.admin.importing.source import open_source
from tests.scheduler.admin.importing.pixivflow import PixivFlow


@pytest.fixture
def old(tmp_path):
    database = PixivFlow(tmp_path / "pixivflow" / "pixiv-downloader.db")
    yield database
    database.stop()


@pytest.fixture
def run_import(world, old):
    async def run(path=old.path, dry_run=False):
        if world.runtime.config is None:
            world.configure()
        config, env, now = world.runtime.config, world.runtime.env, world.clock.now()
        with open_source(path) as source:
            return await import_history(source, world.log, config, env, now, dry_run=dry_run)

    return run
