"""A route is a place that works are delivered to. Its `${NAME}` references stay unexpanded."""

import re
from typing import Annotated, Literal

from msgspec import field

from pixrelay_shared.config.section import (
    NOT_BLANK,
    SECRET,
    Headers,
    NonNegative,
    OptionalUrl,
    Positive,
    Section,
    Shape,
    Text,
    Url,
    Within,
)
from pixrelay_shared.config.variables import references
from pixrelay_shared.events.values import FieldValue

_Limit = Annotated[int | None, Within(0)]
_BOT_TOKEN = Shape(
    lambda token: references(token) or re.fullmatch(r"\d+:[\w-]{20,}", token, re.ASCII),
    "a Telegram bot token or a ${VARIABLE}",
)


class Capabilities(Section, frozen=True, kw_only=True):
    """What a receiver can take. None leaves the limit of the route's type."""

    text: bool | None = None
    image: bool | None = None
    file: bool | None = None
    album: bool | None = None
    video: bool | None = None
    requires_two_phase_upload: bool | None = None
    max_text_length: _Limit = None
    max_caption_length: _Limit = None
    max_upload_bytes: _Limit = None
    max_attachments_per_message: _Limit = None
    min_send_interval_ms: _Limit = None
    album_min: Annotated[int | None, Within(1)] = None
    album_max: Annotated[int | None, Within(1)] = None
    truncate_policy: Literal["split", "truncate", "error"] | None = None
    idempotency_mechanism: Literal["none", "platform_key", "upstream_ledger"] | None = None


class Ack(Section, frozen=True, kw_only=True):
    """Where the parts of an answer are found."""

    data_path: str = "data"
    id_field: Text = "review_id"
    status_field: Text = "status"
    reused_field: Text = "reused"
    reason_field: Text = "reuse_reason"
    key_field: Text = "matched_idempotency_key"


class FollowReviews(Section, frozen=True, kw_only=True):
    enabled: bool = False
    max_days: Annotated[int, Within(1, 90)] = 7


class _AnyRoute(Section, frozen=True, kw_only=True):
    """The keys that every type of route has."""

    renamed_from: Annotated[str | None, NOT_BLANK] = None
    new: bool = False


class MultipartRoute(_AnyRoute, frozen=True, kw_only=True, tag="httpMultipart"):
    url: Url
    method: Literal["POST", "PUT"] = "POST"
    headers: Headers = field(default_factory=dict)
    readiness_url: OptionalUrl = None
    notification_url: OptionalUrl = None
    refetch_outcome_url: OptionalUrl = None
    schedule_outcome_url: OptionalUrl = None
    file_field: Text = "files"
    preview_file_field: Text = "previews"
    fields: dict[str, FieldValue] = field(default_factory=dict)
    array_format: Literal["comma", "repeat", "json"] = "comma"
    auto_idempotency_key: bool = True
    archive_delivery: Literal["attach", "local-only"] = "attach"
    ack: Ack | None = None
    deduplicates: bool = True
    follow_reviews: FollowReviews = FollowReviews()
    max_attempts: Positive = 3
    retry_delay_ms: NonNegative = 2000
    capabilities: Capabilities = Capabilities()


class WebhookRoute(_AnyRoute, frozen=True, kw_only=True, tag="webhook"):
    url: Url
    token: Annotated[str | None, SECRET] = None
    headers: Headers = field(default_factory=dict)
    signing_secret: Annotated[str | None, SECRET] = None
    media_transport: Literal["reference", "base64"] = "reference"
    max_inline_bytes: _Limit = None
    timeout_ms: Positive = 30_000
    deduplicates: bool = True
    capabilities: Capabilities = Capabilities()


class TelegramRoute(_AnyRoute, frozen=True, kw_only=True, tag="telegram"):
    """Loads so that an old config does, but nothing is sent to it."""

    bot_id: Text
    bot_token: Annotated[str, _BOT_TOKEN, SECRET]
    chat_id: Text
    publish_chat_id: Text
    control_plane_url: Url
    control_plane_token: Annotated[Text, SECRET]
    publish_thread_id: _Limit = None
    caption: str | None = None
    review_id_prefix: str | None = None
    album: bool = True
    max_attempts: Positive = 3
    retry_delay_ms: NonNegative = 2000
    capabilities: Capabilities = Capabilities()


Route = MultipartRoute | WebhookRoute | TelegramRoute


class Delivery(Section, frozen=True, kw_only=True):
    targets: dict[str, Route] = field(default_factory=dict)
    delete_after_delivery: bool = True
    outbox_retry_base_ms: NonNegative = 30_000
    outbox_retry_max_ms: NonNegative = 21_600_000

    @property
    def followed(self) -> dict[str, MultipartRoute]:
        """The routes whose reviews are followed."""
        return {
            name: route
            for name, route in self.targets.items()
            if isinstance(route, MultipartRoute) and route.follow_reviews.enabled
        }
