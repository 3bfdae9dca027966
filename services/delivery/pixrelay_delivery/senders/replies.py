"""What comes back from a receiver, read in the ways that all types of route share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pixrelay_shared.deliveries.results import Blocked, Failed, describe
from pixrelay_shared.events.delivery import Answer

Redact = Callable[[str], str]


@dataclass(frozen=True)
class Reply:
    """A receiver's HTTP response. A path into its JSON is written as `error.code`."""

    status: int
    json: object = None
    """None if the body is too long, or is not JSON."""
    retry_after_s: int | None = None
    via: str = ""
    """Names the proxy, if there was one. An error without JSON may be the proxy's own."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """By their names in lower case."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_temporary(self) -> bool:
        """Whether the status says that the same request may succeed later."""
        return self.status == 408 or self.status >= 500

    @property
    def reports_failure(self) -> bool:
        """Whether the body reports a failure, as chat gateways do even with a 2xx."""
        return self.value("ok") is False or self.text("errcode").strip() not in ("", "0")

    @property
    def error_message(self) -> str:
        return self.text("error.message", "error", "message", "reason", "errmsg", "description")

    def answer(self, code: str, message: str, remote_id: str | None = None) -> Answer:
        """Make what is stored of this reply. The texts must be redacted already."""
        if self.via and self.json is None and not self.is_success:
            message = f"an error page{self.via}"
        return Answer(
            http_status=self.status,
            code=code,
            message=message,
            remote_id=remote_id,
            retry_after_s=self.retry_after_s,
        )

    def value(self, path: str) -> object:
        found = self.json
        for key in filter(None, path.split(".")):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def text(self, *paths: str) -> str:
        """Return the first text or whole number at these paths, or "" if there is none."""
        values = map(self.value, paths)
        return next((str(each) for each in values if type(each) in (str, int) and each != ""), "")


@dataclass(frozen=True)
class NoReply:
    """A request that got no response."""

    code: str
    message: str
    connected: bool
    """If not, no byte of the request left."""

    def as_result(self, redact: Redact) -> Blocked | Failed:
        if not self.connected:
            return self.as_fault(redact)
        return Failed(Answer(code=self.code, message=self.message), may_have_arrived=True)

    def as_fault(self, redact: Redact) -> Blocked:
        answer = Answer(code=self.code, message=redact(self.message))
        return not_ready(f"the receiver does not answer ({answer.message})", answer)


def reachability(reply: Reply | NoReply, redact: Redact) -> Blocked | None:
    """Judge a probe that only tests the connection."""
    return reply.as_fault(redact) if isinstance(reply, NoReply) and not reply.connected else None


def not_ready(problem: str, answer: Answer) -> Blocked:
    remedy = "Start the receiver, or correct its URL in the config. Sending resumes by itself."
    return Blocked("not_ready", problem, remedy, answer)


def busy(answer: Answer) -> Blocked:
    """Make the fault for an answer that asks for a wait, which binds the whole lane."""
    problem = f"the receiver asks for a wait of {answer.retry_after_s} s ({describe(answer)})"
    return Blocked("not_ready", problem, "Sending resumes by itself.", answer)
