"""The config file: its model, and loading it with every problem reported at once."""

from pixrelay_shared.config.dates import TOKYO, resolve_date, resolve_range
from pixrelay_shared.config.environment import read_environment
from pixrelay_shared.config.loading import DEFAULT_PATH, LoadedConfig, find_config, load_config
from pixrelay_shared.config.model import Config, LogLevel, Network, Pixiv, Proxy, Schedule, Trigger
from pixrelay_shared.config.problems import ConfigError
from pixrelay_shared.config.routes import Route
from pixrelay_shared.config.subscriptions import Subscription
from pixrelay_shared.config.targets import Blocklist, ReserveSettings, Target
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES
from pixrelay_shared.config.variables import UnsetVariable, expand

__all__ = [
    "DEFAULT_PATH",
    "TEMPLATE_VARIABLES",
    "TOKYO",
    "Blocklist",
    "Config",
    "ConfigError",
    "LoadedConfig",
    "LogLevel",
    "Network",
    "Pixiv",
    "Proxy",
    "ReserveSettings",
    "Route",
    "Schedule",
    "Subscription",
    "Target",
    "Trigger",
    "UnsetVariable",
    "expand",
    "find_config",
    "load_config",
    "read_environment",
    "resolve_date",
    "resolve_range",
]
