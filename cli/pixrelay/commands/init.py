"""`pixrelay init`: a first config, and the file for its secrets."""

import os
import re
import shlex
from importlib.resources import files
from pathlib import Path
from secrets import token_urlsafe
from typing import Literal

from pixrelay_shared.config import DEFAULT_PATH, find_config
from pixrelay_shared.config.routes.discord import COPY_THE_URL
from pixrelay_shared.errors import UsageError

_PIXIV = """\
# Secrets for pixrelay. Keep this file out of version control.

# The OAuth refresh token of the Pixiv account that searches and downloads.
PIXIV_REFRESH_TOKEN=
"""
_TELEPOST = """
# Where TelePost's API listens, such as http://127.0.0.1:8080
TELEPOST_API_BASE_URL=

# Send /gen_token to your TelePost bot. The token starts with tp_.
TELEPOST_TOKEN=

# For TelePost's refetch and recover buttons, give TelePost this same variable, and set its
# PIXIVFLOW_REFETCH_BASE_URL to pixrelay's address, such as http://127.0.0.1:8090
PIXIVFLOW_REFETCH_TOKEN={refetch_token}

# For an outside clock that calls POST /internal/schedules/ID/run.
SCHEDULER_TRIGGER_TOKEN={trigger_token}
"""
_TELEGRAM = """
# Send /newbot to @BotFather, and make the bot an administrator of your channel.
TELEGRAM_BOT_TOKEN=

# The channel's @name. For a private channel or a group, the link of any message in it.
TELEGRAM_CHAT_ID=

# Change this only for a Bot API server of your own.
TELEGRAM_API_BASE_URL=https://api.telegram.org
"""
_DISCORD = f"""
# In Discord: {COPY_THE_URL}
DISCORD_WEBHOOK_URL=
"""
DOTENV = _PIXIV + _TELEPOST

Receiver = Literal["telepost", "telegram", "discord"]
_STARTERS: dict[Receiver, tuple[str, str]] = {
    "telepost": ("starter.jsonc", DOTENV),
    "telegram": ("starter_telegram.jsonc", _PIXIV + _TELEGRAM),
    "discord": ("starter_discord.jsonc", _PIXIV + _DISCORD),
}
_NEXT_STEPS = """
Next:
  1. In {dotenv}, set {variables}.
  2. In {config_file}, choose your tag and time.
  3. Check both:        pixrelay config check{option}
  4. Send one work:     pixrelay run{option}
  5. Run the schedule:  pixrelay up{option}"""


def init(
    directory: Path = Path(),
    /,
    *,
    to: Receiver = "telepost",
    config: Path | None = None,
    force: bool = False,
) -> int:
    """Write a config that sends one illustration a day, and a .env to fill in.

    Parameters
    ----------
    directory
        Where to write config/standalone.config.json and .env.
    to
        Where works go: to TelePost for review, or straight to a Telegram or Discord channel.
    config
        Write the config here instead. The .env goes where that config looks for it.
    force
        Overwrite the config and the .env if they exist.
    """
    config_file = config or directory / DEFAULT_PATH
    if config_file.suffix.lower() in (".yaml", ".yml", ".toml"):
        raise UsageError(
            f"init writes JSON, but {config_file} would be read as another format",
            remedy="Give --config a name that ends in .json.",
        )
    if os.path.lexists(config_file) and not force:
        raise UsageError(
            f"{config_file} already exists; nothing was written",
            remedy="Name another directory, or overwrite it and its .env with --force.",
        )
    dotenv = _dotenv_for(config_file, directory)
    keep_dotenv = os.path.lexists(dotenv) and not force
    starter, secrets = _STARTERS[to]

    try:
        config_file.parent.mkdir(parents=True, exist_ok=True)
        if not keep_dotenv:
            tokens = {name: token_urlsafe(24) for name in ("refetch_token", "trigger_token")}
            _write_private(dotenv, secrets.format(**tokens))
        config_file.write_bytes(files("pixrelay.commands").joinpath(starter).read_bytes())
    except OSError as error:
        raise UsageError(
            f"cannot write {error.filename or config_file}: {error.strerror}",
            remedy="Name a directory that you can write to.",
        ) from None

    print(f"Wrote {config_file}")
    print(f"Kept {dotenv}, which already exists" if keep_dotenv else f"Wrote {dotenv}")
    is_default = find_config(config_file, {}) == find_config(None, os.environ)
    option = "" if is_default else f" --config {shlex.quote(str(config_file))}"
    variables = _to_set(secrets, with_presets=keep_dotenv)
    steps = _NEXT_STEPS.format(
        dotenv=dotenv, variables=variables, config_file=config_file, option=option
    )
    print(steps)
    return 0


def _to_set(secrets: str, *, with_presets: bool) -> str:
    """List the variables that a starter needs. A .env that was kept lacks the preset ones too."""
    lines = re.findall(r"^(\w+)=(http\S+)?$", secrets, re.MULTILINE)
    *first, last = (
        f"{name}={preset}" if preset else name
        for name, preset in lines
        if with_presets or not preset
    )
    return f"{', '.join(first)} and {last}"


def _dotenv_for(config_file: Path, directory: Path) -> Path:
    """Choose `directory`, where compose reads it too, unless the config would miss it there."""
    beside = find_config(config_file, {}).parent
    searched = (beside, beside.parent) if beside.name == "config" else (beside,)
    found_there = Path(os.path.normpath(directory.absolute())) in searched
    return (directory if found_there else config_file.parent) / ".env"


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")
    path.chmod(0o600)
