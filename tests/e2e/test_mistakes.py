"""What a user sees when the set-up is wrong, and what nobody may see."""

import socket

import pytest

from pixrelay.simulator import Fault
from tests.e2e.steps import assert_explained
from tests.support.deployment import TRIGGER_TOKEN, schedule, target
from tests.support.receiver import error
from tests.support.waiting import wait_until

PASSWORD = "correct-horse-battery"


@pytest.fixture(autouse=True)
def configured(deployment, receiver):
    deployment.configure(receiver.route())


@pytest.fixture
def closed_port():
    """Bound, so that nobody else takes it, but not listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_a_bad_pixiv_token_is_named_but_not_shown(deployment):
    result = deployment.cli("run", env={"PIXIV_REFRESH_TOKEN": PASSWORD})

    assert_explained(result, 1, "PIXIV_REFRESH_TOKEN")
    assert PASSWORD not in result.stdout + result.stderr


def test_an_unreachable_pixiv_is_named(deployment, closed_port):
    env = {"PIXRELAY_PIXIV_BASE_URL": f"http://127.0.0.1:{closed_port}"}

    assert_explained(deployment.cli("run", env=env), 1, "Pixiv", "proxy")


@pytest.mark.parametrize(
    ("command", "variable", "scheme"),
    [("up", "PIXRELAY_NATS_URL", "nats"), ("slots", "PIXRELAY_DATABASE_URL", "postgresql")],
)
def test_an_unreachable_server_is_named_without_its_password(
    deployment, closed_port, command, variable, scheme
):
    url = f"{scheme}://me:{PASSWORD}@127.0.0.1:{closed_port}"

    service = deployment.spawn(command, env={variable: url})

    assert service.wait() == 1
    assert f"127.0.0.1:{closed_port}" in service.output
    assert variable in service.output
    assert len(service.output.splitlines()) == 3
    assert PASSWORD not in service.output


@pytest.mark.parametrize(
    ("command", "variable"), [("up", "PORT"), ("delivery", "PIXRELAY_DELIVERY_PORT")]
)
def test_a_port_in_use_is_named_with_its_setting(deployment, receiver, command, variable):
    result = deployment.cli(command, env={variable: str(receiver.port)})

    assert_explained(result, 1, f"port {receiver.port} is already in use", variable)


def test_a_bad_config_is_named_by_path(deployment, receiver):
    deployment.configure(receiver.route(), targets=[target(type="ilustration")])

    assert_explained(deployment.cli("up"), 2, "targets[0].type", "illustration")


def test_an_unknown_schedule_gets_a_suggestion(deployment):
    assert_explained(deployment.cli("run", "--schedule", "dialy"), 2, "Did you mean daily?")


def test_no_service_runs_on_a_log_that_has_lost_events(deployment, pixiv, receiver):
    pixiv.add_illust()
    deployment.json("run")
    deployment.on_jetstream(lambda js: js.delete_stream(deployment.namespace))

    for command in [deployment.spawn(name) for name in ("scheduler", "delivery", "run")]:
        assert command.wait() == 1
        assert "pixrelay restore" in command.output
        assert "Traceback" not in command.output

    assert len(receiver.submissions) == 1


def test_no_secret_enters_an_event_a_row_or_a_log(deployment, pixiv, receiver):
    pixiv.populate(days=1)
    route = receiver.route(headers={"Authorization": "Bearer ${TELEPOST_TOKEN}"})
    route["url"] += f"?key={PASSWORD}"
    deployment.configure(route, logLevel="debug", schedules=[schedule("bad"), schedule("good")])
    # Failures are where secrets leak, and a server may quote the request that it refuses.
    pixiv.inject(Fault.status(500), path="/auth/token")
    pixiv.inject(Fault.disconnect())
    receiver.answer(error(503, "busy", receiver.token), error(400, "refused", receiver.token))
    up = deployment.start("up", env={"TELEPOST_TOKEN": receiver.token})

    statuses = [deployment.outcome(deployment.trigger(name)).status for name in ("bad", "good")]

    assert statuses == ["failed", "success"]
    wait_until(lambda: len(deployment.sql("SELECT FROM events")) == len(deployment.records()))
    assert up.stop() == 0
    tables = deployment.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    places = {
        "events": deployment.cli("events", "--json").stdout,
        "rows": str([deployment.sql(f"TABLE {table['tablename']}") for table in tables]),
        "logs": "".join(path.read_text("utf-8") for path in deployment.data_dir.glob("logs/*")),
        "output": up.output,
    }
    secrets = (pixiv.refresh_token, "simulated-access-", receiver.token, TRIGGER_TOKEN, PASSWORD)
    for place, text in places.items():
        assert "refused" in text, place
        assert [secret for secret in secrets if secret in text] == [], place
