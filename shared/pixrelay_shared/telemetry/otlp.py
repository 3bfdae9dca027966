"""Sends spans to an OTLP collector from a thread, so that its outages delay nothing."""

import logging
import os
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
import structlog
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from requests.adapters import HTTPAdapter

from pixrelay_shared.errors import UsageError
from pixrelay_shared.tls import new_tls_context

logger = structlog.get_logger()

_LAST_EXPORT_S = 2


@contextmanager
def sdk_variables(env: Mapping[str, str]) -> Iterator[None]:
    """Lend the SDK the variables from .env and from files, since it reads only the process's own.

    They are taken back, or a reload would mistake them for the process's own.
    """
    lent = {name: env[name].strip() for name in env if name.startswith("OTEL_")}
    own = {name: os.environ[name] for name in lent if name in os.environ}
    os.environ.update(lent)
    try:
        yield
    except ValueError as error:
        remedy = "Correct the OTEL_ variables, or unset them."
        raise UsageError(f"tracing cannot start: {error}", remedy=remedy) from None
    finally:
        for name in lent:
            del os.environ[name]
        os.environ.update(own)


@contextmanager
def exporting(env: Mapping[str, str]) -> Iterator[SpanProcessor]:
    """Give a processor that the `OTEL_` variables set up, and send its last spans at the end."""
    # It would log each batch that fails, and may quote a URL or a header.
    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
    session = _Session(new_tls_context(env))
    with sdk_variables(env):
        processor = BatchSpanProcessor(OTLPSpanExporter(session=session))

    def finish() -> None:
        processor.shutdown()  # type: ignore[no-untyped-call]
        session.given_up.set()

    try:
        yield processor
    finally:
        threading.Thread(target=finish, daemon=True).start()
        session.given_up.wait(_LAST_EXPORT_S)


class _Session(requests.Session):
    """The exporter's HTTP client. It logs when an outage of the collector begins and ends."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__()
        self.mount("https://", _Adapter(tls))
        self.trust_env = False  # a proxy in the environment is meant for Pixiv
        self.given_up = threading.Event()
        """Set while waiting for the collector is of no use."""

    def request(self, *args: Any, **options: Any) -> requests.Response:
        try:
            response = super().request(*args, **options)
        except Exception as error:
            self._note(type(error).__name__)
            raise
        self._note(None if response.status_code < 300 else f"HTTP {response.status_code}")
        return response

    def _note(self, fault: str | None) -> None:
        if fault and not self.given_up.is_set():
            logger.warning(
                f"the OTLP collector takes no spans ({fault})",
                remedy="Check it and the OTEL_EXPORTER_OTLP_ variables. Only traces are lost.",
            )
            self.given_up.set()
        elif not fault and self.given_up.is_set():
            logger.info("the OTLP collector takes spans again")
            self.given_up.clear()


class _Adapter(HTTPAdapter):
    """Trusts the authorities that pixrelay's other connections trust."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self._tls)
