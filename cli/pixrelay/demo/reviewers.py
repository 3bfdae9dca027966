"""A stand-in for TelePost whose reviewers decide, each by how they like the artist."""

import re
from datetime import datetime, timedelta
from random import Random

from pixrelay.demo.channel import ARTISTS
from pixrelay.demo.inbox import read_submission, reply
from pixrelay.simulator.messages import Request, Response, json_response
from pixrelay_shared.eventlog.clock import Clock


class Reviewers:
    """Takes submissions, and gives each its verdict once `delay` has passed."""

    def __init__(self, clock: Clock) -> None:
        self.delay = timedelta()
        self.refuses_next = False
        self._clock = clock
        self._reviews: list[tuple[datetime, str]] = []
        self._random = Random(0)

    def respond(self, request: Request) -> Response:
        if request.method == "POST":
            return self._submit(read_submission(request)[0])
        asked = re.fullmatch(r"/api/v1/reviews/(\d+)", request.path)
        if not (asked and 0 < (id := int(asked[1])) <= len(self._reviews)):
            return _error(404, "review_not_found", "there is no such review")
        due, verdict = self._reviews[id - 1]
        return reply(200, review_id=id, status=verdict if due <= self._clock.now() else "pending")

    def _submit(self, fields: dict[str, str]) -> Response:
        if self.refuses_next:
            self.refuses_next = False
            return _error(400, "invalid_tags", "a tag is longer than the bot allows")
        is_liked = self._random.random() < ARTISTS[fields["author"]]
        verdict = "published" if is_liked else "rejected"
        self._reviews.append((self._clock.now() + self.delay, verdict))
        id = len(self._reviews)
        return reply(201, business_status="accepted", status="pending_review", review_id=id)


def _error(status: int, code: str, message: str) -> Response:
    return json_response({"ok": False, "error": {"code": code, "message": message}}, status)
