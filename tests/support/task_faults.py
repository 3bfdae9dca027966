"""Puts a fault into a real service, where no outside event can cause it."""

import os
from textwrap import dedent

LIST_MODULES_AT_EXIT = """
    import atexit, sys

    atexit.register(lambda: print("modules:", *sys.modules, file=sys.stderr))
"""


def with_code(directory, code):
    """Return the environment in which a service runs `code` before anything else."""
    (directory / "sitecustomize.py").write_text(dedent(code))
    paths = filter(None, [str(directory), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths)}
