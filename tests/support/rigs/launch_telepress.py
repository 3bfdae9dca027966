"""Starts TelePress on loopback, with the test's Telegraph."""

import os

import uvicorn
from telepress import core, server

if __name__ == "__main__":
    # TelePress has no public setting for Telegraph's address. Its version is pinned.
    core._patch_telegraph_api(os.environ["RIG_TELEGRAPH_URL"])
    uvicorn.run(server.app, host="127.0.0.1", port=int(os.environ["RIG_PORT"]), loop="asyncio")
