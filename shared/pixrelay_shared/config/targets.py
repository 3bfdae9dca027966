"""The config's targets: what to pick, and where it goes.

Targets are stored in events with their defaults omitted, so never change a default here.
"""

import re
from typing import Annotated, Literal, Self

from msgspec import field
from msgspec.structs import replace

from pixrelay_shared.config.addresses import KIND_NAMES, AddressKind, parse_address
from pixrelay_shared.config.dates import is_day, is_span, tidy_date
from pixrelay_shared.config.section import (
    IDENTIFIER,
    NOT_EMPTY,
    Fraction,
    Headers,
    Section,
    Shape,
    Text,
    Timeout,
    Url,
    Within,
)
from pixrelay_shared.events.findings import TagSource
from pixrelay_shared.events.values import FieldValue, WorkType

Mode = Literal["search", "ranking", "topic", "artists", "following", "bookmarks", "related"]
Source = Literal["work", "novel_series", "manga_series", "user"] | Mode
SearchTarget = Literal["partial_match_for_tags", "exact_match_for_tags", "title_and_caption"]
Sort = Literal["date_desc", "date_asc", "popular_desc"]
RankingMode = Literal[
    "day",
    "week",
    "month",
    "day_male",
    "day_female",
    "day_ai",
    "week_original",
    "week_rookie",
    "day_r18",
    "day_male_r18",
    "day_female_r18",
    "week_r18",
    "week_r18g",
]

SCAN_LIMIT = Within(1, 100, "clamp")
_DAY = Shape(is_day, "a date as YYYY-MM-DD, TODAY or YESTERDAY", tidy_date)
_START = Shape(
    lambda value: is_day(value) or is_span(value),
    "a date as YYYY-MM-DD, TODAY, YESTERDAY, LAST_7_DAYS, LAST_30_DAYS or LAST_N_DAYS:n",
    tidy_date,
)
_POSITIVE = Within(1)


def _id_in(text: str, *kinds: AddressKind) -> str:
    """Return the id in an address of one of these kinds. Other text is only tidied."""
    if (address := parse_address(text)) and address.kind in kinds:
        return str(address.id)
    # A spreadsheet's export writes the id 1234 as 1234.0.
    return re.sub(r"^(\d+)\.0$", r"\1", text.strip())


def _id_of(kind: AddressKind) -> Shape:
    is_number = re.compile(r"[-+.\d][-+.\d_eE]*").fullmatch
    return Shape(is_number, f"the id or address of {KIND_NAMES[kind]}", lambda t: _id_in(t, kind))


class TagRelations(Section, frozen=True, kw_only=True):
    """Which related tags a topic may use."""

    allow: tuple[Text, ...] = ()
    deny: tuple[Text, ...] = ()
    allow_sources: tuple[TagSource, ...] = ("seed", "cooccurrence", "autocomplete")


class TopicDiscovery(Section, frozen=True, kw_only=True):
    """How the tags related to a topic are found."""

    max_tags: Annotated[int, Within(1, 40)] = 12
    sample_works: Annotated[int, Within(10, 200)] = 100
    cache_days: Annotated[int, Within(1, 90)] = 7
    min_score: Fraction = 0.22
    refresh: bool = False
    include_r18: bool = False
    match_translated_names: bool = False
    related_tags: Literal["always", "when_seed_insufficient", "never"] = "always"
    seed_tier: Literal["off", "on"] = "off"
    tag_relations: TagRelations = TagRelations()


class CandidateCollection(Section, frozen=True, kw_only=True):
    """How many works are gathered from a topic's tags."""

    max_per_tag: Annotated[int, Within(5, 100)] = 40
    max_candidates: Annotated[int, Within(20, 500)] = 250
    min_metadata_score: Annotated[float, Within(0, 3)] = 0.35


class CandidateSelection(Section, frozen=True, kw_only=True):
    """The tags that a work must have, and those that raise its rank."""

    required_tags: tuple[Text, ...] = ()
    preferred_tags: tuple[Text, ...] = ()
    preferred_tag_boost: Fraction = 0.25
    match_translated_names: bool = False


class NoMatchPolicy(Section, frozen=True, kw_only=True):
    """What to do when a target finds nothing."""

    lookback_days: Annotated[int, Within(0, 7)] = 0
    notify: bool = False


class Strategy(Section, frozen=True, kw_only=True):
    """The weights by which the reserve is ordered."""

    freshness_weight: Fraction = 0.4
    popularity_weight: Fraction = 0.3


class ReserveSettings(Section, frozen=True, kw_only=True):
    """The settings of the reserve, which keeps spare works for later slots."""

    enabled: bool = False
    fallback: bool = True
    max_age_days: Annotated[int, Within(1, 365)] = 30
    reserve_size: Annotated[int, Within(1, 365), Within(1, 100, "clamp")] = 20


class TopicProfile(Section, frozen=True, kw_only=True):
    """A topic's own tags, ranking and reserve."""

    primary: Annotated[tuple[Text, ...], NOT_EMPTY] = ()
    related: tuple[Text, ...] = ()
    strategy: Strategy | None = None
    inventory: ReserveSettings = ReserveSettings()


class RichNovelPreview(Section, frozen=True, kw_only=True):
    """The service that publishes an illustrated novel as a web page."""

    url: Url
    headers: Headers = field(default_factory=dict)
    timeout_ms: Timeout = 60_000
    field: Text = "novel_preview_url"


class TargetDelivery(Section, frozen=True, kw_only=True):
    """The routes that get a target's works, and the fields that it overrides."""

    target: str | None = None
    targets: Annotated[tuple[Text, ...], NOT_EMPTY] = ()
    fields: dict[str, FieldValue] = field(default_factory=dict)
    rich_novel_preview: RichNovelPreview | None = None


def _blocked_id(text: str, before_id: str, *kinds: AddressKind) -> str:
    """Read an address amid any text too, since a block that is missed lets works through."""
    text = _id_in(text, *kinds)
    link = re.search(rf"pixiv\.net/\S*?(?:{before_id})(\d+)", text)
    return link[1] if link else text


def _is_link(text: str) -> bool:
    return bool(parse_address(text) or re.search(r"pixiv\.(?:net|me)/", text))


_ARTIST = Shape(
    lambda text: text and not _is_link(text),
    "an artist's id, address or name",
    lambda text: _blocked_id(text, r"users/|member\.php\?id=", "user"),
    only_warns=_is_link,
)
_WORK = Shape(
    re.compile(r"[1-9][0-9]*").fullmatch,
    "a work's id or address",
    lambda text: _blocked_id(text, r"artworks/|illust_id=|show\.php\?id=", "illustration", "novel"),
    only_warns=_is_link,
)


class Blocklist(Section, frozen=True, kw_only=True):
    """Artists, tags, words and works that are never picked."""

    artists: tuple[Annotated[str, _ARTIST], ...] = ()
    tags: tuple[Text, ...] = ()
    title_words: tuple[Text, ...] = ()
    works: tuple[Annotated[str, _WORK], ...] = ()
    artist_cooldown_days: Annotated[float | None, Within(0, 365)] = None


class SupplyWarning(Section, frozen=True, kw_only=True):
    """When to warn that a target is running out of works."""

    notify_under_days: Annotated[int | None, Within(0, 45)] = None


class LearnFromReviews(Section, frozen=True, kw_only=True):
    """Whether candidates are tried in the order of their chance of being published."""

    enabled: bool | None = None


class Target(Section, frozen=True, kw_only=True):
    """What to pick on Pixiv, and where it goes."""

    id: Annotated[str | None, IDENTIFIER] = None
    type: WorkType
    mode: Mode = "search"
    limit: Annotated[int | None, Within(1), Within(None, 1000, "keep")] = None
    candidate_scan_limit: Annotated[int | None, SCAN_LIMIT] = None

    illust_id: Annotated[int | None, _id_of("illustration"), _POSITIVE] = None
    novel_id: Annotated[int | None, _id_of("novel"), _POSITIVE] = None
    series_id: Annotated[int | None, _id_of("novel_series"), _POSITIVE] = None
    manga_series_id: Annotated[int | None, _id_of("manga_series"), _POSITIVE] = None
    user_id: Annotated[int | None, _id_of("user"), _POSITIVE] = None
    user_ids: tuple[Annotated[int, _id_of("user"), _POSITIVE], ...] = ()
    bookmark_label: Annotated[str | None, Shape(bool, "a label", str.strip)] = None
    private_bookmarks: bool = False
    related_to: tuple[Annotated[int, _id_of("illustration"), _POSITIVE], ...] = ()

    tag: str | None = None
    tag_relation: Literal["and", "or"] = "and"
    search_target: SearchTarget = "partial_match_for_tags"
    sort: Sort = "date_desc"
    random: bool = False
    start_date: Annotated[str | None, _START] = None
    end_date: Annotated[str | None, _DAY] = None

    ranking_mode: RankingMode = "day"
    ranking_date: Annotated[str, _DAY] = "TODAY"
    filter_tag: str | None = None

    topic: str | None = None
    date: Annotated[str, _DAY] = "YESTERDAY"
    topic_discovery: TopicDiscovery = TopicDiscovery()
    topic_profile: TopicProfile | None = None
    candidate_collection: CandidateCollection = CandidateCollection()
    candidate_selection: CandidateSelection = CandidateSelection()
    no_match_policy: NoMatchPolicy = NoMatchPolicy()

    r18: bool = False
    include_manga: bool = True
    exclude_ai: bool = field(default=False, name="excludeAI")
    ai_metadata_check: bool = False
    min_bookmarks: Annotated[int | None, Within(0, None, "keep")] = None
    max_page_count: Annotated[int | None, Within(0, None, "keep")] = None  # 0 is no cap

    language_filter: Literal["chinese", "non-chinese"] | None = None
    language_candidate_limit: Annotated[int, Within(1, 100)] = 20
    strict_language_filter: bool = False
    detect_language: bool = True

    blocklist: Blocklist = Blocklist()
    supply_forecast: SupplyWarning = SupplyWarning()
    learn_from_reviews: LearnFromReviews = LearnFromReviews()

    storage_mode: Literal["persistent", "cache"] = "persistent"
    delivery: TargetDelivery = TargetDelivery()

    @property
    def routes(self) -> tuple[str, ...]:
        """The routes that get its works. The first also gets its notices."""
        if self.storage_mode == "persistent":
            return ()
        names = self.delivery.targets or (self.delivery.target or "",)
        return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))

    @property
    def source(self) -> Source:
        """Where its works come from. As in PixivFlow, an id overrides that program's modes."""
        if self.mode not in ("search", "ranking", "topic"):
            return self.mode
        if self.illust_id or self.novel_id:
            return "work"
        if self.series_id:
            return "novel_series"
        if self.manga_series_id:
            return "manga_series"
        return "user" if self.user_id else self.mode

    @property
    def is_feed(self) -> bool:
        """Whether it sends what is new since it last ran."""
        return self.source in ("artists", "following")

    @property
    def chooses_by_rank(self) -> bool:
        """Whether it takes the best of many, and not a whole list in its order or works by lot."""
        return self.source in ("search", "ranking", "topic", "related") and not self.random

    @property
    def names_its_works(self) -> bool:
        return self.source in ("work", "novel_series", "manga_series")

    @property
    def topic_name(self) -> str | None:
        """`topic`, else the first primary tag of its profile."""
        primary = self.topic_profile.primary if self.topic_profile else ()
        return self.topic or next(iter(primary), None)

    @property
    def search_text(self) -> str:
        """What it types into Pixiv's search. Empty if its works come from elsewhere."""
        return {"search": self.tag, "ranking": self.filter_tag}.get(self.source) or ""

    @property
    def label(self) -> str:
        """What it looks for, as directory names and messages show it. May be empty."""
        series_id = self.series_id or self.manga_series_id
        direct = {"illust": self.illust_id, "novel": self.novel_id, "series": series_id}
        for kind, pixiv_id in direct.items():
            if pixiv_id is not None:
                return f"{kind}-{pixiv_id}"
        return self.filter_tag or self.tag or self.topic_name or ""

    def without_secrets(self) -> Self:
        """The form to store in an event: the preview's URL and headers stay in the config."""
        if (preview := self.delivery.rich_novel_preview) is None:
            return self
        blanked = replace(preview, url="", headers={})
        return replace(self, delivery=replace(self.delivery, rich_novel_preview=blanked))
