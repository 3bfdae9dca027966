from collections.abc import Mapping
from contextlib import aclosing
from datetime import datetime
from functools import cached_property, partial

import msgspec

from pixrelay_delivery.senders.attachments import log_dropped
from pixrelay_delivery.senders.base import BeforeEnd, Sender
from pixrelay_delivery.senders.endpoints import redactor_for
from pixrelay_delivery.senders.multipart import doctor, form, limits, search
from pixrelay_delivery.senders.multipart.endpoint import (
    READINESS,
    Endpoint,
    Endpoints,
    NoSuchUrl,
    lane_urls,
)
from pixrelay_delivery.senders.replies import NoReply, Reply, reachability
from pixrelay_delivery.senders.review_status import ReviewStatus, Unanswered
from pixrelay_delivery.senders.sent import sent_to, sent_with
from pixrelay_delivery.senders.transport import PROBE_TIMEOUT_S
from pixrelay_shared.config.routes.multipart import NOTIFICATION_URLS, MultipartRoute
from pixrelay_shared.deliveries.results import (
    Blocked,
    Failed,
    Preparing,
    Rejected,
    Result,
    ReviewResult,
    Unwanted,
)
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.events.delivery import Sent
from pixrelay_shared.events.request import DeliveryRequested, NotificationRequested, Request
from pixrelay_shared.events.values import Lane

_SUBMISSION_TIMEOUT_S = 300
_NOTIFICATION_TIMEOUT_S = 60
_REVIEW_TIMEOUT_S = 10


class _CannotSearch(Exception):
    """TelePost did not answer, so a review that was not found may still exist."""

    def __init__(self, fault: Blocked) -> None:
        self.fault = fault


class MultipartSender(Sender[MultipartRoute]):
    """Sends works as multipart forms and notifications as JSON."""

    examine = staticmethod(doctor.examine)

    @cached_property
    def _endpoints(self) -> Endpoints:
        return Endpoints(self.runtime)

    def check(self, request: Request, route: MultipartRoute) -> Rejected | Unwanted | None:
        try:
            endpoint = self._endpoints.get(route, key := _url_key(request))
        except NoSuchUrl:
            return Unwanted(f"the route no longer has a {key}")
        if not isinstance(request, DeliveryRequested):
            return None
        failure = limits.objection(_form(request, route, endpoint), telepost=endpoint.is_telepost)
        return Rejected(failure) if failure else None

    def describe(self, request: Request, route: MultipartRoute) -> Sent:
        endpoint = self._endpoints.get(route, _url_key(request))
        if not isinstance(request, DeliveryRequested):
            return sent_to(endpoint.url)
        sent = _form(request, route, endpoint)
        fields = {
            name: parts[0] if len(parts) == 1 else parts for name, parts in sent.fields.items()
        }
        files = (*sent.files, *sent.previews)
        return sent_with(endpoint.url, fields, files, redactor_for(route, self.runtime))

    async def send(self, request: Request, route: MultipartRoute, before_end: BeforeEnd) -> Result:
        endpoint = self._endpoints.get(route, _url_key(request))
        if isinstance(request, NotificationRequested):
            await before_end()
            return await self._notify(request, endpoint)
        assert isinstance(request, DeliveryRequested)
        submission = _form(request, route, endpoint)
        for file in (*submission.files, *submission.previews):
            # A broken-off upload would count against the hourly limit.
            if not await self.runtime.files.exists(file.key):
                raise FileLost(f"the file {file.name!r} is missing from the file store")
        log_dropped(submission.dropped, request)
        body = form.body(submission, route, self.runtime.files)
        async with aclosing(body.chunks(before_end)) as chunks:
            reply = await self.transport.exchange(
                route.method,
                endpoint.url,
                headers=endpoint.headers | body.headers,
                content=chunks,
                timeout_s=_SUBMISSION_TIMEOUT_S,
            )
        result = endpoint.classifier.submission(reply, request.idempotency_key)
        if isinstance(result, Preparing) and not endpoint.is_telepost:
            return Failed(result.answer, may_have_arrived=True)  # there is nowhere to ask
        return result

    def bypasses_lane(self, request: Request, route: MultipartRoute) -> bool:
        # A notifier that has the lane to itself may pause it, which saves its notices' attempts.
        env = self.runtime.env
        is_elsewhere = _url_key(request) == "notificationUrl" and route.notifies_elsewhere(env)
        return is_elsewhere and len(lane_urls(route, "notice", env).keys() - {READINESS}) > 1

    async def probe(
        self, request: Request, route: MultipartRoute, *, paused: bool
    ) -> Blocked | None:
        if not paused and not route.readiness_url:
            return None
        endpoint = self._endpoints.get(route, _url_key(request))
        return await self._probe(endpoint, request.delivery.lane, paused=paused)

    async def probe_lane(self, route: MultipartRoute, lane: Lane) -> Blocked | None:
        urls = lane_urls(route, lane, self.runtime.env)
        endpoints = [self._endpoints.get(route, key) for key in urls if key != READINESS]
        for endpoint in [each for each in endpoints if not each.is_elsewhere] or endpoints:
            if fault := await self._probe(endpoint, lane, paused=True):
                return fault
        return None

    async def look_up(
        self, request: Request, route: MultipartRoute, remote_id: str | None, since: datetime
    ) -> ReviewResult | None:
        endpoint = self._endpoints.get(route, _url_key(request))
        if not (endpoint.is_telepost and isinstance(request, DeliveryRequested)):
            return None

        async def review(id: str) -> ReviewResult | None:
            return endpoint.classifier.review(await self._get(endpoint, f"reviews/{id}"), id)

        async def get(path: str, query: Mapping[str, str]) -> object:
            reply = await self._get(endpoint, path, query)
            if fault := endpoint.classifier.unanswered(reply):
                raise _CannotSearch(fault)
            assert isinstance(reply, Reply)
            return reply.value("data")

        if remote_id and (known := await review(remote_id)):
            return known
        marks = search.marks_of(_form(request, route, endpoint), request.work.id)
        try:
            found = await search.find_review(get, marks, since) if marks else None
        except _CannotSearch as error:
            return error.fault
        return await review(found) if found else None

    async def review_status(self, route: MultipartRoute, review_id: str) -> ReviewStatus:
        try:
            endpoint = self._endpoints.get(route, "url")
        except PixrelayError as error:
            return Unanswered(error.problem)
        if not endpoint.is_telepost:
            return Unanswered("the route's url is not that of TelePost's API")
        return endpoint.classifier.status(await self._get(endpoint, f"reviews/{review_id}"))

    async def _notify(self, request: NotificationRequested, endpoint: Endpoint) -> Result:
        key = {form.KEY_FIELD: request.idempotency_key} if request.kind == "notice" else {}
        reply = await self.transport.exchange(
            "POST",
            endpoint.url,
            headers=endpoint.headers | {"Content-Type": "application/json"},
            content=msgspec.json.encode(key | request.body),
            timeout_s=_NOTIFICATION_TIMEOUT_S,
        )
        return endpoint.classifier.notification(reply)

    async def _get(
        self, endpoint: Endpoint, path: str, query: Mapping[str, str] | None = None
    ) -> Reply | NoReply:
        url = endpoint.beside(path).copy_merge_params(query) if query else endpoint.beside(path)
        return await self.transport.exchange(
            "GET", url, headers=endpoint.headers, timeout_s=_REVIEW_TIMEOUT_S
        )

    async def _probe(self, endpoint: Endpoint, lane: Lane, *, paused: bool) -> Blocked | None:
        ask = partial(self.transport.exchange, timeout_s=PROBE_TIMEOUT_S)
        classifier, ready = endpoint.classifier, endpoint.readiness_url
        # Readiness needs no token, and its URL may be another host's.
        if ready and (fault := classifier.readiness(await ask("GET", ready))):
            return fault
        if not paused:
            return None
        if not endpoint.is_telepost:
            return reachability(await ask("HEAD", endpoint.url), classifier.redact)
        reply = await ask("GET", endpoint.beside("me"), headers=endpoint.headers)
        return classifier.account(reply, submitting=lane == "work")


def _url_key(request: Request) -> str:
    return NOTIFICATION_URLS[request.kind] if isinstance(request, NotificationRequested) else "url"


def _form(request: DeliveryRequested, route: MultipartRoute, endpoint: Endpoint) -> form.Form:
    archives = route.archive_delivery == "attach" and not endpoint.is_telepost
    return form.build(request, route, archives=archives)
