"""The httpMultipart route, and the advice that keeps it working with TelePost."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from msgspec import field

from pixrelay_shared.config import telepost_limits as telepost
from pixrelay_shared.config.problems import Findings, Problem
from pixrelay_shared.config.routes.base import BaseRoute, Capabilities, UploadLimits
from pixrelay_shared.config.section import (
    SECRET,
    Headers,
    NonNegative,
    OptionalUrl,
    Positive,
    Section,
    Text,
    Url,
    Within,
    check_headers,
)
from pixrelay_shared.config.targets import Target
from pixrelay_shared.config.templates import PLACEHOLDER, check_templates
from pixrelay_shared.config.variables import UnsetVariable, expand, references
from pixrelay_shared.events.request import REFETCH_OUTCOME, NotificationKind
from pixrelay_shared.events.values import FieldValue

NOTIFICATION_URLS = {
    "notice": "notificationUrl",
    "summary": "scheduleOutcomeUrl",
    REFETCH_OUTCOME: "refetchOutcomeUrl",
}
_WORK_VARIABLES = {"idempotencyKey", "workId", "pixivId", "link"}
_USUAL_MARKS = {"link": "{{link}}", "source_ref": "{{slotId}}", "target_id": "{{targetId}}"}


class Ack(Section, frozen=True, kw_only=True):
    """Where the parts of the receiver's answer are in its JSON."""

    data_path: str = "data"
    id_field: Text = "review_id"
    status_field: Text = "status"
    reused_field: Text = "reused"
    reason_field: Text = "reuse_reason"
    key_field: Text = "matched_idempotency_key"


class FollowReviews(Section, frozen=True, kw_only=True):
    """Whether, and for how long, to ask TelePost for the reviewers' verdicts."""

    enabled: bool = False
    max_days: Annotated[int, Within(1, 90)] = 7


class MultipartRoute(BaseRoute, frozen=True, kw_only=True, tag="httpMultipart"):
    """A route that posts each work as a multipart form, usually to TelePost."""

    limits: ClassVar[UploadLimits] = UploadLimits(
        receiver="TelePost",
        max_files=telepost.MAX_FILES,
        max_file_bytes=telepost.MAX_FILE_BYTES,
        max_total_bytes=telepost.MAX_REQUEST_BYTES,
    )
    why_no_notices: ClassVar[str] = "has no notificationUrl"

    url: Url
    method: Literal["POST", "PUT"] = "POST"
    headers: Headers = field(default_factory=dict)
    readiness_url: OptionalUrl = None
    notification_url: OptionalUrl = None
    notification_headers: Annotated[dict[str, str] | None, SECRET] = None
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

    @property
    def address(self) -> str:
        return self.url

    @property
    def follow_days(self) -> int | None:
        return self.follow_reviews.max_days if self.follow_reviews.enabled else None

    def takes(self, kind: NotificationKind) -> bool:
        return NOTIFICATION_URLS.get(kind) in self.urls()

    def headers_for(self, url_key: str) -> Mapping[str, str]:
        """Return the unexpanded headers that go to the URL with this key."""
        own = self.notification_headers if url_key == "notificationUrl" else None
        return self.headers if own is None else own

    def notifies_elsewhere(self, env: Mapping[str, str]) -> bool:
        """Whether `notificationUrl` is known to have another origin than `url`."""
        origins = {_origin(url or "", env) for url in (self.url, self.notification_url)}
        return len(origins - {None}) == 2

    def takes_archives(self, env: Mapping[str, str]) -> bool:
        # TelePost blocks archives unless told otherwise, and one fails the whole request.
        return self.archive_delivery == "attach" and not self._is_telepost(env)

    def fields_for(self, target: Target) -> Mapping[str, FieldValue]:
        return self.fields | target.delivery.fields

    def check(self, path: str, findings: Findings) -> None:
        super().check(path, findings)
        check_templates(self.fields, f"{path}.fields", findings)
        check_headers(self.notification_headers or {}, f"{path}.notificationHeaders", findings)

    def advise(self, path: str, findings: Findings) -> None:
        can_follow = references(self.url) or telepost.API_PATH.fullmatch(urlsplit(self.url).path)
        if self.follow_reviews.enabled and not can_follow:
            message = "finds no verdict, since the url is not that of TelePost's API"
            findings.warn(f"{path}.followReviews", message)

    def advise_on_target(
        self, path: str, target: Target, target_path: str, findings: Findings
    ) -> None:
        fields = self.fields_for(target)

        def warn(field: str, message: str) -> None:
            owner = f"{target_path}.delivery" if field in target.delivery.fields else path
            findings.warn(f"{owner}.fields.{field}", message)

        if "idempotency_key" in fields:
            if not _names_the_work(fields["idempotency_key"]):
                warn(
                    "idempotency_key",
                    "does not name the work, so TelePost takes new works for repeats; "
                    "use {{idempotencyKey}}",
                )
        elif not self.auto_idempotency_key:
            findings.warn(
                f"{path}.autoIdempotencyKey",
                "is false and there is no idempotency_key field, so a retry can post a work twice",
            )
        elif "idempotencyKey" in fields:
            warn("idempotencyKey", "TelePost ignores this spelling; name it idempotency_key")
        if not fields.get("tags"):
            warn("tags", 'TelePost refuses a submission without tags; add "{{workTags}}"')
        if self.array_format != "comma":
            findings.warn(f"{path}.arrayFormat", 'TelePost reads only "comma" correctly')
        if target.id and len(target.id.encode()) > (most := telepost.MAX_TARGET_ID_BYTES):
            message = f"is over {most} bytes, so TelePost cannot post its retry buttons"
            findings.warn(f"{target_path}.id", message)

    def blind_spots(
        self, path: str, targets: Sequence[Target], env: Mapping[str, str]
    ) -> Iterator[Problem]:
        if self.headers and self.notification_headers is None and self.notifies_elsewhere(env):
            yield Problem(
                f"{path}.notificationUrl",
                "is on another origin, and gets the route's headers with TelePost's token; "
                'give it its own in "notificationHeaders", or {} for none',
            )
        lacking = [
            f'"{field}": "{usual}"'
            for field, usual in _USUAL_MARKS.items()
            if not all(_is_a_mark(field, self.fields_for(each).get(field)) for each in targets)
        ]
        if lacking and self._is_telepost(env):
            yield Problem(
                f"{path}.fields",
                "if TelePost's answer is lost, its review cannot be found and a rejected work "
                f"gets a second card; add {', '.join(lacking)}",
            )

    def _is_telepost(self, env: Mapping[str, str]) -> bool:
        url = self.url
        with suppress(UnsetVariable):  # perhaps only the delivery service has it
            url = expand(url, env)
        return telepost.API_PATH.fullmatch(url.strip().partition("?")[0]) is not None


def _origin(template: str, env: Mapping[str, str]) -> tuple[str, str, int] | None:
    """Return a URL's scheme, host and port, unless a variable in them is not set."""
    known = {name: env.get(name, "${}") for name in references(template)}
    with suppress(ValueError):
        url = urlsplit(expand(template, known).strip())
        if url.hostname and "${}" not in url.hostname:
            return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)
    return None


def _names_the_work(template: FieldValue | None) -> bool:
    return not _WORK_VARIABLES.isdisjoint(PLACEHOLDER.findall(str(template)))


def _is_a_mark(field: str, value: FieldValue | None) -> bool:
    """Whether the field helps to find the review of a submission whose answer was lost."""
    if field == "link":
        return _names_the_work(value)
    return value is not None and bool(str(value).strip())
