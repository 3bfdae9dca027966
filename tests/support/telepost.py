"""Runs the real TelePost against a fake Telegram, and plays the reviewer."""

import re
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support import rigs
from tests.support.ports import free_port
from tests.support.receiver import SUBMISSIONS, telepost_route
from tests.support.waiting import LIMIT_S, wait_until

SETTINGS = {
    "TOKEN": "1000:fake-bot-token",
    "OWNER_ID": "42",
    "REVIEW_CHAT_ID": "-1001000000001",
    "CHANNEL_ID": "-1001000000002",
    "RUN_MODE": "POLLING",
    "SUBMIT_LIMIT_PER_HOUR": "0",  # TelePost's own default is 10
    "NOVEL_PREVIEW_ENABLED": "false",  # would publish to Telegraph
    "TELEPOST_PRIMARY_BOT": "false",  # would run `pixivflow maintain` every night
    "MINIAPP_ENABLED": "false",
    "SEARCH_ENABLED": "false",
    "PYTHON_DOTENV_DISABLED": "1",
}


class TelePost:
    """The real TelePost with its fake Telegram.

    `stop()` and `kill()` take TelePost down; `start()` brings it back with its ports and state.
    Telegram stays up meanwhile, so its chats can still be read. `close()`, or the end of a `with`
    block, stops both. `env` holds TelePost's settings and is read at each start. `pixrelay_url` is
    where the refetch and recover buttons send their requests.
    """

    def __init__(self, directory, env=None, pixrelay_url=None, pixrelay_token=None):
        self.directory = Path(directory).resolve()
        self.env = dict(env or {})
        if pixrelay_url:
            self.env["PIXIVFLOW_REFETCH_BASE_URL"] = pixrelay_url
            self.env["PIXIVFLOW_REFETCH_TOKEN"] = pixrelay_token
        self.port = free_port()
        self.base_url = f"http://127.0.0.1:{self.port}"
        self.submission_url = self.base_url + SUBMISSIONS
        self.telegram_url = f"http://127.0.0.1:{free_port()}"
        self.token = None
        self._children = {}
        self._http = httpx.Client(trust_env=False, timeout=LIMIT_S)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        self._launch("telegram", "fake_telegram.py", f"{self.telegram_url}/_rig/ready")
        self._launch("telepost", "launch_telepost.py", f"{self.base_url}/ready")
        self.token = self.token or self._create_token()
        return self

    def stop(self):
        self._end("telepost", subprocess.Popen.terminate)

    def kill(self):
        self._end("telepost", subprocess.Popen.kill)

    def close(self):
        self.kill()
        self._end("telegram", subprocess.Popen.kill)
        self._http.close()

    def route(self, **overrides):
        """An httpMultipart route to this TelePost, as a config file spells it."""
        route = telepost_route(self.base_url, self.token)
        route["fields"] |= {
            "note": "by {{author}}",
            "idempotency_key": "{{idempotencyKey}}",
            "source_label": "{{scheduleId}} {{slotName}}",
        }
        return route | overrides

    def messages(self, chat):
        """The messages now in "review", "channel" or "admin".

        Each has `message_id`, `text`, `spoiler`, `buttons` and `file`, which is None or has `kind`,
        `name`, `size` and `sha256`.
        """
        return self._rig("GET", "messages", params={"chat": chat}).json()

    def cards(self):
        """The review chat's messages that can be approved now, each with its `review_id`."""
        return [
            message | {"review_id": int(match[1])}
            for message in self.messages("review")
            for row in message["buttons"]
            for button in row
            if (match := re.fullmatch(r"review_approve:(\d+)", button.get("callback_data", "")))
        ]

    def calls(self, since=0):
        """Every send, edit, delete and refused call: `seq`, `method`, `error` and `messages`."""
        return self._rig("GET", "calls", params={"since": since}).json()

    def file(self, sha256):
        return self._rig("GET", f"files/{sha256}").content

    def press(self, action=None, **arguments):
        """Press a button on the newest message that has it, or on `message_id`.

        "approve", "reject" and "refetch" take `review_id`; "recover" and "recover_relaxed" take
        `target_id`; `data` names any other button. The effect follows the answer, so wait for it.
        """
        return self._rig("POST", "press", json={"action": action} | arguments).json()

    def say(self, text):
        """Send the bot a private message from its admin."""
        self._rig("POST", "say", json={"text": text})

    def faults(self, faults):
        """Replace Telegram's faults, such as `[{"method": "sendPhoto", "status": 502}]`.

        `method` is a prefix (default "send"). Also: `count` (default 1), `delay` in seconds,
        `description` and `retry_after`.
        """
        self._rig("POST", "faults", json=faults)

    def _rig(self, method, path, **options):
        response = self._http.request(method, f"{self.telegram_url}/_rig/{path}", **options)
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response

    def _launch(self, name, script, ready_url):
        if name in self._children:
            return
        env = SETTINGS | self.env
        env |= {"RIG_TELEGRAM_URL": self.telegram_url, "HEALTH_PORT": str(self.port)}
        self._children[name] = rigs.launch("telepost", script, self.directory / name, env)
        rigs.wait_for_status(self._children[name], self.directory / name, ready_url)

    def _end(self, name, signal):
        if child := self._children.pop(name, None):
            signal(child)
            try:
                child.wait(60)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
            child.stdin.close()

    def _create_token(self):
        """Ask the bot for an API token, as an operator does."""
        self.say("/gen_token pixrelay")
        return wait_until(lambda: re.search(r"tp_[\w-]{32}", str(self.messages("admin"))))[0]


@pytest.fixture
def telepost(tmp_path_factory):
    with TelePost(tmp_path_factory.mktemp("telepost")) as running:
        yield running
