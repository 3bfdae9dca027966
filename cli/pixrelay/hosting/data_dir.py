"""Finds the data directory, and keeps in it the refresh token that a login or Pixiv gave."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pixrelay.servers.endpoint import write_private
from pixrelay_shared.config import Config
from pixrelay_shared.errors import PixrelayError

_NAME = "pixiv-refresh-token"
_REPLACED = "pixiv-replaced-token.sha256"


def find_data_dir(named: Path | None, env: Mapping[str, str], config: Config) -> Path:
    chosen = named or env.get("PIXRELAY_DATA_DIR", "").strip()
    return Path(chosen or config.storage.state_directory / "pixrelay").expanduser().absolute()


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
    return _write(data_dir, _NAME, token)


@dataclass(frozen=True)
class TokenFile:
    """Keeps a token that Pixiv rotated, with a digest of the configured one that it replaces.

    It is read for each login to Pixiv, since another command may have met a rotation meanwhile.
    """

    data_dir: Path

    def load(self, configured: str) -> str | None:
        with suppress(OSError):
            if (self.data_dir / _REPLACED).read_bytes().strip() == _digest(configured).encode():
                return read_token(self.data_dir)
        return None

    def save(self, configured: str, rotated: str) -> None:
        # In this order, a crash in between never makes an older token pass for the new one.
        _write(self.data_dir, _NAME, rotated)
        _write(self.data_dir, _REPLACED, _digest(configured))


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def _write(data_dir: Path, name: str, line: str) -> Path:
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        return write_private(data_dir / name, f"{line}\n".encode())
    except OSError as error:
        raise PixrelayError(
            f"cannot save the token in {data_dir}: {error.strerror}",
            remedy="Let pixrelay write there, or name another place in PIXRELAY_DATA_DIR.",
        ) from error
