"""What `doctor` says of servers that limit pixrelay, or that refuse it."""

import json

import pytest

from pixrelay.doctor.servers import ServerCheck
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.presence import Process, announce
from tests.shared.jetstream.steps import NAMESPACE, append, stores
from tests.shared.jetstream.test_permissions import denying
from tests.support.pgbouncer import PASSWORD
from tests.support.ports import free_port


async def examine(directory, **variables):
    """Return the findings on both servers, with these variables in a `.env` file."""
    away = f"postgresql://127.0.0.1:{free_port()}/away"
    lines = [f"{k}='{v}'" for k, v in ({"PIXRELAY_DATABASE_URL": away} | variables).items()]
    (directory / ".env").write_text("\n".join(lines))
    target = {"id": "art", "type": "illustration", "tag": "landscape"}
    (config := directory / "config.json").write_text(json.dumps({"targets": [target]}))
    sections = await ServerCheck(load_settings(PathOptions(config, directory / "data"))).run()
    return [(f.check, f.status, f.message) for each in sections for f in each.findings]


def limited(start_nats, **limits):
    """Return the URL of a user in an account with these limits on JetStream."""
    account = {"users": [{"user": "u", "password": "p"}], "jetstream": limits}
    return "u:p@" + start_nats(f"accounts: {json.dumps({'A': account})}").address


async def test_each_permission_that_it_lacks_itself_is_named(start_nats, tmp_path):
    server = start_nats(denying("publish", "_PIXRELAY.*.scheduler", "$JS.API.INFO"))

    findings = await examine(tmp_path, PIXRELAY_NATS_URL=f"u:p@{server.address}")

    denied = "NATS denies this user the permission to publish to"
    assert ("nats", "failure", f"{denied} $JS.API.INFO") in findings
    assert ("services", "failure", f"{denied} _PIXRELAY.pixrelay.scheduler") in findings


async def test_a_permission_that_a_running_service_lacks_is_named(start_nats, tmp_path):
    url = f"u:p@{start_nats(denying('publish', '$JS.ACK.>')).address}"
    async with connect(url) as service:

        def describe():
            return Process(name="a:1", config_digest="c", denial=service.requests.recent_denial)

        await service.publish("$JS.ACK.pixrelay.1")
        for name in ("scheduler", "delivery"):
            await announce(service, NAMESPACE, name, describe)
        await stores(service)

        findings = await examine(tmp_path, PIXRELAY_NATS_URL=url)

    [status, message] = next(each[1:] for each in findings if each[0] == "services")
    assert status == "failure"
    assert message.endswith("denies this user the permission to publish to $JS.ACK.pixrelay.1")


async def test_a_size_that_the_account_insists_on_is_sound_until_it_runs_out(start_nats, tmp_path):
    url = limited(start_nats, max_bytes_required=True, disk_max_stream_bytes=8192)
    async with connect(url) as client:
        log, _ = await stores(client)
        while (info := await client.jetstream().stream_info(NAMESPACE)).state.bytes < 7000:
            await append(log, f"error.{info.state.last_seq}")

    findings = await examine(tmp_path, PIXRELAY_NATS_URL=url)

    about_the_log = [status for _, status, text in findings if "the stream pixrelay " in text]
    assert about_the_log == ["warning", "ok"]


@pytest.mark.parametrize(
    ("limits", "statuses"),
    [
        ({"max_streams": 2}, ["failure"]),
        ({"max_consumers": 7}, ["failure"]),
        ({"max_consumers": 9}, ["warning"]),
        ({"max_streams": 3, "max_consumers": 10}, []),
    ],
)
async def test_a_low_limit_is_named_before_the_first_start(start_nats, tmp_path, limits, statuses):
    async with connect(url := limited(start_nats, **limits)) as client:
        await client.jetstream().add_stream(name="of_another_program")

    findings = await examine(tmp_path, PIXRELAY_NATS_URL=url)

    assert [status for _, status, text in findings if "the account may have" in text] == statuses


async def test_a_log_keeps_the_limit_on_consumers_that_it_was_made_with(start_nats, tmp_path):
    async with connect(url := limited(start_nats, max_streams=2, max_consumers=5)) as client:
        await stores(client)

    findings = await examine(tmp_path, PIXRELAY_NATS_URL=url)

    assert [text.partition(",")[0] for _, _, text in findings if " may have " in text] == [
        "the account may have 5 consumers",
        "the stream pixrelay may have 5 consumers",
    ]


async def test_pgsslmode_in_a_dotenv_file_counts(nats_url, start_pgbouncer, tmp_path):
    servers = {"PIXRELAY_NATS_URL": nats_url, "PIXRELAY_DATABASE_URL": start_pgbouncer().url}

    findings = await examine(tmp_path, **servers, PGPASSWORD=PASSWORD, PGSSLMODE="require")

    [(status, message)] = [each[1:] for each in findings if each[0] == "postgres"]
    assert status == "failure"
    assert "server does not support SSL" in message
