"""One Pixiv account: the token, the pace and the retries that all its runs share."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from random import Random
from typing import Self, TypeVar

import httpx
import structlog

from pixrelay_scheduler.pixiv.classify import Reply, api_failure, website_failure
from pixrelay_scheduler.pixiv.errors import RateLimited, TokenRejected, Transient, Unreachable
from pixrelay_scheduler.pixiv.oauth import Login, Tokens, TokenStore
from pixrelay_scheduler.pixiv.pacer import Pacer
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.pixiv.transport import WEBSITE_ORIGIN, Transport
from pixrelay_shared.config import Network, Pixiv
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.register import LocalRegister, Register
from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.runtime import Runtime

log = structlog.get_logger()

T = TypeVar("T")

_LONGEST_RETRY_DELAY = 60.0


class PixivAccount:
    """The client that lives as long as the service. It sends only what a session asks for."""

    def __init__(
        self,
        pixiv: Pixiv,
        network: Network,
        *,
        env: Mapping[str, str],
        clock: Clock,
        base_url: str | None,
        store: TokenStore | None = None,
        usage: Register | None = None,
    ) -> None:
        """Without `usage`, the pace, the pause and the budget hold for this process alone."""
        self._network = network
        self._clock = clock
        self._transport = Transport(
            network,
            user_agent=pixiv.user_agent,
            language=pixiv.accept_language,
            env=env,
            base_url=base_url,
        )
        self._tokens = Tokens(pixiv, self._transport, clock, store)
        shared = UsageStore(usage or LocalRegister())
        self._pacer = Pacer(clock, shared, self._current_network, Random())
        self._premium: bool | None = None
        self._runtime: Runtime | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            with suppress(LogUnavailable):
                await self.save_usage()
        finally:
            await self._transport.aclose()

    async def save_usage(self) -> None:
        """Store the count of requests that were neither paced nor budgeted, and so wrote none."""
        await self._pacer.save()

    def follow(self, runtime: Runtime) -> None:
        """Take the token, the proxy and the budget from the runtime's config, for each request."""
        self._runtime = runtime

    def session(self) -> PixivSession:
        return PixivSession(self, self._transport, self._clock)

    def watch(self, on_reply: Callable[[httpx.URL, Reply], None]) -> None:
        """Show every reply but files to `on_reply`. The login server's hold tokens."""
        self._transport.on_reply = on_reply

    def watch_pauses(self, on_pause: Callable[[float], None]) -> None:
        """Tell `on_pause` the seconds of each wait that a rate limit causes."""
        self._pacer.on_pause = on_pause

    async def finish_login(self, login: Login, pasted: str) -> str:
        """Trade the code of a PKCE login for a refresh token. One try: a code works once."""
        return await self._tokens.redeem(login, pasted)

    async def is_premium(self) -> bool:
        """Answer from the latest token, at no API request."""
        if self._premium is None:
            self._premium = (await self._retrying(self._tokens.current, counts=False)).is_premium
        return self._premium

    async def get(self, url: httpx.URL, *, on_request: Callable[[], None]) -> bytes:
        """Call the API and return the body. `on_request` is called for every attempt."""

        async def attempt() -> bytes:
            grant = await self._tokens.current()
            self._premium = grant.is_premium
            on_request()
            bearer = {"Authorization": f"Bearer {grant.access_token}"}
            reply = await self._transport.call(url, headers=bearer)
            redact = Redactor({}, urls=[self._network.proxy.url], headers=bearer.values())
            if failure := api_failure(reply, redact):
                if isinstance(failure, TokenRejected):
                    self._tokens.discard(grant)
                raise failure
            return reply.body

        return await self._retrying(attempt)

    async def get_public(self, url: httpx.URL, *, on_request: Callable[[], None]) -> bytes:
        """Call the website once, at the API's pace and without the token."""
        await self._take_turn()
        on_request()
        reply = await self._transport.call(url, headers={"Referer": f"{WEBSITE_ORIGIN}/"})
        if failure := website_failure(reply):
            raise failure
        return reply.body

    def _current_network(self) -> Network:
        return self._runtime.config.network if self._runtime else self._network

    async def _take_turn(self, *, counts: bool = True) -> int:
        """Wait for the pacer, and then take up a token or a proxy that has changed meanwhile."""
        last_pause = await self._pacer.take_turn(counts=counts)
        if self._runtime:
            self._runtime.reread_secrets()
            config = self._runtime.config
            self._network = config.network
            self._transport.use_proxy(config.network.proxy)
            await self._tokens.use(config.pixiv)
        return last_pause

    async def _retrying(self, attempt: Callable[[], Awaitable[T]], *, counts: bool = True) -> T:
        """Retry: once with a new token, and `network.retries` times each for limits and faults."""
        renewed, pauses, retries = False, 0, 0
        while True:
            last_pause = await self._take_turn(counts=counts)
            try:
                result = await attempt()
            except TokenRejected:
                if renewed:
                    raise
                renewed = True
            except RateLimited:
                await self._pacer.limited(last_pause)  # also when giving up, for the next caller
                if pauses >= self._network.retries:
                    raise
                pauses += 1
            except (Transient, Unreachable) as error:
                if retries >= self._network.retries or not _may_pass(error):
                    raise
                delay = min(self._network.retry_delay / 1000 * 2**retries, _LONGEST_RETRY_DELAY)
                retries += 1
                log.info("pixiv_retry", error=error.problem, retry=retries, delay_seconds=delay)
                await self._clock.sleep(delay)
            else:
                await self._pacer.got_through(last_pause)
                return result


def _may_pass(error: Transient | Unreachable) -> bool:
    """Whether a retry may succeed, which it cannot if Pixiv finds the request wrong."""
    status = error.status
    return isinstance(error, Unreachable) or status is None or status == 408 or status >= 500
