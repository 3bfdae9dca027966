"""Ways to stop a delivery at a chosen step, and to read what came of it."""

import socket
import threading

from tests.support.relay import Relay
from tests.support.waiting import LIMIT_S


class Hold:
    """For `Receiver.answer`: takes the request as TelePost would, and keeps the answer back."""

    def __init__(self, receiver):
        self._receiver = receiver
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self, request):
        reply = self._receiver.like_telepost(request)
        self._reached.set()
        self._released.wait(LIMIT_S)
        return reply

    def wait(self):
        assert self._reached.wait(LIMIT_S), "no request came"

    def release(self):
        self._released.set()


class Bottleneck(Relay):
    """A relay on which uploads get stuck after `after_bytes`, until `opened` is set."""

    def __init__(self, upstream_url, after_bytes):
        self.reached, self.opened = threading.Event(), threading.Event()
        self._bytes_left = after_bytes
        super().__init__(upstream_url)

    def _connect(self):
        relay = self

        class Upstream(socket.socket):
            def sendall(self, data):
                relay._bytes_left -= len(data)
                if relay._bytes_left < 0:
                    relay.reached.set()
                    relay.opened.wait(LIMIT_S)
                super().sendall(data)

        return Upstream(fileno=super()._connect().detach())


def reviewed(receiver):
    """The work of each review, in order of id."""
    return sorted(int(review["request"].fields["work_id"]) for review in receiver.reviews)


def announced(receiver):
    """The slot and status of each outcome posted, sorted."""
    return sorted((outcome["slot_id"], outcome["status"]) for outcome in receiver.outcomes)


def assert_explained(result, code, *phrases):
    """The command ended with a short message that holds each phrase, and no traceback."""
    assert result.returncode == code, result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
    assert "error: " in result.stderr
    assert len(result.stderr.splitlines()) <= 8, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr
