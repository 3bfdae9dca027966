"""Finds and reads the `.env` files of a config."""

import re
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from pixrelay_shared.config import pasted
from pixrelay_shared.config.formats import BadFile, read_text
from pixrelay_shared.config.problems import Findings
from pixrelay_shared.errors import UsageError


def dotenv_files(config_path: Path) -> list[Path]:
    """List the `.env` above a `config/` directory, then the one beside the config, which wins."""
    directory = config_path.absolute().parent
    above = [directory.parent / ".env"] if directory.name == "config" else []
    return [*above, directory / ".env"]


def read_dotenv(path: Path, findings: Findings) -> dict[str, str]:
    values: dict[str, str] = {}
    for binding in _bindings(path):
        # A binding starts at the blank lines before it.
        text, line = binding.original
        line += text[: len(text) - len(text.lstrip())].count("\n")
        if binding.error:
            remedy = "Write one NAME=value on each line, and close every quote."
            hint = _hint(text.strip())
            raise UsageError(f"cannot read {path}: line {line} is not valid{hint}", remedy=remedy)
        if (name := binding.key) is None:
            continue
        where = f"{path}, line {line}"
        if binding.value is None or not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            findings.warn(where, f"sets no variable{_hint(text.strip())}; write NAME=value")
        if binding.value is None:
            continue
        if values.get(name, binding.value) not in ("", binding.value):
            findings.warn(where, f"sets {name} again; the last value is used")
        # The parser takes `NAME= # comment` for a value.
        is_comment = re.match(r"[^=]*=[^\S\n]+#", text.strip())
        values[name] = "" if is_comment else binding.value
    return values


def _bindings(path: Path) -> list[Binding]:
    try:
        return list(parse_stream(StringIO(pasted.visible(read_text(path)))))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return []
    except OSError as error:
        problem = f"cannot read {path}: {error.strerror}"
        raise UsageError(problem, remedy="Let the user that runs pixrelay read it.") from None
    except BadFile as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def _hint(line: str) -> str:
    """Point at what stands where the name or its `=` should be."""
    start = re.match(r"(?:export\s+)?[\w.-]*+(?:\s*+=)?", line, re.ASCII)
    if start is None or start[0].endswith("=") or start.end() == len(line):
        return ""
    return pasted.hint(line, (start.end(), "cannot be part of a name"))
