"""Keeps a process from loading what libraries offer and pixrelay never uses."""

import sys
from importlib import import_module


def skip_unused_extras() -> None:
    """Leave out httpx's own command line and structlog's coloured tracebacks.

    Each loads much of rich and Pygments if it can, and does without on an `ImportError`, which a
    None in `sys.modules` causes. tests/cli/test_imports.py guards this.
    """
    modules: dict[str, object] = vars(sys)["modules"]
    modules.setdefault("httpx._main", None)
    if "rich" not in modules:
        modules["rich"] = None
        try:
            import_module("structlog")
        finally:
            del modules["rich"]
