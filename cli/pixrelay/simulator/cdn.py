"""The image hosts."""

import re

from pixrelay.simulator.catalogue import Catalogue
from pixrelay.simulator.messages import Request, Response, html_response
from pixrelay.simulator.pictures import picture

_PIXIV_REFERER = re.compile(r"https?://([\w-]+\.)*pixiv\.net(/|$)")
_RESIZE = re.compile(r"^/c/[^/]+")
_WORK_ID = re.compile(r"/img/(?:\d+/){6}(\d+)")
_TYPES = {"jpg": "image/jpeg", "png": "image/png", "gif": "image/gif", "zip": "application/zip"}


def serve_file(request: Request, catalogue: Catalogue) -> Response:
    path = _RESIZE.sub("", request.path)
    extension = path.rpartition(".")[2]
    if path.startswith("/common/images/") and extension in ("jpg", "png"):
        size = (640, 900) if "novel_thumb" in path else (100, 100)
        return Response(200, picture(path, size, extension), _TYPES[extension])
    if not _PIXIV_REFERER.match(request.headers.get("referer", "")):
        return html_response(403, "<html><h1>403 Forbidden</h1></html>")

    named = _WORK_ID.search(path)
    work = catalogue.find(int(named[1]), novel=path.startswith("/novel-")) if named else None
    make = work.files().get(path) if work and work.visible else None
    if make is None:
        return html_response(404, "<html><h1>404 Not Found</h1></html>")
    return Response(200, make(), _TYPES[extension])
