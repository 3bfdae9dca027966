"""What an import says when it is cut short."""

import asyncio

import pytest

from pixrelay.commands import import_pixivflow
from tests.scheduler.admin.importing.pixivflow import PixivFlow


@pytest.mark.parametrize(("flags", "is_incomplete"), [((), True), (("--dry-run",), False)])
async def test_only_a_real_import_is_left_incomplete_by_an_interrupt(
    cli, deployment, receiver, monkeypatch, capfd, flags, is_incomplete
):
    deployment.configure(receiver.route())
    PixivFlow(deployment.directory / "data" / "pixiv-downloader.db").stop()

    async def interrupted(*_, **__):
        asyncio.current_task().cancel()  # as SIGINT and SIGTERM do
        await asyncio.Event().wait()

    monkeypatch.setattr(import_pixivflow, "import_history", interrupted)

    with pytest.raises(SystemExit, match="130"):
        await cli.run("import-pixivflow", *flags)

    assert ("The import is incomplete" in capfd.readouterr().err) == is_incomplete
