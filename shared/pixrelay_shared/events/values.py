"""Values that several kinds of event share. They are stored, so the same rules bind them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from pixrelay_shared.events import subjects

WorkType = Literal["illustration", "novel"]
Language = Literal["zh", "en"]
FieldValue = str | int | float | bool | tuple[str, ...]

# Works and notices travel apart, so that a submission limit never holds back an outcome.
# A subscription has the one lane `event`, and its id stands where a route's name does.
Lane = Literal["work", "notice", "event"]
ROUTE_LANES: tuple[Lane, ...] = ("work", "notice")

SkipCode = Literal[
    "duplicate",
    "deleted",
    "access_denied",
    "unsupported_media",
    "invalid_metadata",
    "filtered",
    "unavailable",
]

Reason = Literal[
    "no_candidate",
    "duplicate_exhausted",
    "filter_exhausted",
    "metadata_failed",
    "remote_http_error",
    "rate_limited",
    "auth_failed",
    "download_timeout",
    "download_failed",
    "delivery_failed",
    "telegram_failed",
    "telepost_rejected",
    "delivery_abandoned",
    "network_error",
    "execution_timeout",
    "queued_too_long",
    "stalled_no_heartbeat",
    "internal_error",
    "cancelled_by_consumer",
    "configuration_error",
    "budget_exhausted",
]


class Failure(Struct, frozen=True):
    """Why something ended badly: a code for programs, and the cause and remedy for people."""

    reason: Reason
    detail: str = ""
    remedy: str = ""


class WorkSummary(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A work as Pixiv described it when it was seen."""

    id: int
    type: WorkType
    title: str = ""
    author: str = ""
    author_id: int = 0
    tags: tuple[str, ...] = ()
    created: datetime | None = None
    bookmarks: int = 0
    views: int = 0
    pages: int = 0
    """0 if 0.1.0 recorded the work, or only its id is known. The fields below are then unset."""
    kind: Literal["manga", "ugoira"] | None = None
    rating: int = 0
    """0 for all ages, 1 for R-18 and 2 for R-18G."""
    is_ai: bool = False
    """Pixiv's own flag, whatever the tags say."""


class StoredFile(Struct, frozen=True, kw_only=True):
    """A file in the file store. `name` is what the receiver sees; `key` finds the bytes."""

    name: str
    key: str
    size: int
    sha256: str


class MediaAsset(Struct, frozen=True, kw_only=True):
    """A picture by its address on Pixiv, for a receiver that fetches it itself."""

    asset_id: str
    kind: Literal["image"] = "image"
    source_url: str


class Parcel(Struct, frozen=True, kw_only=True):
    """All that is sent for one work, whatever the route."""

    files: tuple[StoredFile, ...]
    previews: tuple[StoredFile, ...] = ()
    media_assets: tuple[MediaAsset, ...] = ()
    variables: dict[str, str] = {}
    """Values for the `{{name}}` templates in a route's fields."""
    literal_fields: dict[str, str] = {}
    """Further form fields, which are not templates."""
    remarks: tuple[str, ...] = ()
    """Where the parcel falls short of the original, such as a page sent as its smaller copy."""
    picture_hash: str | None = None
    """Of the first page, while near-duplicates are looked for."""
    translated_tags: tuple[str, ...] = ()
    """Pixiv's translations of the work's tags, which a later block may name."""
    cover: StoredFile | None = None
    """A novel's own cover, if a route shows it."""

    @property
    def stored(self) -> list[StoredFile]:
        return [*self.files, *self.previews, *filter(None, [self.cover])]

    @property
    def keys(self) -> list[str]:
        return [file.key for file in self.stored]


class DeliveryId(Struct, frozen=True, kw_only=True):
    """Names one request and the delivery that answers it."""

    route: str
    lane: Lane
    slot_id: str
    target_id: str
    """Empty for a notice about the whole slot."""
    item: str
    """`<type>-<id>` of a work, the name of a notice, or `<type>-<sequence>` of an event."""

    @property
    def request_subject(self) -> str:
        return self._subject("request")

    @property
    def subject(self) -> str:
        return self._subject("delivery")

    @property
    def withdrawal_subject(self) -> str:
        return f"{self.request_subject}.withdrawn"

    def retry_subject(self, dead_letter: int) -> str:
        """Return a subject beneath the request's, which the route's own consumer receives."""
        return f"{self.request_subject}.retry.{dead_letter}"

    def _subject(self, kind: str) -> str:
        return subjects.join(kind, self.route, self.lane, self.slot_id, self.target_id, self.item)
