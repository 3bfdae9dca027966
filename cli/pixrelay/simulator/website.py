"""Pixiv's website, as a visitor who is not logged in meets it."""

from pixrelay.simulator.bodies import uploaded_body
from pixrelay.simulator.catalogue import Catalogue
from pixrelay.simulator.messages import Request, Response, json_response
from pixrelay.simulator.works import IMAGE_HOST


def serve_novel(request: Request, catalogue: Catalogue) -> Response:
    """Answer `/ajax/novel/<id>`. An R-18 novel comes without its text."""
    id = request.path.rpartition("/")[2]
    work = catalogue.find(int(id), novel=True) if id.isdecimal() else None
    if work is None or not work.visible:
        return json_response({"error": True, "message": "Work not found", "body": []}, 404)
    novel = {
        "id": str(work.id),
        "title": work.title,
        "userId": str(work.author_id),
        "xRestrict": work.x_restrict,
        "content": "" if work.x_restrict else work.text,
        "coverUrl": f"{IMAGE_HOST}/c/600x600{work.cover_path()}" if work.has_cover else None,
        "textEmbeddedImages": {key: uploaded_body(key, work) for key in work.images} or None,
    }
    return json_response({"error": False, "message": "", "body": novel})
