"""Runs the real TelePress against a fake Telegraph, which is also its image host."""

import json
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import parse_qsl

from tests.support import rigs
from tests.support.ports import free_port
from tests.support.receiver import Receiver, Reply

API_KEY = "telepress-key-for-tests"
MEDIA_PROXY = "https://media.example"


class TelePress:
    """The real TelePress, for use in a `with`.

    It keeps `pages`, each with `url`, `title` and `content`, and `uploads`.
    With `media_proxy` it links Pixiv's images through that proxy; without, it uploads its copies.
    """

    def __init__(self, directory, *, media_proxy):
        self._directory, self._media_proxy = Path(directory) / "telepress", media_proxy
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}/publish/rich-novel"
        self.pages = []
        self.uploads = {}  # content by URL

    def __enter__(self):
        with ExitStack() as stack:
            telegraph = stack.enter_context(Receiver())
            account = Reply(200, {"ok": True, "result": {"access_token": "fake"}})
            telegraph.always(account, "/createAccount")
            telegraph.always(account, "/getAccountInfo")
            telegraph.always(self._create_page, "/createPage")
            telegraph.always(self._upload, "/upload")
            self._launch(telegraph.base_url, stack)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def _launch(self, telegraph_url, stack):
        env = {
            "HOME": str(self._directory),
            "RIG_PORT": str(self._port),
            "RIG_TELEGRAPH_URL": telegraph_url,
            "TELEPRESS_API_KEY": API_KEY,
            "TELEPRESS_IMAGE_HOST_TYPE": "custom",
            "TELEPRESS_IMAGE_HOST_UPLOAD_URL": f"{telegraph_url}/upload",
        }
        if self._media_proxy:
            env["TELEPRESS_MEDIA_PROXY_BASE"] = MEDIA_PROXY
            env["TELEPRESS_MEDIA_PROXY_HOSTS"] = "i.pximg.net"
        child = rigs.launch("telepress", "launch_telepress.py", self._directory, env)
        stack.enter_context(child)
        stack.callback(child.kill)
        rigs.wait_for_status(child, self._directory, self.url, 405)

    def _create_page(self, request):
        form, path = dict(parse_qsl(request.body.decode())), f"page-{len(self.pages) + 1}"
        page = {"path": path, "url": f"https://telegraph.example/{path}", "title": form["title"]}
        self.pages.append(page | {"content": json.loads(form["content"])})
        return Reply(200, {"ok": True, "result": page})

    def _upload(self, request):
        [file] = request.named("file")
        url = f"https://images.example/{file.filename}"
        self.uploads[url] = file.content
        return Reply(200, {"url": url})


def pictures_in(nodes):
    """The `src` of each image in a page's content, in order."""
    found = []
    for node in (node for node in nodes if isinstance(node, dict)):
        found += [node["attrs"]["src"]] if node["tag"] == "img" else []
        found += pictures_in(node.get("children", []))
    return found


def words_in(nodes):
    return "".join(n if isinstance(n, str) else words_in(n.get("children", [])) for n in nodes)
