"""Finds the data directory, and keeps the refresh token of `login --save` in it."""

from collections.abc import Mapping
from pathlib import Path

from pixrelay.servers.endpoint import write_private
from pixrelay_shared.config import Config
from pixrelay_shared.errors import PixrelayError

_NAME = "pixiv-refresh-token"


def find_data_dir(named: Path | None, env: Mapping[str, str], config: Config) -> Path:
    chosen = named or env.get("PIXRELAY_DATA_DIR", "").strip()
    return Path(chosen or config.storage.state_directory / "pixrelay").expanduser().absolute()


def saved_token_for(named: Path | None, env: Mapping[str, str], config: Config) -> str | None:
    return read_token(find_data_dir(named, env, config))


def read_token(data_dir: Path) -> str | None:
    try:
        return (data_dir / _NAME).read_text("utf-8-sig", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise PixrelayError(
            f"cannot read {data_dir / _NAME}: {error.strerror}",
            remedy="Run as the user who saved it, or set PIXIV_REFRESH_TOKEN.",
        ) from error


def save_token(data_dir: Path, token: str) -> Path:
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        return write_private(data_dir / _NAME, f"{token}\n".encode())
    except OSError as error:
        raise PixrelayError(
            f"cannot save the token in {data_dir}: {error.strerror}",
            remedy="Put the token that was printed in PIXIV_REFRESH_TOKEN.",
        ) from error
