"""What every type of route must be able to say about itself."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Self

from msgspec import Struct

from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.section import NOT_BLANK, Limit, Section, Within, check_headers
from pixrelay_shared.config.targets import Target
from pixrelay_shared.events.request import NotificationKind
from pixrelay_shared.events.values import Failure, FieldValue

Spoiler = Literal["auto", "always", "never"]
"""When a chat hides a work's pictures. `auto` hides those of R-18 works."""


class UploadLimits(Struct, frozen=True, kw_only=True):
    """The largest work that a receiver takes. The scheduler passes over works that exceed it."""

    receiver: str
    max_files: int
    max_file_bytes: int
    max_total_bytes: int


class Capabilities(Section, frozen=True, kw_only=True):
    """What a receiver can take. None leaves the limit of the route's type."""

    text: bool | None = None
    image: bool | None = None
    file: bool | None = None
    album: bool | None = None
    video: bool | None = None
    requires_two_phase_upload: bool | None = None
    max_text_length: Limit = None
    max_caption_length: Limit = None
    max_upload_bytes: Limit = None
    max_attachments_per_message: Limit = None
    min_send_interval_ms: Limit = None
    album_min: Annotated[int | None, Within(1)] = None
    album_max: Annotated[int | None, Within(1)] = None
    truncate_policy: Literal["split", "truncate", "error"] | None = None
    idempotency_mechanism: Literal["none", "platform_key", "upstream_ledger"] | None = None


class BaseRoute(Section, frozen=True, kw_only=True):
    """The keys and methods of all routes. A type needs a `tag`, which is its `type`, and `address`.

    A key annotated with `SECRET` may hold `${NAME}` references, which are expanded at each send.
    That annotation also hides its value in messages, and has unset variables reported. A key may
    override a property of the same name.
    """

    limits: ClassVar[UploadLimits | None] = None
    why_no_notices: ClassVar[str] = "is of a type that takes no notices"
    shows_covers: ClassVar[bool] = False
    """Whether a novel's cover is worth storing. Other types get only its URL."""

    renamed_from: Annotated[str | None, NOT_BLANK] = None
    new: bool = False

    @classmethod
    def type_name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def address(self) -> str:
        """An unexpanded URL that identifies the destination, so that a rename is recognised."""
        raise NotImplementedError

    @property
    def deduplicates(self) -> bool:
        """Whether a resend is harmless. Else an attempt that may have arrived is not retried."""
        return False

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities()

    @property
    def follow_days(self) -> int | None:
        """For how long a review is followed to its verdict. None if reviews are not followed."""
        return None

    @property
    def headers(self) -> Mapping[str, str] | None:
        """The operator's own headers. A job's callback to the origin of `address` gets them too."""
        return None

    def moved_to(self, chat: str) -> Self:
        """The route with the id that its sender reported as `Moved`. Its `address` must differ."""
        raise NotImplementedError

    def takes(self, kind: NotificationKind) -> bool:
        return False

    def takes_archives(self, env: Mapping[str, str]) -> bool:
        """Whether a novel's zip is worth making. In doubt it is, since a sender can omit it."""
        return True

    def fields_for(self, target: Target) -> Mapping[str, FieldValue]:
        """The `{{name}}` templates that go with the target's works, by field name."""
        return {}

    def refusal(self, name: str) -> Failure | None:
        """Why a target that uses this route cannot run."""
        return None

    def check(self, path: str, findings: Findings) -> None:
        """Report the errors that the annotations of single keys cannot express."""
        if self.renamed_from and self.new:
            findings.error(f"{path}.new", "contradicts renamedFrom; keep the one that is true")
        least, most = self.capabilities.album_min, self.capabilities.album_max
        if least and most and least > most:
            findings.error(f"{path}.capabilities.albumMax", f"must be at least albumMin ({least})")
        check_headers(self.headers or {}, f"{path}.headers", findings)

    def advise(self, path: str, findings: Findings) -> None:
        """Warn about a route that is valid but will not work as meant."""

    def misfits(self, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Yield each key that cannot be right once its variables are filled in, and why."""
        yield from ()

    def advise_on_target(
        self, path: str, target: Target, target_path: str, findings: Findings
    ) -> None:
        """Warn about the route as one target uses it."""

    def blind_spots(
        self, path: str, targets: Sequence[Target], env: Mapping[str, str]
    ) -> Iterator[Problem]:
        """Yield the faults that would go unnoticed, given the targets that use the route."""
        yield from ()
