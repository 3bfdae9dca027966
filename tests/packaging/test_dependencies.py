"""pyproject.toml declares what the source imports, with bounds that constraints.txt meets."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = [
    ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]
# zoneinfo reads tzdata where the system has no zones, and Apprise needs PySocks for a SOCKS proxy.
NEVER_IMPORTED = {"tzdata", "pysocks"}


def by_name(lines):
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}


DECLARED = by_name(PYPROJECT["project"]["dependencies"])
DECLARED |= by_name(PYPROJECT["project"]["optional-dependencies"]["otel"])


def imports(path):
    """Yield the top-level name of each import, those inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Import(names=names):
                yield from (each.name.partition(".")[0] for each in names)
            case ast.ImportFrom(module=module, level=0):
                yield module.partition(".")[0]


def test_the_dependencies_are_exactly_what_the_source_imports():
    modules = {name for each in PACKAGES for path in each.rglob("*.py") for name in imports(path)}
    modules -= {*sys.stdlib_module_names, "_typeshed", *(each.name for each in PACKAGES)}

    providers = packages_distributions()
    imported = set()
    for name in modules:  # several distributions fill the package `opentelemetry`
        candidates = set(map(canonicalize_name, providers.get(name, [name])))
        imported |= candidates & DECLARED.keys() or candidates

    assert imported == DECLARED.keys() - NEVER_IMPORTED


def test_each_dependency_has_a_lower_bound_and_a_pin_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = by_name(line for line in lines if not line.startswith("#"))

    for name, bounds in DECLARED.items():
        [pin] = pins[name]
        assert any(bound.operator == ">=" for bound in bounds), name
        assert pin.version in bounds, name
