from contextlib import suppress
from datetime import timedelta

from nats.js.errors import NotFoundError

from pixrelay_shared.events.history import WorkImported
from tests.scheduler.admin.importing.pixivflow import PixivFlow
from tests.support.ports import free_port
from tests.support.waiting import wait_until

SECRET = "a-refresh-token-that-pixivflow-kept"


def test_the_command_imports_the_configs_database_once(deployment, pixiv, receiver):
    new, sent = pixiv.add_illust(created=pixiv.now - timedelta(hours=1)), pixiv.add_illust()
    deployment.configure(receiver.route())
    old = PixivFlow(deployment.directory / "data" / "pixiv-downloader.db")
    old.insert("tokens", key="pixiv_refresh_token", value=SECRET)
    old.delivered(sent.id, "[red]old\x1b")
    old.stop()

    dry = deployment.cli("import-pixivflow", "--dry-run")
    assert (dry.returncode, deployment.records()) == (0, [])
    assert 'warning: The config has no route "[red]old\\x1b"' in dry.stderr
    assert "[red]old\\x1b" in dry.stdout

    first = deployment.json("import-pixivflow")
    second = deployment.json("import-pixivflow", old.path)
    assert first["events"]["works"] == {"new": 1, "known": 0}
    assert second["events"]["works"] == {"new": 0, "known": 1}
    assert len(deployment.events(WorkImported)) == 1
    assert SECRET not in f"{deployment.records()}{dry.stdout}{first}"

    assert deployment.cli("run").returncode == 0
    assert [int(each["request"].fields["work_id"]) for each in receiver.reviews] == [new.id]


def test_a_missing_database_is_a_usage_error(deployment, receiver):
    deployment.configure(receiver.route())

    result = deployment.cli("import-pixivflow")

    assert result.returncode == 2
    assert result.stderr.startswith(f"error: there is no file {deployment.directory}/data/")


def test_after_a_killed_import_nothing_runs_until_it_is_finished(deployment, pixiv, receiver):
    new, sent = pixiv.add_illust(created=pixiv.now - timedelta(hours=1)), pixiv.add_illust()
    deployment.configure(receiver.route())
    old = PixivFlow(deployment.directory / "data" / "pixiv-downloader.db")
    for id in (*range(1, 3000), sent.id):
        old.downloaded(id)
    old.stop()
    importing = deployment.spawn("import-pixivflow")

    async def has_started(js):
        with suppress(NotFoundError):
            return await js.get_last_msg(deployment.namespace, f"{deployment.namespace}.import.*")

    wait_until(lambda: deployment.on_jetstream(has_started))
    importing.kill()

    for command in ("up", "run", "doctor"):
        refused = deployment.cli(command, env={"PORT": str(free_port())})
        assert refused.returncode == 1
        assert f"pixrelay import-pixivflow {old.path}" in refused.stderr + refused.stdout

    assert deployment.cli("import-pixivflow").returncode == 0
    assert deployment.cli("run").returncode == 0
    assert [int(each["request"].fields["work_id"]) for each in receiver.reviews] == [new.id]
