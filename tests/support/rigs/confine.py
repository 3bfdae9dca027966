"""Runs the script that it is given, with its sockets kept on loopback, until stdin closes."""

import os
import runpy
import signal
import sys
import threading
from pathlib import Path

LOOPBACK = {"127.0.0.1", "::1", "localhost"}


def refuse_outside_hosts(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise PermissionError(f"a rig stays on loopback, and {host!r} is not on it")


def stop_when_stdin_closes():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    sys.addaudithook(refuse_outside_hosts)
    threading.Thread(target=stop_when_stdin_closes, daemon=True).start()
    sys.path.append(str(Path(__file__).parent))  # for the modules beside the script
    runpy.run_path(sys.argv.pop(1), run_name="__main__")
