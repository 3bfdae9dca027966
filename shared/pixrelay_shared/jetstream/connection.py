"""Keeps a connection to NATS for ever."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import nats.aio.client
import nats.errors
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream import failures
from pixrelay_shared.jetstream.access import TLS_FIRST, URL, Access
from pixrelay_shared.jetstream.failures import EventTooLarge, NotPermitted
from pixrelay_shared.jetstream.replies import Replies
from pixrelay_shared.jetstream.requests import VIOLATION, AnswerLost, Requests

logger = structlog.get_logger()

CONTENT_TYPE = "application/cloudevents+json"
_IS_AN_EVENT = f"Content-Type: {CONTENT_TYPE}".encode()
_HEADER_BYTES = 1024
_BULK_BYTES = 64 * 1024
_CONNECT_TIMEOUT_S = 5
_CLOSE_TIMEOUT_S = 2
_RECONNECT_WAIT_S = 1
# Two pings may go unanswered, so a silent connection is replaced after 8 to 12 s.
_PING_S = 4
_API = "$JS.API."
# The calls that change nothing, or that do no harm when they are made twice.
_REPEATABLE = tuple(
    _API + each for each in ("INFO", "STREAM.INFO.", "STREAM.MSG.GET.", "DIRECT.GET.", "CONSUMER.")
)
_NOT_CONNECTED = f"Start the server, correct {URL}, or unset it to embed one."
_NO_GREETING = f"{_NOT_CONNECTED} If it has `handshake_first`, set {TLS_FIRST}=true."

# nats-py has no option for this. At its 32 KiB, a file's chunk takes sixteen turns of the parser,
# and the socket is paused and resumed several times on the way.
# test_the_socket_is_read_in_large_pieces
nats.aio.client.DEFAULT_BUFFER_SIZE = 2**20


def largest_payload(client: Client) -> int:
    """How many bytes fit in one message, beside its headers."""
    return client.max_payload - _HEADER_BYTES


class PersistentClient(Client):
    """A NATS client that survives server errors, silent connections and slow links.

    nats-py has no options for this, so the client uses its private names. Each such method names
    the test that guards it, in tests/shared/jetstream.
    """

    refusals = 0
    """How many times the server has refused the credentials since it last accepted them."""
    reconnected_at = datetime.min.replace(tzinfo=UTC)
    _received_by_last_ping = 0

    def __init__(self, access: Access) -> None:
        super().__init__()
        self.access = access
        self.requests = Requests()
        self._replies = Replies(self)
        self._api = f"$JS.{access.domain}.API." if access.domain else _API

    @property
    def ssl_context(self) -> ssl.SSLContext:
        return self.access.tls_context()

    def in_domain(self, subject: str) -> str:
        """Address a call of JetStream's API to our domain, whichever library makes it."""
        return self._api + subject.removeprefix(_API) if subject.startswith(_API) else subject

    async def request(self, subject: str, *args: Any, **options: Any) -> Msg:
        """Ask, and ask a harmless question once more if the connection closes under it."""
        may_repeat, subject = subject.startswith(_REPEATABLE), self.in_domain(subject)
        try:
            with self.requests.waiting(subject, may_repeat=may_repeat):
                return await self._replies.request(subject, *args, **options)
        except AnswerLost:
            with self.requests.waiting(subject):
                return await self._replies.request(subject, *args, **options)

    async def subscribe(self, subject: str, *args: Any, **options: Any) -> Subscription:
        self.requests.note_sent(subject)
        return await super().subscribe(subject, *args, **options)

    async def publish(self, subject: str, payload: bytes = b"", *args: Any, **options: Any) -> None:
        """Refuse a message that, with its headers, would make the server close the connection."""
        if len(payload) > largest_payload(self):
            raise EventTooLarge(
                f"a message of {len(payload):,} bytes is too large for NATS, "
                f"whose max_payload is {self.max_payload:,}",
                remedy="Run fewer targets at once, shorten their fields, or raise max_payload.",
            )
        self.requests.note_sent(subject := self.in_domain(subject))
        await super().publish(subject, payload, *args, **options)

    async def close(self) -> None:
        """Close the connection, and drop what a silent server does not take in time."""
        deadline = asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, self._abort)
        try:
            with suppress(nats.errors.Error, OSError):
                await super().close()
        finally:
            deadline.cancel()
            self._abort()

    # test_a_new_connection_logs_in_with_the_current_credentials
    def _connect_command(self) -> bytes:
        """Log in with the credentials as they are now."""
        assert self._current_server
        server, nonce = self._current_server.uri.geturl(), self._server_info.get("nonce", "")
        fields = msgspec.json.decode(super()._connect_command().removeprefix(b"CONNECT"))
        login = self.access.login(server, nonce=nonce)
        return b"CONNECT %s\r\n" % msgspec.json.encode(fields | login)

    # test_a_file_is_stored_in_chunks_that_fit_the_accounts_payload
    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        """Take in the account's own `max_payload`, which the server tells after the login."""
        self._max_payload = info.get("max_payload", self._max_payload)
        await super()._process_info(info, initial_connection)

    # test_the_headers_of_an_event_are_not_parsed
    async def _process_headers(self, headers: bytes | None) -> dict[str, str] | None:
        """Skip an event's headers, which repeat its body and cost a third of a replay's time."""
        if headers and _IS_AN_EVENT in headers:
            return None
        return await super()._process_headers(headers)

    # test_a_service_outlives_refused_credentials
    async def _process_err(self, err_msg: str) -> None:
        """Reconnect after the server's -ERR, where nats-py would close the client."""
        if violation := VIOLATION.search(err_msg):  # which leaves the connection open
            if unheard := self.requests.deny(violation):
                await self._error_cb(unheard)
            return
        error = nats.errors.Error("nats: " + err_msg.strip("'"))
        await self._error_cb(error)
        await self._process_op_err(error)

    # test_a_slow_download_is_not_taken_for_silence
    async def _send_ping(self, future: asyncio.Future[Any] | None = None) -> None:
        """Excuse missed pongs while bulk data arrives, as they queue behind it on a slow link."""
        if self.requests.is_deaf and future is None:
            await self.force_reconnect()  # which subscribes again, and so finds a new permission
            return
        before, self._received_by_last_ping = self._received_by_last_ping, self.stats["in_bytes"]
        if self._received_by_last_ping - before >= _BULK_BYTES:
            self._pings_outstanding = min(self._pings_outstanding, 1)
        await super()._send_ping(future)

    # test_reconnecting_goes_on_after_an_unexpected_error
    async def _attempt_reconnect(self) -> None:
        """Reconnect, and start over after an error that nats-py does not expect."""
        self.requests.lose_connection()
        while not self.is_closed:
            self._abort()
            try:
                await super()._attempt_reconnect()
                return
            except Exception as error:
                await self._error_cb(error)
                await asyncio.sleep(_RECONNECT_WAIT_S)

    # test_a_silent_connection_does_not_hold_up_the_exit
    def _abort(self) -> None:
        """Drop the socket. An orderly close waits for ever on bytes that nobody takes."""
        writer = getattr(self._transport, "_io_writer", None)
        if isinstance(writer, asyncio.StreamWriter):
            with suppress(AttributeError):  # asyncio's answer for one that has closed already
                writer.transport.abort()


def awaiting_answers(client: Client, subject: str) -> AbstractContextManager[None]:
    """Surround a publish and the wait for its answers, to hear at once if it is not permitted."""
    if isinstance(client, PersistentClient):
        return client.requests.waiting(client.in_domain(subject))
    return nullcontext()


class _Reporter:
    """Logs what happens to a connection, and each cause once for each outage."""

    def __init__(self, client: PersistentClient, name: str) -> None:
        self._client = client
        self._name = name
        self._reported: set[str] = set()
        self._answers = 0
        self.last_error: Exception | None = None
        self.has_connected = False

    async def failed(self, error: Exception) -> None:
        self._client.refusals += failures.is_refused_login(error)
        if self.has_connected:
            self._log_once(error)
        elif failures.remedy_for(error):
            self.last_error, self._answers = error, self._answers + 1
            if self._answers == len(self._client.access.servers):
                raise error  # every server has said no, so more tries would only delay the news
        elif not self._answers:  # a server's own word says more than a reset
            self.last_error = error

    def _log_once(self, error: Exception) -> None:
        cause = failures.describe(error).removeprefix("nats: ").strip("'")
        if isinstance(error, NotPermitted):
            kind = ".".join(cause.split(".")[: 4 if "$JS" in cause else 2])
        else:  # what follows a colon or a quote can be a subject, and so differ each time
            kind = cause.lower().partition(":")[0].partition('"')[0]
        if self._client.is_closed or kind in self._reported:
            return
        self._reported.add(kind)
        if isinstance(error, PixrelayError):
            logger.error(error.problem, remedy=error.remedy, connection=self._name)
        else:
            remedy = failures.remedy_for(error) or "Check the server. pixrelay keeps trying."
            logger.warning(f"NATS failed: {cause}", remedy=remedy, connection=self._name)

    async def disconnected(self) -> None:
        if not self._client.is_closed:
            logger.warning("lost the connection to NATS; reconnecting", connection=self._name)

    async def reconnected(self) -> None:
        self._reported.clear()
        self._client.refusals, self._client.reconnected_at = 0, datetime.now(UTC)
        logger.info("reconnected to NATS", connection=self._name)


@asynccontextmanager
async def connect(
    url: str, *, env: Mapping[str, str] | None = None, name: str = "pixrelay"
) -> AsyncIterator[PersistentClient]:
    """Connect, or fail within seconds. Once connected, the client reconnects for ever.

    `env` has the variables of a secured server, and is read again for each reconnection.
    """
    access = Access(url, {} if env is None else env)
    access.check()
    client = PersistentClient(access)
    reporter = _Reporter(client, name)
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            with cancellable():
                await client.connect(
                    access.servers,
                    name=name,
                    tls_handshake_first=access.tls_first,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=_RECONNECT_WAIT_S,
                    ping_interval=_PING_S,
                    max_outstanding_pings=2,
                    error_cb=reporter.failed,
                    disconnected_cb=reporter.disconnected,
                    reconnected_cb=reporter.reconnected,
                )
    except (nats.errors.Error, OSError, ValueError) as error:
        cause = reporter.last_error or error
        await client.close()
        raise LogUnavailable(
            f"cannot connect to NATS at {without_credentials(url)}: {failures.describe(cause)}",
            remedy=failures.remedy_for(cause)
            or (_NO_GREETING if isinstance(cause, TimeoutError) else _NOT_CONNECTED),
        ) from error
    reporter.has_connected, client.refusals = True, 0
    try:
        yield client
    finally:
        await client.close()
