"""What a sender works with when `pixrelay doctor` has it examine a route."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import httpx

from pixrelay_delivery.senders.replies import NoReply, Redact, Reply, reachability
from pixrelay_delivery.senders.transport import Setup, Transport
from pixrelay_shared.config.secrets import shown_url
from pixrelay_shared.deliveries.results import Blocked

Status = Literal["ok", "unknown", "warning", "failure"]

TRY_A_WORK = "Send a work with `pixrelay run`, then look at `pixrelay deliveries`."

_TIMEOUT_S = 5


@dataclass(frozen=True)
class Checkup:
    """The examination of one route. `record` takes a finding's status, message and remedy."""

    name: str
    setup: Setup
    transport: Transport
    record: Callable[[Status, str, str], None]
    _calls: list[str] = field(default_factory=list)

    def report(self, status: Status, message: str, remedy: str) -> None:
        """Record a finding, with the requests that were made since the last one."""
        self.record(status, message + "".join(f" ({call})" for call in self._calls), remedy)
        self._calls.clear()

    async def ask(
        self,
        method: Literal["GET", "HEAD"],
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
    ) -> Reply | NoReply:
        self._calls.append(f"{method} {shown_url(str(url))}{self.transport.proxy_note(url)}")
        return await self.transport.exchange(method, url, headers=headers, timeout_s=_TIMEOUT_S)

    def passes(self, fault: Blocked | None, success: str = "") -> bool:
        """Report a probe's fault, or else `success`. Return whether there was no fault."""
        if fault:
            is_temporary = fault.cause == "rate_limited"
            self.report("warning" if is_temporary else "failure", fault.problem, fault.remedy)
        elif success:
            self.report("ok", success, "")
        return fault is None

    async def connect(self, url: httpx.URL, redact: Redact) -> None:
        """Examine a receiver that offers no way to test a token."""
        if self.passes(reachability(await self.ask("HEAD", url), redact), "it takes connections"):
            self.report("unknown", "only a real delivery can test its token", TRY_A_WORK)
