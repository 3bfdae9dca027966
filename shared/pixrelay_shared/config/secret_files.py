"""Reads a secret variable from the file that `NAME_FILE` names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pixrelay_shared.config import pasted
from pixrelay_shared.config.formats import BadFile, read_text
from pixrelay_shared.errors import UsageError

SECRET_VARIABLES = (
    "PIXIV_REFRESH_TOKEN",
    "PIXIV_CLIENT_ID",
    "PIXIV_CLIENT_SECRET",
    "SCHEDULER_TRIGGER_TOKEN",
    "PIXIVFLOW_REFETCH_TOKEN",
    "PIXRELAY_ADMIN_TOKEN",
    "PIXRELAY_READ_TOKEN",
    "PIXRELAY_NATS_URL",
    "PIXRELAY_NATS_PASSWORD",
    "PIXRELAY_DATABASE_URL",
    "PGPASSWORD",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    *("all_proxy", "ALL_PROXY", "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"),
)
"""The variables that pixrelay reads by itself and that may hold a secret."""
OPTIONAL_SECRET = "PIXRELAY_READ_TOKEN"
"""The shipped manifests name its file, which a deployment without readers lacks."""


def is_own_setting(name: str) -> bool:
    """Whether pixrelay alone interprets the variable, so that quotes cannot be part of it."""
    others = ("PORT", "SSL_CERT_FILE", "NO_PROXY", "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY")
    is_own = name.startswith(("PIXIV_", "PIXRELAY_")) or name.upper() in others
    free_text = ("PIXRELAY_ADMIN_TOKEN", "PIXRELAY_READ_TOKEN", "PIXRELAY_NATS_PASSWORD")
    return is_own and name not in free_text


def mend_variable(name: str, value: str) -> str:
    if name.endswith("_FILE") and (path := pasted.unquoted(value)).startswith("~/"):
        return str(Path(path).expanduser())  # no shell has seen a value in `.env`
    is_plain = is_own_setting(name) or name.endswith("_FILE")
    return pasted.mended(name, value, may_have_quotes=not is_plain)


def secret_files(env: Mapping[str, str], named: Iterable[str]) -> dict[str, Path]:
    """Find the file of each secret variable that has one. `named` are those in the config.

    No other `NAME_FILE` is read, because many programs have variables that end so.
    """
    paths = {name: env.get(f"{name}_FILE", "").strip() for name in (*SECRET_VARIABLES, *named)}
    return {name: Path(path) for name, path in paths.items() if path}


def read_secret(name: str, path: Path) -> str:
    try:
        text = read_text(path)
    except (OSError, BadFile) as error:
        if name == OPTIONAL_SECRET and isinstance(error, FileNotFoundError):
            return ""
        cause = error.strerror if isinstance(error, OSError) else error
        # Anything else may be the secret itself, put in the wrong variable.
        shown = f"{path}, which" if path.is_absolute() else "the file that"
        raise UsageError(
            f"cannot read {shown} {name}_FILE names: {cause}",
            remedy=f"Set {name}_FILE to the path of a file that pixrelay's user can read.",
        ) from None
    if "\0" in text:
        remedy = "Write the secret into it as text."
        raise UsageError(f"the file that {name}_FILE names is binary", remedy=remedy)
    return mend_variable(name, text.strip())
