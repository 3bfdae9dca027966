"""Sends a message through Apprise, or has it check URLs.

Apprise runs in a child process. It blocks, takes 29 MB, reads its settings from the environment
and logs URLs, so a service never loads it, and can end a send that hangs.
"""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from pixrelay.alerts.decider import SEND_TIMEOUT
from pixrelay.alerts.messages import Message
from pixrelay_delivery.senders.transport import Setup
from pixrelay_shared.config import UnsetVariable, expand
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.tls import AUTHORITY_VARIABLE, authority_file
from pixrelay_shared.web.proxies import ProxyRule

_CHILD = ("-P", "-m", "pixrelay.alerts.apprise_child")


@dataclass(frozen=True)
class AlertUrl:
    """An entry of `alerts.urls`. It prints as its key, since its value is a secret."""

    number: int
    template: str = field(repr=False)

    def __str__(self) -> str:
        return f"alerts.urls[{self.number}]"

    def expanded(self, env: Mapping[str, str]) -> str:
        return expand(self.template, env).strip()

    def unset(self, env: Mapping[str, str]) -> UnsetVariable | None:
        try:
            self.expanded(env)
        except UnsetVariable as error:
            return error
        return None


def alert_urls(setup: Setup) -> list[AlertUrl]:
    """List the entries that are in use. An empty variable switches its entry off."""
    urls = [AlertUrl(*each) for each in enumerate(setup.config.alerts.apprise_urls)]
    return [url for url in urls if url.unset(setup.env) or url.expanded(setup.env)]


async def send(url: AlertUrl, message: Message, setup: Setup) -> str | None:
    """Return None if the service took the message, else why not, with no secret."""
    try:
        [why_not] = await _run([url], message, setup)
    except PixrelayError as error:
        return error.problem
    return why_not


async def objections(urls: Sequence[AlertUrl], setup: Setup) -> dict[AlertUrl, str]:
    """Say what is wrong with each URL that cannot be used. Nothing is sent."""
    unset = {url: error.problem for url in urls if (error := url.unset(setup.env))}
    known = [url for url in urls if url not in unset]
    found = await _run(known, None, setup) if known else []
    return unset | {url: why for url, why in zip(known, found, strict=True) if why}


async def _run(urls: Sequence[AlertUrl], message: Message | None, setup: Setup) -> list[str | None]:
    # On standard input, since any user can read a process's arguments.
    job = msgspec.json.encode({"urls": [u.expanded(setup.env) for u in urls], "message": message})
    try:
        child = await asyncio.create_subprocess_exec(
            sys.executable,
            *_CHILD,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=_environment(setup),
            start_new_session=True,  # so that Ctrl-C lets it finish
        )
    except OSError as error:
        raise PixrelayError(f"Apprise cannot be started: {error.strerror}") from None
    try:
        async with asyncio.timeout(seconds := SEND_TIMEOUT.total_seconds()):
            output, _ = await child.communicate(job)
        return msgspec.json.decode(output, type=list[str | None])
    except TimeoutError:
        raise PixrelayError(f"Apprise did not finish in {seconds:g} s") from None
    except msgspec.DecodeError:
        raise PixrelayError(f"Apprise failed with exit code {child.returncode}") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def _environment(setup: Setup) -> dict[str, str]:
    """Give Apprise the proxy and the authorities that every other request has."""
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    if proxy := setup.config.network.proxy.url:
        # With the h, the proxy looks the names up.
        env["http_proxy"] = env["https_proxy"] = proxy.replace("socks5:", "socks5h:", 1)
        env["no_proxy"] = ProxyRule(setup.config.network.proxy, setup.env).no_proxy
    env.pop(AUTHORITY_VARIABLE, None)
    if authorities := authority_file(setup.env):
        env[AUTHORITY_VARIABLE] = str(authorities)
    return env
