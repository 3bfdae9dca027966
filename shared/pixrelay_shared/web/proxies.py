"""Decides which requests go through the proxy, and names it when one of them fails."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

import httpx

from pixrelay_shared.config import Proxy
from pixrelay_shared.config.environment import EnvironmentProxy

# A connection to the unspecified address reaches this machine too.
_LOOPBACK = "localhost,127.0.0.0/8,::1,::ffff:127.0.0.0/104,0.0.0.0"


@dataclass(frozen=True)
class ProxyRule:
    """A proxy and its exceptions. `env` is read for each request, so a reload takes effect."""

    proxy: Proxy
    env: Mapping[str, str]
    for_pixiv: bool = False

    @property
    def no_proxy(self) -> str:
        """What goes direct, as a `NO_PROXY` list."""
        lists = [self.env.get("no_proxy"), self.env.get("NO_PROXY")]
        # Such a variable is usually set to reach Pixiv, and a proxy's loopback is not ours.
        if isinstance(self.proxy, EnvironmentProxy) and not self.for_pixiv:
            lists.append(_LOOPBACK)
        return ",".join(filter(None, lists))

    def covers(self, url: httpx.URL) -> bool:
        return self.proxy.url is not None and not is_exempt(url, self.no_proxy)

    def note(self, url: httpx.URL) -> str:
        """The end of a failure's message, or "" if the request went direct."""
        if not self.covers(url):
            return ""
        proxy = self.proxy
        source = proxy.variable if isinstance(proxy, EnvironmentProxy) else "network.proxy"
        address = httpx.URL(proxy.url or "").netloc.decode()
        return f", through the proxy {address} from {source}; a host in NO_PROXY goes direct"


def is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """Tell whether a `NO_PROXY` list names the URL by pattern, domain, `host:port` or network."""
    return any(_matches(entry, url) for entry in re.findall(r"[^\s,;]+", no_proxy.lower()))


def _matches(entry: str, url: httpx.URL) -> bool:
    host, port = url.host.removesuffix("."), url.port or (443 if url.scheme == "https" else 80)
    if entry == "<local>":  # Windows's word for names without a dot
        return not re.search(r"[.:]", host)
    entry = re.sub(r"^https?://|/$", "", entry)
    for name in (entry, entry.removesuffix(f":{port}")):
        if "*" in name and fnmatchcase(host, name):
            return True
        domain = name.lstrip("*.").rstrip(".").strip("[]")
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(domain, strict=False):
                return True
        except ValueError:
            if host == domain or host.endswith(f".{domain}"):
                return True
    return False
