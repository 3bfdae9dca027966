"""Reads a secret variable from the file that `NAME_FILE` names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pixrelay_shared.config.formats import BadFile, read_text
from pixrelay_shared.errors import UsageError

SECRET_VARIABLES = (
    "PIXIV_REFRESH_TOKEN",
    "PIXIV_CLIENT_ID",
    "PIXIV_CLIENT_SECRET",
    "SCHEDULER_TRIGGER_TOKEN",
    "PIXIVFLOW_REFETCH_TOKEN",
    "PIXRELAY_ADMIN_TOKEN",
    "PIXRELAY_NATS_URL",
    "PIXRELAY_DATABASE_URL",
    "PGPASSWORD",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    *("all_proxy", "ALL_PROXY", "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"),
)
"""The variables that pixrelay reads by itself and that may hold a secret."""


def secret_files(env: Mapping[str, str], named: Iterable[str]) -> dict[str, Path]:
    """Find the file of each secret variable that has one. `named` are those in the config.

    No other `NAME_FILE` is read, because many programs have variables that end so.
    """
    paths = {name: env.get(f"{name}_FILE", "").strip() for name in (*SECRET_VARIABLES, *named)}
    return {name: Path(path) for name, path in paths.items() if path}


def read_secret(name: str, path: Path) -> str:
    try:
        return read_text(path).strip()
    except (OSError, BadFile) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(
            f"cannot read the file that {name}_FILE names: {cause}",
            remedy=f"Set {name}_FILE to the path of a file that pixrelay's user can read.",
        ) from None
