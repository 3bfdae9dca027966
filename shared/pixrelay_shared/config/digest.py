"""Names a config by a short hash, which shows whether two processes run on the same one."""

from hashlib import sha256

import msgspec
from msgspec.structs import replace

from pixrelay_shared.config.model import Config, Pixiv, Proxy, Trigger
from pixrelay_shared.config.section import Section


def config_digest(config: Config) -> str:
    """Hash the config without its secrets, and without what each process sets for itself.

    A hash of a secret would let anyone who sees it test guesses. The Pixiv login, the proxy, the
    paths, the log level and the listener come from each process's own environment.
    """
    runtime, trigger = config.scheduler_runtime, config.scheduler_runtime.trigger
    common = replace(
        config,
        log_level="info",
        pixiv=Pixiv(),
        network=replace(config.network, proxy=Proxy()),
        scheduler_runtime=replace(
            runtime, trigger=Trigger(enabled=trigger.enabled, grace_minutes=trigger.grace_minutes)
        ),
    )
    # Paths are the only values that need the hook.
    encoded = msgspec.json.encode(_masked(common), enc_hook=lambda _: None, order="deterministic")
    return sha256(encoded).hexdigest()[:12]


def _masked(value: object) -> object:
    match value:
        case Section():  # its repr hides every key that is marked as a secret
            return replace(value, **{name: _masked(each) for name, each in value.__rich_repr__()})
        case dict():
            return {key: _masked(each) for key, each in value.items()}
        case tuple():
            return tuple(map(_masked, value))
        case _:
            return value
