"""Runs one slot on `pixrelay up`, as the image's user and with the image's paths and servers.

check-image.sh pipes it into the container. Pixiv and TelePost are those of the demo.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from pixrelay.demo import scene
from pixrelay.demo.inbox import Inbox
from pixrelay.simulator import PixivSimulator
from pixrelay.simulator.loopback import LoopbackServer


def require(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"error: it is not true that {claim}")
    print(f"ok: {claim}", flush=True)


inbox = Inbox()
with PixivSimulator() as pixiv, LoopbackServer(inbox.respond) as telepost:
    scene.publish_works(pixiv)
    config = scene.config(pixiv.refresh_token, telepost.url)
    config["schedulerRuntime"] = {"trigger": {"host": "127.0.0.1"}}
    with Path(os.environ["PIXIV_DOWNLOADER_CONFIG"]).open("x") as file:
        json.dump(config, file)
    os.environ["PIXRELAY_PIXIV_BASE_URL"] = pixiv.url

    with subprocess.Popen(["pixrelay", "up"], stdout=subprocess.PIPE, encoding="utf-8") as up:
        assert up.stdout
        try:
            start = []
            for line in up.stdout:
                start.append(line)
                if "pixrelay is ready" in line:
                    break
            print(*start, sep="", end="")
            require(up.poll() is None and "is ready" in "".join(start), "`pixrelay up` starts")
            # The demo's route earns warnings of its own.
            warnings = [line for line in start if "[INFO]" not in line and "delivery." not in line]
            require(not warnings, "nothing in the image causes a warning")
            slot = subprocess.run(["pixrelay", "run"], timeout=300)
            require(slot.returncode == 0 and len(inbox.files) == 3, "a slot delivers a work")
            tables = subprocess.run(["pixrelay", "replay", "--verify"], timeout=300)
            require(tables.returncode == 0, "PostgreSQL agrees with the log")
        finally:
            up.terminate()
            print(up.communicate()[0], end="")
    require(up.returncode == 0, "it stops on SIGTERM")
print(f"A slot ran as uid {os.getuid()}.")
