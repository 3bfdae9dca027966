"""A production config goes through real processes to the real TelePost and TelePress."""

import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from pixrelay_shared.events.request import DeliveryRequested
from tests.scheduler.media.novels.steps import ILLUSTRATED
from tests.scheduler.media.novels.texts import JAPANESE
from tests.support.ports import free_port
from tests.support.samples import read_json, with_configs
from tests.support.telepress import API_KEY, TelePress, pictures_in
from tests.support.waiting import LIMIT_S


@contextmanager
def bot_router(telepost):
    """Pass `/api/botN/v1` on to this bot, as the router in front of several bots does."""

    class Handler(BaseHTTPRequestHandler):
        """Forwards one request."""

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = HTTPConnection("127.0.0.1", telepost.port, timeout=LIMIT_S)
            path = re.sub(r"^/api/bot\d+/", "/api/", self.path)
            upstream.request(self.command, path, body, dict(self.headers))
            answer = upstream.getresponse()
            content = answer.read()
            upstream.close()
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.getheader("Content-Type", "text/plain"))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = relay  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@with_configs
def test_it_delivers_an_illustration_and_a_chinese_novel(
    deployment, pixiv, telepost, tmp_path, configs
):
    config, port = read_json(configs / "two-bots-production.json"), free_port()
    topic, schedule = config["targets"][0]["topic"], config["schedules"][0]["id"]
    yesterday = {"tags": [topic], "created": datetime.now(UTC) - timedelta(days=1)}
    art = pixiv.add_illust(title="朝の海", pages=2, **yesterday)
    pixiv.add_novel(text=JAPANESE, bookmarks=900, **yesterday)
    novel = pixiv.add_novel(title="灯塔", text=ILLUSTRATED, **yesterday)

    with bot_router(telepost) as router, TelePress(tmp_path, media_proxy=True) as telepress:
        config["schedulerRuntime"]["trigger"] |= {"host": "127.0.0.1", "port": port}
        for target in config["targets"]:
            if preview := target["delivery"].get("richNovelPreview"):
                preview["url"] = telepress.url
        deployment.config_file.parent.mkdir()
        deployment.config_file.write_text(json.dumps(config))
        tokens = re.findall(r"\w+_SUBMIT_TOKEN", json.dumps(config))
        deployment.env |= dict.fromkeys(tokens, telepost.token)
        deployment.env |= {"TELEPOST_API_BASE_URL": router, "TELEPRESS_API_KEY": API_KEY}
        deployment.start("up", port=port)

        # Its trigger accepts calls for only part of the day, so the slot is opened by hand.
        outcome = deployment.json("run", "--schedule", schedule)

    assert outcome["status"] == "success"
    assert [each["works"][0]["id"] for each in outcome["targets"]] == [art.id, novel.id]
    files = {m["file"]["name"]: m["file"] for m in telepost.messages("review") if m["file"]}
    assert telepost.file(files[f"{novel.id}_灯塔.txt"]["sha256"]).decode().endswith(ILLUSTRATED)

    _, card = telepost.cards()
    url = f"{telepost.base_url}/api/v1/reviews/{card['review_id']}/delivery-plan"
    plan = httpx.get(
        url, headers=telepost.route()["headers"], trust_env=False, timeout=LIMIT_S
    ).json()["data"]
    kinds = ("novelcover", "uploadedimage:11", "uploadedimage:12")
    assert [each["asset_id"] for each in plan["media_assets"]] == [
        f"pixiv:{novel.id}:{kind}" for kind in kinds
    ]

    [page] = telepress.pages
    assert (page["title"], len(pictures_in(page["content"]))) == ("灯塔", 2)
    parcel = deployment.events(DeliveryRequested)[-1].parcel
    assert parcel.literal_fields == {"novel_preview_url": page["url"]}
