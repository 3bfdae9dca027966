"""Decides when a host that scales to zero may exit. HTTP traffic alone does not keep it awake."""

from contextlib import suppress
from datetime import timedelta

from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.runtime import Runtime

_LONGEST_CHECK_S = 15


async def until_idle(runtime: Runtime) -> str:
    """Wait until it is time to exit, and say why. That needs `exitWhenIdle` in external mode."""
    clock = runtime.clock
    started = busy_at = clock.now()
    last_outcome = None
    while True:
        settings = runtime.config.scheduler_runtime
        grace = timedelta(milliseconds=settings.idle_grace_ms)
        lifetime = timedelta(milliseconds=settings.max_lifetime_ms)
        if not (settings.exit_when_idle and settings.mode == "external"):
            await clock.sleep(_LONGEST_CHECK_S)
            continue
        await clock.sleep(min(max(min(grace, lifetime).total_seconds() / 4, 1), _LONGEST_CHECK_S))
        if clock.now() - started >= lifetime:
            return "maxLifetimeMs has passed"
        is_idle = False
        with suppress(LogUnavailable):
            # A slot may have come and gone between two checks.
            seen, last_outcome = last_outcome, await runtime.log.last(subjects.under("outcome"))
            is_idle = seen == last_outcome and await runtime.consumers.idle()
        if not is_idle:
            busy_at = clock.now()
        elif clock.now() - busy_at >= grace:
            return "there was nothing to do for idleGraceMs"
