"""pixrelay's processes, kept running as a supervisor would."""

import asyncio
import signal
import threading
from contextlib import suppress

import httpx
import nats.errors

from pixrelay_shared.eventlog.consumers import SLOTS, follows_reviews
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.positions import own_consumers
from tests.support.deployment import Deployment
from tests.support.ports import free_port
from tests.support.waiting import wait_until


class Site(Deployment):
    """A deployment whose NATS may be a cluster, or away."""

    _reading = threading.Lock()  # a deployment adds to the records that it has read

    def records(self):
        with self._reading:
            return super().records()

    def on_nats(self, action):
        async def connected():
            async with connect(self.nats_url) as client:
                return await action(client)

        return asyncio.run(connected())

    def is_drained(self):
        """Reminders of deadlines and looks at reviews stay, and can send nothing."""
        with suppress(LogUnavailable, nats.errors.Error):
            consumers = self.on_nats(lambda client: own_consumers(client, self.namespace))
            return not any(
                each.num_pending or (each.num_ack_pending and each.name != SLOTS.name)
                for each in consumers
                if not follows_reviews(each.name)
            )
        return False


class Replica:
    """One service at one port. Only a start without NATS may end it unasked."""

    _spawning = threading.Lock()  # a deployment numbers its output files

    def __init__(self, site, command, http):
        self._site, self._command, self._http = site, command, http
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._service, self._has_served = None, False
        self.crashes = []

    def spawn(self):
        with self._spawning:
            self._service = self._site.spawn(self._command, port=self._port)
        self._has_served = False

    def start(self):
        self.spawn()
        self.wait_until_serving()

    def wait_until_serving(self):
        wait_until(self._is_serving)

    def kill(self):
        self.wait_until_serving()
        self._service.kill()

    def freeze(self):
        self.wait_until_serving()
        self._service.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._service.send_signal(signal.SIGCONT)

    def close(self):
        if self._service:
            self._service.kill()

    def _is_serving(self):
        if self._service.process.poll() is not None:
            output = self._service.output
            if self._has_served or "NATS" not in output or "Traceback" in output:
                self.crashes.append(f"crashed: a {self._command} ended with {output[-300:]!r}")
            self.spawn()
        with suppress(httpx.TransportError):
            self._has_served = self._http.get(f"{self.url}/health").is_success or self._has_served
            return self._has_served
        return False
