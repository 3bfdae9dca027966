from contextlib import closing

import pytest

from pixrelay_scheduler.admin.importing.report import Report
from pixrelay_scheduler.admin.importing.source import open_source
from pixrelay_scheduler.admin.importing.staging import Staging
from pixrelay_scheduler.admin.importing.survey import Survey
from pixrelay_scheduler.admin.importing.writer import write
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
        report = Report(database=str(path), dry_run=dry_run)
        with closing(Staging()) as staging:
            with open_source(path) as source:
                Survey(source, world.runtime.config, staging, report).run(world.clock.now().date())
            report.events = await write(world.log, staging.events(), dry_run=dry_run)
        return report

    return run
