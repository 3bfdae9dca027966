"""Starts TelePost on loopback, with the fake Telegram.

TelePost has no setting for the Bot API's address or its own. Nothing else about it is changed.
"""

import os
import runpy
from unittest.mock import patch

from aiohttp import web
from telegram.ext import Application, ApplicationBuilder

TCPSite = web.TCPSite


def builder():
    url = os.environ["RIG_TELEGRAM_URL"]
    return ApplicationBuilder().base_url(f"{url}/bot").base_file_url(f"{url}/file/bot")


def loopback_site(runner, _host, port):
    return TCPSite(runner, "127.0.0.1", port)


if __name__ == "__main__":
    with patch.object(Application, "builder", builder), patch.object(web, "TCPSite", loopback_site):
        runpy.run_module("main", run_name="__main__")
