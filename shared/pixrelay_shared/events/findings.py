"""Events that cache what was learnt from Pixiv, to save requests. A subject's last one counts."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event

TagSource = Literal["seed", "cooccurrence", "autocomplete"]


class ScoredTag(Struct, frozen=True, kw_only=True):
    """A tag that goes with a topic, and how closely."""

    name: str
    translated_name: str | None = None
    score: float
    works: int = 0
    """How many works of the topic's sample have it."""
    sources: tuple[TagSource, ...]


class TagsDiscovered(Event, frozen=True, kw_only=True):
    """The tags that go with a topic, best first, before a target's own limits are applied."""

    stored_as: ClassVar[str] = "pixrelay.TagsDiscovered.v1"
    topic: str
    translated_name: str | None
    tags: tuple[ScoredTag, ...]
    at: datetime


class LanguageDetected(Event, frozen=True, kw_only=True):
    """The language of a novel's text was judged."""

    stored_as: ClassVar[str] = "pixrelay.LanguageDetected.v1"
    work_id: int
    code: str | None
    """ISO 639-3, `und` if undetermined, or None for a text too short to judge."""
    at: datetime


class AiMetadataFound(Event, frozen=True, kw_only=True):
    """The metadata of an illustration's first page names an image generator."""

    stored_as: ClassVar[str] = "pixrelay.AiMetadataFound.v1"
    work_id: int
    marker: str
    rule_version: int = 1
    """Which rule found it. A finding of an earlier rule is checked again."""


class LookalikeFound(Event, frozen=True, kw_only=True):
    """An illustration's first page looks like that of a work that was sent before."""

    stored_as: ClassVar[str] = "pixrelay.LookalikeFound.v1"
    work_id: int
    picture_hash: str
    original_id: int
    distance: int


class SettingsUsed(Event, frozen=True, kw_only=True):
    """A scan ran under these settings from outside its target. Scans name them by the digest."""

    stored_as: ClassVar[str] = "pixrelay.SettingsUsed.v1"
    digest: str
    settings: dict[str, Any] | None
    """In the config file's spelling, or None if they are too large for an event."""
