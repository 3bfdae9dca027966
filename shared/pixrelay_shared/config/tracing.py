"""Reads the OpenTelemetry variables that turn tracing on, without importing OpenTelemetry."""

from collections.abc import Mapping
from importlib.util import find_spec

from pixrelay_shared.config.problems import Problem
from pixrelay_shared.config.section import is_http_url

_PACKAGES = ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http")


def is_tracing_on(env: Mapping[str, str]) -> bool:
    return _is_wanted(env) and tracing_problem(env) is None


def tracing_problem(env: Mapping[str, str]) -> Problem | None:
    """Say why no spans can be sent, although the environment asks for them.

    It is a warning, because a cluster may give these variables to every container.
    """
    if not _is_wanted(env):
        return None
    name, endpoint = _setting(env, "ENDPOINT")
    if not all(map(_is_installed, _PACKAGES)):
        remedy = "In the checkout, run: .venv/bin/pip install -c constraints.txt -e '.[otel]'"
        return Problem(name, f"is set, but tracing needs pixrelay's `otel` extra. {remedy}")
    if not is_http_url(endpoint):
        return Problem(name, "is not an http(s) URL, so tracing is off. Write http://HOST:4318")
    name, protocol = _setting(env, "PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        remedy = "Set it to http/protobuf, and name the collector's HTTP port, usually 4318"
        return Problem(name, f"is {protocol!r}, so tracing is off. {remedy}")
    return None


def _is_wanted(env: Mapping[str, str]) -> bool:
    is_disabled = env.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    exporters = env.get("OTEL_TRACES_EXPORTER", "").strip().lower() or "otlp"
    return bool(_setting(env, "ENDPOINT")[1]) and "otlp" in exporters and not is_disabled


def _setting(env: Mapping[str, str], suffix: str) -> tuple[str, str]:
    """Return the variable that counts, and its value. The one for traces wins."""
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}")
    return next(((n, value) for n in names if (value := env.get(n, "").strip())), (names[1], ""))


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:  # its parent is missing
        return False
