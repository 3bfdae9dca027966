"""Run as a program: feeds one file or URL to the product, with little memory to spare."""

import asyncio
import io
import resource
import sys
import threading
from pathlib import Path

import httpx
import PIL.Image  # noqa: F401 - loaded before the cap

from pixrelay_scheduler.media.gif import write_gif
from pixrelay_scheduler.media.illustrations import _check_preview
from pixrelay_scheduler.media.pictures import picture_hash
from pixrelay_scheduler.pixiv.models import Frame
from pixrelay_scheduler.pixiv.transport import Transport
from pixrelay_scheduler.system_errors.skips import Unusable
from pixrelay_shared.config import ConfigError, Network, load_config
from pixrelay_shared.errors import PixrelayError

SPARE_BYTES = 96 * 2**20


async def reply(url):
    transport = Transport(Network(), user_agent="test", env={}, base_url=url)
    try:
        await transport.call(httpx.URL(url), headers={})
    finally:
        await transport.aclose()


def opened(path):
    return io.BytesIO(Path(path).read_bytes())


READERS = {
    "config": lambda path: load_config(Path(path), {}),
    "reply": lambda url: asyncio.run(reply(url)),
    "page": lambda path: picture_hash(opened(path)),
    "preview": lambda path: _check_preview(opened(path)),
    "ugoira": lambda path: write_gif(
        opened(path), [Frame("0.png", 100)], io.BytesIO(), threading.Event()
    ),
}


def answer(reader, source):
    try:
        return READERS[reader](source)
    except ConfigError as error:
        return "; ".join(map(str, error.problems))
    except PixrelayError as error:
        return error.problem
    except Unusable as error:
        return error.skip.why


if __name__ == "__main__":
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    cap = data_pages * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    for argument in sys.argv[1:]:
        name, reader, source = argument.split("|")
        print(f"{name}|{answer(reader, source)}")
