"""The config file: its model, and loading it with every problem reported at once."""

from pixrelay_shared.config.dates import TOKYO, resolve_date, resolve_range
from pixrelay_shared.config.environment import read_environment
from pixrelay_shared.config.loading import DEFAULT_PATH, LoadedConfig, find_config, load_config
from pixrelay_shared.config.model import (
    Config,
    Download,
    LogLevel,
    Network,
    NovelCover,
    Organization,
    Pixiv,
    PixivAccount,
    Proxy,
    ResourceGovernance,
    Schedule,
    SchedulerRuntime,
    Storage,
    Trigger,
)
from pixrelay_shared.config.problems import ConfigError, Problem
from pixrelay_shared.config.routes import Route
from pixrelay_shared.config.routes.multipart import Ack, MultipartRoute
from pixrelay_shared.config.routes.telegram import TelegramRoute
from pixrelay_shared.config.routes.webhook import WebhookRoute
from pixrelay_shared.config.targets import (
    Blocklist,
    CandidateCollection,
    CandidateSelection,
    Inventory,
    NoMatchPolicy,
    RankingMode,
    RichNovelPreview,
    SearchTarget,
    Sort,
    Strategy,
    TagRelations,
    Target,
    TargetDelivery,
    TopicDiscovery,
    TopicProfile,
)
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES
from pixrelay_shared.config.variables import UnsetVariable, expand

__all__ = [
    "DEFAULT_PATH",
    "TEMPLATE_VARIABLES",
    "TOKYO",
    "Ack",
    "Blocklist",
    "CandidateCollection",
    "CandidateSelection",
    "Config",
    "ConfigError",
    "Download",
    "Inventory",
    "LoadedConfig",
    "LogLevel",
    "MultipartRoute",
    "Network",
    "NoMatchPolicy",
    "NovelCover",
    "Organization",
    "Pixiv",
    "PixivAccount",
    "Problem",
    "Proxy",
    "RankingMode",
    "ResourceGovernance",
    "RichNovelPreview",
    "Route",
    "Schedule",
    "SchedulerRuntime",
    "SearchTarget",
    "Sort",
    "Storage",
    "Strategy",
    "TagRelations",
    "Target",
    "TargetDelivery",
    "TelegramRoute",
    "TopicDiscovery",
    "TopicProfile",
    "Trigger",
    "UnsetVariable",
    "WebhookRoute",
    "expand",
    "find_config",
    "load_config",
    "read_environment",
    "resolve_date",
    "resolve_range",
]
