"""What the fakes of the chat services share: a server on loopback, and scripted answers."""

import threading
from collections import deque

from tests.support.ports import free_port
from tests.support.receiver import CUT, Server


class FakeChat:
    """A subclass has `answer_to`, which answers a `Received` as its service would."""

    def __init__(self, base_url):
        self.port = None if base_url else free_port()
        self.base_url = base_url or f"http://127.0.0.1:{self.port}"
        self._script = deque()
        self._lock = threading.RLock()

    def __enter__(self):
        self._server = Server(self.port, self._reply_to)
        return self

    def __exit__(self, *_):
        self._server.end()

    def answer(self, *replies):
        """Script the answers to the next posts: each a `Reply`, or a function from the request."""
        self._script.extend(replies)

    def lose_answer(self, request):
        """For `answer`: take the post as the service would, then cut the connection."""
        self.answer_to(request)
        return CUT

    def _reply_to(self, request):
        with self._lock:
            is_scripted = request.method == "POST" and self._script
            reply = self._script.popleft() if is_scripted else self.answer_to
        return reply(request) if callable(reply) else reply
