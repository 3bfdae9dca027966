"""The blocks of the config. An attribute is the snake_case of its key, and times are in ms."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from msgspec import field

from pixrelay_shared.config.alerts import Alerts
from pixrelay_shared.config.routes import Route
from pixrelay_shared.config.section import (
    IDENTIFIER,
    SECRET,
    ZONE,
    Delay,
    NonNegative,
    Positive,
    Section,
    Shape,
    Text,
    Timeout,
    Within,
)
from pixrelay_shared.config.subscriptions import Subscription
from pixrelay_shared.config.targets import (
    SCAN_LIMIT,
    Blocklist,
    LearnFromReviews,
    SupplyWarning,
    Target,
)
from pixrelay_shared.events.values import ROUTE_LANES, Lane, Language

LogLevel = Literal["debug", "info", "warn", "error"]
Organization = Literal[
    "flat",
    "byAuthor",
    "byTag",
    "byAuthorAndTag",
    "byDate",
    "byDay",
    "byDownloadDate",
    "byDownloadDay",
    "byDateAndAuthor",
    "byDayAndAuthor",
    "byDownloadDateAndAuthor",
    "byDownloadDayAndAuthor",
]

_RUN_TIMEOUT = Within(1000, None, "keep", floor=1)
_NAMESPACE = Shape(
    re.compile(r"[a-z0-9][a-z0-9-]{0,31}").fullmatch,
    "1 to 32 lower-case letters, digits or -, starting with a letter or digit",
)
_LANGUAGES = Shape(
    re.compile(
        r"(?:[A-Za-z]{2,3}(?:-[A-Za-z0-9]{2,8})*(?: ?; ?q=[01][.0-9]*)?(?:, ?|$))+"
    ).fullmatch,
    "a language code such as en, ja or zh-CN",
    lambda text: text.strip().replace("_", "-"),
)


class Pixiv(Section, frozen=True, kw_only=True):
    """The Pixiv login."""

    refresh_token: Annotated[str | None, SECRET] = None
    # The pair that Pixiv's app ships with. It identifies the app, not an account.
    client_id: Text = "MOBrBDS8blbauoSck0ZfDbtuzpyT"
    client_secret: Annotated[Text, SECRET] = "lsACyCD94FhDUtGTXi3QzcFE2uU1hqtDaKeqrdwj"
    device_token: Annotated[str, SECRET] = "pixiv"
    user_agent: Text = "PixivIOSApp/7.19.1 (iOS 16.7.2; iPhone12,8)"
    accept_language: Annotated[str, _LANGUAGES] = "en"
    account_id: Text = "default"


class Proxy(Section, frozen=True, kw_only=True):
    """The proxy for outgoing requests."""

    enabled: bool = False
    host: str | None = None
    port: int | None = None
    protocol: Literal["http", "https", "socks4", "socks5"] = "http"
    username: Annotated[str | None, SECRET] = None
    password: Annotated[str | None, SECRET] = None

    @property
    def url(self) -> str | None:
        """None when disabled. It holds the password, so never log it."""
        if not (self.enabled and self.host):
            return None
        login = ""
        if self.username:
            login = f"{quote(self.username, safe='')}:{quote(self.password or '', safe='')}@"
        host = f"[{self.host.strip('[]')}]" if ":" in self.host else self.host
        return f"{self.protocol}://{login}{host}:{self.port}"


class Network(Section, frozen=True, kw_only=True):
    """The proxy, and the timeouts, retries, pacing and budget of requests to Pixiv."""

    timeout_ms: Annotated[int, Within(1000, 300_000, "keep", floor=1)] = 30_000
    retries: Annotated[int, Within(0, 10, "keep")] = 3
    retry_delay: Delay = 1000
    request_pacing_ms: Delay = 1000
    remember_listings: bool = True
    daily_request_budget: Annotated[int | None, Within(1)] = None
    proxy: Proxy = Proxy()


class Storage(Section, frozen=True, kw_only=True):
    """Where files are kept. The loader makes every path absolute."""

    database_path: Path = Path("data/pixiv-downloader.db")
    download_directory: Path = Path("downloads")
    illustration_directory: Path = Path("illustrations")
    novel_directory: Path = Path("novels")
    illustration_organization: Organization = "flat"
    novel_organization: Organization = "flat"
    cache_retention_days: Annotated[float, Within(0)] = 14
    cache_max_size_mb: Annotated[float, Within(0)] = field(default=0, name="cacheMaxSizeMB")
    thumbnails: bool = True
    thumbnails_max_size_mb: Annotated[float, Within(1)] = field(
        default=256, name="thumbnailsMaxSizeMB"
    )

    @property
    def state_directory(self) -> Path:
        return self.database_path.parent


class NovelCover(Section, frozen=True, kw_only=True):
    """What to do with a novel's cover that could not be classified."""

    unknown: Literal["skip", "keep"] = "skip"
    probe_failed: Literal["skip", "keep"] = "skip"


class Download(Section, frozen=True, kw_only=True):
    """How works are downloaded."""

    concurrency: Annotated[int, Within(1, 10, "keep")] = 3
    dynamic_concurrency: bool = True
    min_concurrency: Annotated[int, Within(1, None, "keep")] = 1
    request_delay: Annotated[int, Within(0, None, "keep")] = 500
    max_retries: Annotated[int, Within(0, 10, "keep")] = 3
    retry_delay: Delay = 2000
    timeout: Timeout = 60_000
    candidate_scan_limit: Annotated[int | None, SCAN_LIMIT] = None
    max_fallback_stages: Annotated[int, Within(0, 10, "clamp")] = 3
    materialization_policy: Literal["eager", "on-demand"] = "eager"
    novel_cover: NovelCover = NovelCover()
    asset_namespace: Annotated[str, _NAMESPACE] = "pixiv"


class Schedule(Section, frozen=True, kw_only=True):
    """When targets run. The loader fills in `name`, and an enabled one has a valid `cron`."""

    id: Annotated[str, IDENTIFIER]
    name: str = ""
    target_ids: tuple[Text, ...] = ()
    enabled: bool = False
    cron: str | None = None
    timezone: Annotated[str, ZONE] = "UTC"
    timeout: Annotated[int, _RUN_TIMEOUT] = 1_800_000
    progress_timeout_ms: Annotated[int | None, Within(1, None, "keep")] = None
    max_executions: Annotated[int | None, Within(1, None, "keep")] = None
    max_consecutive_failures: Annotated[int | None, Within(1, None, "keep")] = None
    min_interval: Annotated[int, Within(0, None, "keep")] = 0
    failure_retry_delay: Annotated[int, Within(0, None, "keep")] = 0


class LegacyScheduler(Section, frozen=True, kw_only=True):
    """The `scheduler` block, which the loader turns into the schedule `default`."""

    enabled: bool = False
    cron: str = "0 3 * * *"
    timezone: Annotated[str, ZONE] = "Asia/Shanghai"
    timeout: Annotated[int, _RUN_TIMEOUT] = 1_800_000
    progress_timeout_ms: Annotated[int | None, Within(1, None, "keep")] = None
    max_executions: Annotated[int | None, Within(1)] = None
    max_consecutive_failures: Annotated[int | None, Within(1)] = None
    min_interval: NonNegative = 0
    failure_retry_delay: NonNegative = 0


class Trigger(Section, frozen=True, kw_only=True):
    """The HTTP listener through which schedules are triggered."""

    enabled: bool = False
    host: Text = "0.0.0.0"
    port: Annotated[int, Within(1, 65535)] = 8090
    token: Annotated[str | None, SECRET] = None
    grace_minutes: Positive = 90


class AccountLimits(Section, frozen=True, kw_only=True):
    """The limits of one Pixiv account."""

    max_concurrency: Annotated[int, Within(1, 16)] = 1


class ResourceGovernance(Section, frozen=True, kw_only=True):
    """The limits of the Pixiv accounts, by account id."""

    pixiv_accounts: dict[str, AccountLimits] = field(default_factory=dict)


class SchedulerRuntime(Section, frozen=True, kw_only=True):
    """How the scheduler process runs."""

    mode: Literal["internal", "external"] = "internal"
    catch_up_missed_runs: bool = True
    watch_config: bool = True
    reload_debounce_ms: Annotated[int, Within(100)] = 500
    queue_limit: Annotated[int, Within(0, 100)] = 8
    queued_timeout_ms: Annotated[int, Within(60_000, None, "default")] = 1_800_000
    stall_timeout_ms: Annotated[int, Within(60_000, None, "default")] = 900_000
    exit_when_idle: bool = False
    idle_grace_ms: NonNegative = 600_000
    max_lifetime_ms: Positive = 10_800_000
    resource_governance: ResourceGovernance = ResourceGovernance()
    trigger: Trigger = Trigger()


class DeliverySettings(Section, frozen=True, kw_only=True):
    """The routes by name, which the file calls `targets`, and the waits between attempts."""

    targets: dict[str, Route] = field(default_factory=dict)
    delete_after_delivery: bool = True
    outbox_retry_base_ms: NonNegative = 30_000
    outbox_retry_max_ms: NonNegative = 21_600_000

    @property
    def followed(self) -> list[str]:
        """The names of the routes whose reviews are followed."""
        return [name for name, route in self.targets.items() if route.follow_days]


class NearDuplicates(Section, frozen=True, kw_only=True):
    """Whether to skip pictures that look like earlier ones."""

    enabled: bool = False
    max_distance: Annotated[int | None, Within(0, 64)] = None


class SupplyForecast(SupplyWarning, frozen=True, kw_only=True):
    """The forecast of how long each target will find works."""

    window_days: Annotated[int, Within(3, 90)] = 14


class Audit(Section, frozen=True, kw_only=True):
    """Whether the log is sealed each day."""

    daily_seal: bool = True


class Config(Section, frozen=True, kw_only=True):
    """The whole config file."""

    log_level: LogLevel = "info"
    language: Language = "zh"
    initial_delay: Delay = 0
    pixiv: Pixiv = Pixiv()
    network: Network = Network()
    storage: Storage = Storage()
    download: Download = Download()
    schedules: tuple[Schedule, ...] = ()
    scheduler_runtime: SchedulerRuntime = SchedulerRuntime()
    delivery: DeliverySettings = field(default_factory=DeliverySettings)
    subscriptions: tuple[Subscription, ...] = ()
    alerts: Alerts = Alerts()
    blocklist: Blocklist = Blocklist()
    near_duplicates: NearDuplicates = NearDuplicates()
    supply_forecast: SupplyForecast = SupplyForecast()
    learn_from_reviews: LearnFromReviews = LearnFromReviews()
    audit: Audit = Audit()
    targets: tuple[Target, ...]

    def schedule(self, id: str) -> Schedule | None:
        return next((schedule for schedule in self.schedules if schedule.id == id), None)

    def subscription(self, id: str) -> Subscription | None:
        """The subscription that has this id, or else the one that had it."""
        current = (each for each in self.subscriptions if each.id == id)
        renamed = (each for each in self.subscriptions if each.renamed_from == id)
        return next(current, None) or next(renamed, None)

    @property
    def lanes(self) -> list[tuple[str, Lane]]:
        """The lanes of every route and subscription."""
        of_routes = [(name, lane) for name in self.delivery.targets for lane in ROUTE_LANES]
        return [*of_routes, *((each.id, "event") for each in self.subscriptions)]

    def targets_of(self, schedule: Schedule | None) -> dict[str, Target]:
        """A schedule's targets (None: all) in file order, by cell id: the id, else `#<n>`."""
        wanted = schedule.target_ids if schedule else ()
        return {
            target.id or f"#{position}": target
            for position, target in enumerate(self.targets, start=1)
            if not wanted or target.id in wanted
        }

    def learns(self, target: Target) -> bool:
        """Whether the target's candidates are ordered by what its reviewers have published."""
        own = target.learn_from_reviews.enabled
        is_enabled = self.learn_from_reviews.enabled if own is None else own
        return bool(is_enabled and target.routes and target.chooses_by_rank)

    def targets_using(self, route: str) -> list[Target]:
        return [target for target in self.targets if route in target.routes]

    @property
    def pixiv_concurrency(self) -> int:
        """How many runs may use the Pixiv account at once."""
        accounts = self.scheduler_runtime.resource_governance.pixiv_accounts
        return accounts.get(self.pixiv.account_id, AccountLimits()).max_concurrency
