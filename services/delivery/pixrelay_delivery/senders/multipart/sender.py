"""Sends works as multipart forms and notifications as JSON."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime

import httpx
import msgspec

from pixrelay_delivery.senders.attachments import warn_of
from pixrelay_delivery.senders.base import Errand
from pixrelay_delivery.senders.endpoints import resolve_headers, resolve_url, token_remedy
from pixrelay_delivery.senders.multipart import form, limits, search
from pixrelay_delivery.senders.multipart.answers import Classifier
from pixrelay_delivery.senders.replies import reachability
from pixrelay_delivery.senders.review_status import Status, Unanswered
from pixrelay_delivery.senders.transport import NoReply, Reply, Transport
from pixrelay_shared.config import Ack, MultipartRoute, Proxy, expand
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Failed,
    Preparing,
    Rejected,
    Result,
    Unwanted,
    misconfigured,
)
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.files import FileLost, FileStore
from pixrelay_shared.events.request import DeliveryRequested, NotificationRequested, Request
from pixrelay_shared.events.values import Lane

_READINESS = "readinessUrl"
_URL_KEYS = {
    "notice": "notificationUrl",
    "summary": "scheduleOutcomeUrl",
    "verdict": "refetchOutcomeUrl",
}


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    submission_s: float = 300
    json_s: float = 60
    probe_s: float = 3
    review_s: float = 10


@dataclass(frozen=True)
class _Endpoint:
    url: httpx.URL = field(repr=False)
    readiness_url: httpx.URL | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @property
    def is_telepost(self) -> bool:
        return API_PATH.fullmatch(self.url.path) is not None

    def beside(self, path: str) -> httpx.URL:
        """Another URL of the same TelePost."""
        base = API_PATH.sub(r"\1", self.url.raw_path.partition(b"?")[0].decode())
        return self.url.copy_with(path=f"{base}/{path}")


class _CannotSearch(Exception):
    """TelePost did not answer, so a review that was not found may still exist."""

    def __init__(self, fault: Blocked) -> None:
        self.fault = fault


class MultipartSender:
    def __init__(
        self,
        files: FileStore,
        env: Mapping[str, str],
        transport: Transport,
        timeouts: Timeouts | None = None,
    ) -> None:
        self._files = files
        self._env = env
        self._transport = transport
        self._timeouts = timeouts or Timeouts()

    def check(self, errand: Errand[MultipartRoute]) -> Blocked | Rejected | Unwanted | None:
        request, route = errand.request, errand.route
        try:
            # All of the lane's URLs: were it blocked for some requests only, it would flap.
            urls = self._lane_urls(route, request.delivery.lane)
            if _url_key(request) not in urls:
                return Unwanted(f"the route no longer has a {_url_key(request)}")
            endpoint = self._endpoint_at(_url_key(request), route, urls)
        except PixrelayError as error:
            return misconfigured(error)
        if isinstance(request, NotificationRequested):
            return None
        failure = limits.objection(_form(request, route, endpoint), telepost=endpoint.is_telepost)
        return Rejected(failure) if failure else None

    async def probe(self, errand: Errand[MultipartRoute], *, paused: bool) -> Blocked | None:
        if not paused and not errand.route.readiness_url:
            return None
        endpoint, lane = self._endpoint(errand), errand.request.delivery.lane
        return await self._probe(endpoint, errand.route, lane, errand.proxy, paused=paused)

    async def probe_idle(self, route: MultipartRoute, lane: Lane, proxy: Proxy) -> Blocked | None:
        try:
            urls = self._lane_urls(route, lane)
            endpoints = [self._endpoint_at(key, route, urls) for key in urls if key != _READINESS]
        except PixrelayError as error:
            return misconfigured(error)
        for endpoint in endpoints:
            if fault := await self._probe(endpoint, route, lane, proxy, paused=True):
                return fault
        return None

    async def look_up(
        self, errand: Errand[MultipartRoute], remote_id: str | None, since: datetime
    ) -> Confirmed | Preparing | Blocked | None:
        request, endpoint = errand.request, self._endpoint(errand)
        if not (endpoint.is_telepost and isinstance(request, DeliveryRequested)):
            return None
        classifier = self._classifier(errand.route, endpoint, errand.proxy)

        async def review(id: str | None) -> Confirmed | Preparing | Blocked | None:
            if id is None:
                return None
            return classifier.review(await self._ask(endpoint, f"reviews/{id}", errand.proxy), id)

        async def get(path: str, query: Mapping[str, str]) -> Reply:
            reply = await self._ask(endpoint, path, errand.proxy, query)
            if fault := classifier.unanswered(reply):
                raise _CannotSearch(fault)
            assert isinstance(reply, Reply)
            return reply

        if known := await review(remote_id):
            return known
        marks = search.marks_of(_form(request, errand.route, endpoint), request.work.id)
        try:
            return await review(await search.find_review(get, marks, since)) if marks else None
        except _CannotSearch as error:
            return error.fault

    async def review_status(self, route: MultipartRoute, review_id: str, proxy: Proxy) -> Status:
        try:
            endpoint = self._endpoint_at("url", route, self._lane_urls(route, "work"))
        except PixrelayError as error:
            return Unanswered(error.problem)
        if not endpoint.is_telepost:
            return Unanswered("the route's url is not that of TelePost's API")
        reply = await self._ask(endpoint, f"reviews/{review_id}", proxy)
        return self._classifier(route, endpoint, proxy).status(reply)

    async def send(self, errand: Errand[MultipartRoute]) -> Result:
        if isinstance(errand.request, NotificationRequested):
            return await self._notify(errand, errand.request)
        return await self._submit(errand, errand.request)

    async def close(self) -> None:
        await self._transport.close()

    async def _ask(
        self, endpoint: _Endpoint, path: str, proxy: Proxy, query: Mapping[str, str] | None = None
    ) -> Reply | NoReply:
        url = endpoint.beside(path)
        return await self._transport.exchange(
            "GET",
            url.copy_merge_params(query) if query else url,
            headers=endpoint.headers,
            proxy=proxy,
            timeout_s=self._timeouts.review_s,
        )

    async def _probe(
        self, endpoint: _Endpoint, route: MultipartRoute, lane: Lane, proxy: Proxy, *, paused: bool
    ) -> Blocked | None:
        classifier = self._classifier(route, endpoint, proxy)

        async def ask(method: str, url: httpx.URL, headers: dict[str, str]) -> Reply | NoReply:
            return await self._transport.exchange(
                method, url, headers=headers, proxy=proxy, timeout_s=self._timeouts.probe_s
            )

        # Readiness needs no token, and its URL may be another host's.
        ready = endpoint.readiness_url
        if ready and (fault := classifier.readiness(await ask("GET", ready, {}))):
            return fault
        if not paused:
            return None
        if not endpoint.is_telepost:
            return reachability(await ask("HEAD", endpoint.url, {}), classifier.redact)
        reply = await ask("GET", endpoint.beside("me"), endpoint.headers)
        return classifier.account(reply, submitting=lane == "work")

    async def _submit(self, errand: Errand[MultipartRoute], request: DeliveryRequested) -> Result:
        route, endpoint = errand.route, self._endpoint(errand)
        submission = _form(request, route, endpoint)
        for file in (*submission.files, *submission.previews):
            # A broken-off upload would count against the hourly limit.
            if not await self._files.exists(file.key):
                raise FileLost(f"the file {file.name!r} is missing from the file store")
        warn_of(submission.dropped, request)
        body = form.Body(submission, route)
        async with aclosing(body.chunks(self._files, errand.ensure_current)) as chunks:
            reply = await self._transport.exchange(
                route.method,
                endpoint.url,
                headers=endpoint.headers | body.headers,
                content=chunks,
                proxy=errand.proxy,
                timeout_s=self._timeouts.submission_s,
            )
        classifier = self._classifier(route, endpoint, errand.proxy)
        result = classifier.submission(reply, request.idempotency_key)
        if isinstance(result, Preparing) and not endpoint.is_telepost:
            return Failed(result.answer, may_have_arrived=True)  # there is nowhere to ask
        return result

    async def _notify(
        self, errand: Errand[MultipartRoute], request: NotificationRequested
    ) -> Result:
        endpoint, body = self._endpoint(errand), request.body
        if request.kind == "notice":
            body = {form.KEY_FIELD: request.idempotency_key} | body
        await errand.ensure_current()
        reply = await self._transport.exchange(
            "POST",
            endpoint.url,
            headers=endpoint.headers | {"Content-Type": "application/json"},
            content=msgspec.json.encode(body),
            proxy=errand.proxy,
            timeout_s=self._timeouts.json_s,
        )
        classifier = self._classifier(errand.route, endpoint, errand.proxy)
        return classifier.notification(reply)

    def _lane_urls(self, route: MultipartRoute, lane: Lane) -> dict[str, httpx.URL]:
        keys = (_READINESS, *(["url"] if lane == "work" else _URL_KEYS.values()))
        return {
            key: resolve_url(key, template, self._env)
            for key, template in _url_templates(route).items()
            # An empty variable switches an optional URL off.
            if key in keys and (key == "url" or expand(template, self._env).strip())
        }

    def _endpoint(self, errand: Errand[MultipartRoute]) -> _Endpoint:
        urls = self._lane_urls(errand.route, errand.request.delivery.lane)
        return self._endpoint_at(_url_key(errand.request), errand.route, urls)

    def _endpoint_at(
        self, key: str, route: MultipartRoute, urls: dict[str, httpx.URL]
    ) -> _Endpoint:
        return _Endpoint(urls[key], urls.get(_READINESS), resolve_headers(route.headers, self._env))

    def _classifier(self, route: MultipartRoute, endpoint: _Endpoint, proxy: Proxy) -> Classifier:
        headers, urls = route.headers.values(), [*_url_templates(route).values(), proxy.url]
        return Classifier(
            route.ack or Ack(),
            Redactor(self._env, urls=urls, headers=headers),
            token_remedy(headers),
            needs_envelope=self._needs_envelope(route, endpoint),
            is_telepost=endpoint.is_telepost,
        )

    def _needs_envelope(self, route: MultipartRoute, endpoint: _Endpoint) -> bool:
        """A route's `ack` describes the receiver of its works, not a notifier on another host."""
        if endpoint.is_telepost or route.ack is None:
            return endpoint.is_telepost
        with suppress(PixrelayError):
            return resolve_url("url", route.url, self._env).netloc == endpoint.url.netloc
        return True


def _url_key(request: Request) -> str:
    return "url" if isinstance(request, DeliveryRequested) else _URL_KEYS[request.kind]


def _url_templates(route: MultipartRoute) -> dict[str, str]:
    templates = {
        "url": route.url,
        _READINESS: route.readiness_url,
        "notificationUrl": route.notification_url,
        "scheduleOutcomeUrl": route.schedule_outcome_url,
        "refetchOutcomeUrl": route.refetch_outcome_url,
    }
    return {key: template for key, template in templates.items() if template}


def _form(request: DeliveryRequested, route: MultipartRoute, endpoint: _Endpoint) -> form.Form:
    # TelePost blocks archives unless told otherwise, and one fails the whole request.
    archives = route.archive_delivery == "attach" and not endpoint.is_telepost
    return form.build(request, route, archives=archives)
