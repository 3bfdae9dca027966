"""Keeps what Pixiv answered the doctor, and saves it for a bug report."""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import httpx

from pixrelay.doctor.anonymous import Disguise
from pixrelay_scheduler.pixiv.classify import Reply
from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.pixiv.lenient import Fields, fields, natural, parse, text
from pixrelay_shared.config import Config
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.errors import UsageError

_HEADERS = ("content-type", "server", "cf-mitigated", "retry-after")


class Replies:
    """The replies in the order of their requests. The first is the login server's."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._all: list[tuple[httpx.URL, Reply]] = []

    def add(self, url: httpx.URL, reply: Reply) -> None:
        self._all.append((url, reply))

    @property
    def latest(self) -> Fields:
        return _parsed(self._all[-1][1])

    @property
    def viewing_limit(self) -> int | None:
        """The highest `x_restrict` that the account's settings show."""
        return natural(fields(self._grants[0].get("user")).get("x_restrict"))

    def save(self, directory: Path) -> int:
        """Write one file for each reply, and return their number."""
        disguise = Disguise(self._redactor())
        for number, (url, reply) in enumerate(self._all, start=1):
            address = disguise.url(str(url))
            saved = {
                "pixrelay": version("pixrelay"),
                "url": address,
                "status": reply.status,
                "headers": {
                    name: reply.headers[name] for name in _HEADERS if name in reply.headers
                },
                "body": disguise.body(reply.body),
            }
            name = re.sub(r"\W+", "-", httpx.URL(address).path)
            try:
                content = json.dumps(saved, indent=2) + "\n"
                (directory / f"{number:02}{name}.json").write_text(content, "ascii")
            except OSError as error:
                raise _unwritable(directory, error) from None
        return len(self._all)

    @property
    def _grants(self) -> list[Fields]:
        replies = (_parsed(reply) for url, reply in self._all if url.path == "/auth/token")
        return [{**fields(reply.get("response")), **reply} for reply in replies]

    def _redactor(self) -> Callable[[str], str]:
        private = list(self._config.pixiv.secrets())
        for grant in self._grants:
            user = fields(grant.get("user"))
            private += [
                text(grant.get(f"{kind}_token")) for kind in ("access", "refresh", "device")
            ]
            private += [text(user.get(key)) for key in ("id", "name", "account", "mail_address")]
        private = [each for each in private if each != self._config.pixiv.device_token]
        return Redactor({}, urls=[self._config.network.proxy.url], headers=private).mask


def prepare_directory(directory: Path) -> None:
    """Make sure that the replies can be saved, before a request is spent on them."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise _unwritable(directory, error) from None


def _unwritable(directory: Path, error: OSError) -> UsageError:
    problem = f"cannot write to {directory}: {error.strerror}"
    return UsageError(problem, remedy="Give --save a directory that this user can write to.")


def _parsed(reply: Reply) -> Fields:
    with suppress(BadReply):
        return parse(reply.body)
    return {}
