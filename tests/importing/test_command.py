from datetime import timedelta

from pixrelay_shared.events.history import WorkImported
from tests.importing.pixivflow import PixivFlow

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
