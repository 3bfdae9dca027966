"""A TCP relay that a test can cut or silence, to take a shared server away from one client."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

DEFAULT_PORTS = {"nats": 4222, "postgres": 5432, "postgresql": 5432, "http": 80}


class Relay:
    """Passes `url` on to `upstream_url`. Starts up; use it in a `with`, or call `close()`.

    While it is down, open connections are cut and new ones are closed at once. It keeps
    listening, because another test could take a port that it let go.
    """

    def __init__(self, upstream_url, *, bytes_per_s=None):
        parts = urlsplit(upstream_url)
        query = dict(parse_qsl(parts.query))
        userinfo, at, _ = parts.netloc.rpartition("@")
        host = query.pop("host", None) or unquote(parts.hostname or "")
        port = int(query.pop("port", None) or parts.port or DEFAULT_PORTS[parts.scheme])
        self._upstream = f"{host}/.s.PGSQL.{port}" if host.startswith("/") else (host, port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self._sockets = set()
        self._bytes_per_s = bytes_per_s
        self._silent = set()
        self._silences_new = False
        self._was_cut = threading.Condition(self._lock)
        self._is_up = True
        self._closed = False
        self.port = self._listener.getsockname()[1]
        netloc = f"{userinfo}{at}127.0.0.1:{self.port}"
        self.url = parts._replace(netloc=netloc, query=urlencode(query)).geturl()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def up(self):
        self._is_up, self._silences_new = True, False

    def silence(self, *, new_too=False):
        """Pass nothing more on the open connections, not even their end. TCP still acknowledges.

        They stay silent for good. With `new_too`, so do those that are opened before `up()`.
        """
        with self._lock:
            self._silent |= self._sockets
            self._silences_new = new_too

    def down(self):
        with self._lock:
            self._is_up = False
            _cut(*self._sockets)
            self._silent.clear()
            self._was_cut.notify_all()

    def close(self):
        if not self._closed:
            self.down()
            self._closed = True
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", self.port)).close()  # wakes `accept`
            self._acceptor.join()

    def _accept(self):
        with self._listener:
            while not self._closed:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):
            if not self._is_up:
                return
            with self._connect() as server:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._lock:
                    if not self._is_up:
                        return
                    self._sockets |= {client, server}
                    if self._silences_new:
                        self._silent |= {client, server}
                replies = threading.Thread(target=self._copy, args=[server, client], daemon=True)
                replies.start()
                self._copy(client, server)
                replies.join()
                with self._lock:
                    self._sockets -= {client, server}

    def _connect(self):
        if isinstance(self._upstream, tuple):
            server = socket.create_connection(self._upstream)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            server = socket.socket(socket.AF_UNIX)
            server.connect(self._upstream)
        return server

    def _copy(self, source, sink):
        try:
            while data := self._receive(source):
                sink.sendall(data)
                if self._bytes_per_s:
                    time.sleep(len(data) / self._bytes_per_s)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            _cut(source, sink)

    def _receive(self, source):
        try:
            return source.recv(65536)
        finally:
            with self._was_cut:
                self._was_cut.wait_for(lambda: source not in self._silent)


def _cut(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
