"""Start TelePress with its Telegraph client, listener and sockets kept on loopback."""

import os
import signal
import sys
import threading

import uvicorn
from telepress import core, server

LOOPBACK = {"127.0.0.1", "::1", "localhost"}


def refuse_outside_hosts(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise PermissionError(f"telepress-rig: {host!r} is not loopback")


def stop_with_rig():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    sys.addaudithook(refuse_outside_hosts)
    threading.Thread(target=stop_with_rig, daemon=True).start()
    core._patch_telegraph_api(os.environ["RIG_TELEGRAPH_URL"])
    uvicorn.run(server.app, host="127.0.0.1", port=int(os.environ["RIG_PORT"]), loop="asyncio")
