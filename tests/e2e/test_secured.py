"""Both services on locked-down servers, with the permissions that the manual prints."""

import asyncio
import os
import sys
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
from standardwebhooks import Webhook

from pixrelay_shared.events.delivery import AttemptFailed, RoutePaused
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.jetstream.connection import connect
from tests.e2e.steps import reviewed
from tests.e2e.test_subscriber import EXAMPLE, heard, published
from tests.support import pgbouncer
from tests.support.certificates import Authority
from tests.support.deployment import Deployment, schedule
from tests.support.nats_logins import Operator
from tests.support.permissions import permissions
from tests.support.receiver import WEBHOOK
from tests.support.secured_nats import VIOLATION, tls_block
from tests.support.waiting import LIMIT_S, POLL_S, wait_until

ADMIN = "PIXRELAY_ADMIN_TOKEN"
SERVICES = ("scheduler", "delivery")
# A request for each token that the scheduler accepts. They read from NATS and from PostgreSQL.
GUARDED = {
    "SCHEDULER_TRIGGER_TOKEN": "/internal/schedules",
    "PIXIVFLOW_REFETCH_TOKEN": "/jobs?idempotency_key=none",
    ADMIN: "/admin/system-errors",
}


def signing_secret():
    return f"whsec_{b64encode(os.urandom(32)).decode()}"


class SecuredDeployment(Deployment):
    """Its `.env` names a file for each secret, and its environment holds none."""

    def __init__(self, directory, pixiv, namespace, authority, operator):
        super().__init__(directory, pixiv, {"PIXRELAY_NAMESPACE": namespace})
        del self.env["PIXIV_REFRESH_TOKEN"], self.env["SCHEDULER_TRIGGER_TOKEN"]
        self.operator, self.creds, self.secrets, self.ever_secret = operator, {}, {}, set()
        self.dotenv = {"SSL_CERT_FILE": authority.file, "PGSSLMODE": "verify-full"}
        self.env |= self.issue_creds("commands")

    def put_secret(self, name, value):
        self.secrets[name] = value
        self.ever_secret.update(value.split("\n"))
        self.dotenv[f"{name}_FILE"] = self._replace(name, f"{value}\n")

    def issue_creds(self, role):
        """Write the creds of a new user with this role's permissions, and return the variable."""
        self.creds[role] = self.operator.creds(permissions(role, self.namespace))
        return {"PIXRELAY_NATS_CREDS_FILE": self._replace(f"{role}.creds", self.creds[role])}

    def write_dotenv(self):
        self._replace(".env", "".join(f"{name}={value}\n" for name, value in self.dotenv.items()))

    def on_nats(self, action):
        async def connected():
            env = {name: str(value) for name, value in (self.dotenv | self.env).items()}
            async with connect(self.secrets["PIXRELAY_NATS_URL"], env=env) as client:
                return await action(client)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def _replace(self, name, text):
        (draft := self.directory / "draft").write_text(text)
        return str(draft.replace(self.directory / name))


class Caller:
    """A client of the scheduler, with the tokens that it holds at the moment."""

    def __init__(self, http, tokens):
        self._http, self.tokens = http, tokens
        self.statuses = []
        self.between_requests = threading.Lock()

    def ask(self, method, path, token):
        return self._http.request(method, path, headers={"Authorization": f"Bearer {token}"})

    def trigger(self, schedule_id):
        path = f"/internal/schedules/{schedule_id}/run"
        answer = self.ask("POST", path, self.tokens["SCHEDULER_TRIGGER_TOKEN"])
        return answer.raise_for_status().json()["schedule"]["slotId"]

    @contextmanager
    def calling_all_the_time(self):
        def call():
            while not stop.wait(POLL_S):
                for name, path in GUARDED.items():
                    with self.between_requests:
                        self.statuses.append(self.ask("GET", path, self.tokens[name]).status_code)

        stop = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            calling = thread.submit(call)
            try:
                yield
            finally:
                stop.set()
            calling.result()

    def ask_all_at_once(self):
        """Make more queries than the pool has connections for, so that it opens another."""
        ask = partial(self.ask, "GET", GUARDED[ADMIN], self.tokens[ADMIN])
        with ThreadPoolExecutor(8) as threads:
            answers = [threads.submit(ask) for _ in range(8)]
        self.statuses += [answer.result().status_code for answer in answers]
        return self.statuses

    def wait_for_a_round(self):
        enough = len(self.statuses) + 2 * len(GUARDED)
        wait_until(lambda: len(self.statuses) >= enough)


@pytest.fixture
def deployment(tmp_path, pixiv, receiver, namespace, start_nats, start_pgbouncer):
    authority, operator = Authority(tmp_path / "authority"), Operator()
    tls = tls_block(authority)
    with SecuredDeployment(tmp_path / "here", pixiv, namespace, authority, operator) as secured:
        secured.nats = start_nats(tls + operator.config)
        secured.reload_nats = lambda: secured.nats.reload(tls + operator.config)
        secured.bouncer = start_pgbouncer(authority=authority)
        secured.put_secret("PIXRELAY_NATS_URL", f"tls://{secured.nats.address}")
        secured.put_secret("PIXRELAY_DATABASE_URL", secured.bouncer.url)
        secured.put_secret("PGPASSWORD", pgbouncer.PASSWORD)
        secured.put_secret("PIXIV_REFRESH_TOKEN", pixiv.refresh_token)
        secured.put_secret("TELEPOST_TOKEN", receiver.token)
        secured.put_secret(
            "ALERT_URL", (hook := receiver.base_url + WEBHOOK).replace("http", "json")
        )
        secured.put_secret("HOOK_SECRET", signing_secret())
        for name in GUARDED:
            secured.put_secret(name, f"old-{name.lower()}")
        secured.write_dotenv()
        route = receiver.route(headers={"Authorization": "Bearer ${TELEPOST_TOKEN}"})
        secured.configure(
            route,
            schedules=[schedule("before"), schedule("after")],
            alerts={"urls": ["${ALERT_URL}"]},
            subscriptions=[{"id": "audit", "url": hook, "secret": "${HOOK_SECRET}"}],
        )
        yield secured


def rotate_everything(deployment, caller, services, pixiv, receiver):
    """Replace each secret as the manual says: accept both, use the new one, withdraw the old."""

    def put(name, value):
        deployment.put_secret(name, value)
        wait_until(lambda: all(f"{name} was read again" in each.output for each in services))

    for name in GUARDED:
        old, new = caller.tokens[name], f"new-{name.lower()}"
        deployment.put_secret(name, f"{old}\n{new}")
        caller.wait_for_a_round()
        with caller.between_requests:
            caller.tokens[name] = new
        deployment.put_secret(name, new)
        caller.wait_for_a_round()
        assert caller.ask("GET", GUARDED[name], old).status_code == 401

    receiver.token = "tp_new-receiver-token"
    deployment.put_secret("TELEPOST_TOKEN", receiver.token)
    put("HOOK_SECRET", signing_secret())
    put("PIXIV_REFRESH_TOKEN", pixiv.renew_refresh_token())
    pixiv.expire_tokens()

    bouncer, login = deployment.bouncer, {"second": "second-password"}
    bouncer.set_users({pgbouncer.USER: pgbouncer.PASSWORD} | login)
    put("PIXRELAY_DATABASE_URL", bouncer.url.replace(pgbouncer.USER, "second:second-password", 1))
    bouncer.set_users(login)
    wait_until(lambda: caller.ask_all_at_once() and "user=second" in bouncer.log)

    for role in SERVICES:
        old = deployment.creds[role]
        deployment.issue_creds(role)
        deployment.operator.revoke(old)
    deployment.reload_nats()
    wait_until(lambda: all(each.output.count("reconnected to NATS") == 2 for each in services))
    caller.wait_for_a_round()


def test_a_slot_runs_before_and_after_every_secret_is_rotated(deployment, pixiv, receiver):
    def succeeds(*command):
        result = deployment.cli(*command)
        assert result.returncode == 0, result.stdout + result.stderr

    works, blocked = [pixiv.add_illust() for _ in range(3)], pixiv.add_illust()
    succeeds("block", "work", blocked.id)
    services = [deployment.spawn(role, env=deployment.issue_creds(role)) for role in SERVICES]
    scheduler, _ = [each.wait_until_healthy() for each in services]
    example = {"PIXRELAY_NATS_URL": deployment.secrets["PIXRELAY_NATS_URL"]}
    example |= {"SSL_CERT_FILE": str(deployment.dotenv["SSL_CERT_FILE"])}
    example |= deployment.issue_creds("subscriber")
    subscriber = deployment.spawn("subscriber", args=[sys.executable, EXAMPLE], env=example)

    with httpx.Client(base_url=scheduler.url, trust_env=False, timeout=LIMIT_S) as http:
        caller = Caller(http, {name: deployment.secrets[name] for name in GUARDED})
        first = deployment.outcome(caller.trigger("before"))
        with caller.calling_all_the_time():
            rotate_everything(deployment, caller, services, pixiv, receiver)
            second = deployment.outcome(caller.trigger("after"))

    assert (first.business_status, second.business_status) == ("success", "success")
    assert set(caller.statuses) == {200}
    assert len(receiver.submissions) == len(receiver.reviews) == 2
    assert not deployment.events(RoutePaused | AttemptFailed | ErrorRecorded)
    wait_until(lambda: heard(subscriber).keys() == published(deployment))

    [*_, last] = wait_until(
        lambda: [h for h in receiver.hooks if second.slot_id in h.body.decode()]
    )
    assert Webhook(deployment.secrets["HOOK_SECRET"]).verify(last.body, last.headers)

    succeeds("doctor")
    succeeds("backup", "backup.zip")
    assert [each.stop() for each in services] == [0, 0]
    deployment.on_jetstream(lambda js: js.delete_stream(deployment.namespace))
    succeeds("restore", "backup.zip")
    succeeds("run")
    succeeds("send", works[-1].id, "--target", "landscape", "--again")

    assert reviewed(receiver) == [work.id for work in (*works, works[-1])]
    assert VIOLATION not in deployment.nats.log
    logged = "".join(each.output for each in services)
    secrets = {each for each in deployment.ever_secret if "://" not in each} | {"second-password"}
    assert not [each for each in secrets if each in logged]
