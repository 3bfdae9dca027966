"""Waiting for a condition instead of for a fixed time."""

import asyncio
import inspect
import time

POLL_S = 0.05
# How long any wait may take. It bounds a hang, so it allows for a very busy machine.
LIMIT_S = 180


def wait_until(predicate, timeout=LIMIT_S):
    """Return the first truthy value of `predicate()`."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        _check(deadline, predicate, value, timeout)
        time.sleep(POLL_S)
    if inspect.isawaitable(value):
        raise TypeError("an async predicate needs `await eventually(...)`")
    return value


async def eventually(predicate, timeout=LIMIT_S):  # noqa: ASYNC109 - fails with the last value
    """Return the first truthy value of `predicate()`, which may be sync or async."""
    deadline = time.monotonic() + timeout
    while True:
        value = predicate()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        _check(deadline, predicate, value, timeout)
        await asyncio.sleep(POLL_S)


def _check(deadline, predicate, value, timeout):
    if time.monotonic() > deadline:
        name = getattr(predicate, "__qualname__", predicate)
        raise AssertionError(f"{name} still gave {value!r} after {timeout} s")
