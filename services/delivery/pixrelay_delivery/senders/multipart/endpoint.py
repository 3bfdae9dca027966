"""Expands the URLs and headers of an httpMultipart route."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import httpx

from pixrelay_delivery.senders import endpoints
from pixrelay_delivery.senders.multipart.answers import Classifier
from pixrelay_delivery.senders.transport import Setup
from pixrelay_shared.config import Config, expand
from pixrelay_shared.config.routes.multipart import NOTIFICATION_URLS, Ack, MultipartRoute
from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.values import Lane

READINESS = "readinessUrl"


def resolve_urls(
    route: MultipartRoute, keys: Iterable[str], env: Mapping[str, str]
) -> dict[str, httpx.URL]:
    """Expand those of `keys` that are set. An empty variable switches an optional URL off."""
    templates = route.urls()
    return {
        key: endpoints.resolve_url(key, templates[key], env)
        for key in keys
        if key == "url" or expand(templates.get(key, ""), env).strip()
    }


def lane_urls(route: MultipartRoute, lane: Lane, env: Mapping[str, str]) -> dict[str, httpx.URL]:
    """Expand all the lane's URLs: if only some requests met a bad one, the pause would flap."""
    keys = ["url", READINESS] if lane == "work" else [READINESS, *NOTIFICATION_URLS.values()]
    return resolve_urls(route, keys, env)


class NoSuchUrl(PixrelayError):
    """The route lacks an optional URL, as after a reload that has emptied its variable."""


class Endpoint:
    """The route's URL that has this `key`, with its headers and the way to read its answers."""

    def __init__(self, route: MultipartRoute, key: str, setup: Setup) -> None:
        urls = lane_urls(route, "work" if key == "url" else "notice", setup.env)
        if key not in urls:
            raise NoSuchUrl(f"it no longer has a {key}")
        self.url, templates = urls[key], route.headers_for(key)
        self.is_elsewhere = key == "notificationUrl" and route.notifies_elsewhere(setup.env)
        self.readiness_url = None if self.is_elsewhere else urls.get(READINESS)
        self.headers = endpoints.resolve_headers(templates, setup.env)
        self.is_telepost = API_PATH.fullmatch(self.url.path) is not None
        self.classifier = Classifier(
            route.ack or Ack(),
            endpoints.redactor_for(route, setup),
            endpoints.token_remedy(templates.values()),
            needs_envelope=self.is_telepost or self._has_ack(route, setup.env),
            is_telepost=self.is_telepost,
        )

    def beside(self, path: str) -> httpx.URL:
        """Return another URL of the same TelePost."""
        base = API_PATH.sub(r"\1", self.url.raw_path.partition(b"?")[0].decode())
        return self.url.copy_with(path=f"{base}/{path}")

    def _has_ack(self, route: MultipartRoute, env: Mapping[str, str]) -> bool:
        """A route's `ack` describes the receiver of its works, not a notifier on another host."""
        if route.ack is None:
            return False
        with suppress(PixrelayError):
            return endpoints.resolve_url("url", route.url, env).netloc == self.url.netloc
        return True


class Endpoints:
    """Keeps each endpoint until the config or a variable changes. An attempt asks four times."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._config: Config | None = None
        self._env: dict[str, str] = {}
        # A route cannot be hashed. It is held here, so that no other takes its id.
        self._made: dict[tuple[int, str], tuple[MultipartRoute, Endpoint]] = {}

    def get(self, route: MultipartRoute, key: str) -> Endpoint:
        config, env = self._setup.config, self._setup.env
        if config is not self._config or env != self._env:
            self._config, self._env, self._made = config, dict(env), {}
        if (id(route), key) not in self._made:
            self._made[id(route), key] = route, Endpoint(route, key, self._setup)
        return self._made[id(route), key][1]
