"""A small HTTP/1.1 server on loopback, with a thread for each connection."""

import socket
import socketserver
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from pixrelay.simulator.messages import Request, Response


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Answers at `url` until its `with` block ends. If `respond` returns None, it hangs up."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond: Callable[[Request], Response | None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.respond = respond
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):  # or kept-alive ones would still be served
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: object, client_address: object) -> None:
        # Crash tests kill clients in mid-request. Any other error is a bug.
        if not isinstance(sys.exception(), OSError):
            traceback.print_exc()


class _Handler(BaseHTTPRequestHandler):
    """Translates between one connection and the server's `respond`."""

    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        response = self.server.respond(self._read_request())
        if response is None or response.cut_at is not None:
            self.close_connection = True
        if response is None:
            return
        self.send_response_only(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(memoryview(response.body)[: response.cut_at])

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _read_request(self) -> Request:
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return Request(
            method=self.command,
            path=target.path,
            # Each `name[]` gets an index, so that the values of an array do not replace each other.
            query={
                k.replace("[]", f"[{n}]"): v for n, (k, v) in enumerate(parse_qsl(target.query))
            },
            headers={name.lower(): value for name, value in self.headers.items()},
            form=dict(parse_qsl(body.decode(errors="replace"))),
            body=body,
        )
