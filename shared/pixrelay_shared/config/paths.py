"""Resolves the storage paths by PixivFlow's rules, so that its files stay where they are."""

from os.path import normpath
from pathlib import Path

from msgspec.structs import replace

from pixrelay_shared.config.model import Storage


def resolve_storage(storage: Storage, config_file: Path) -> Storage:
    base = config_file.parent
    downloads = _at_home(storage.download_directory)
    stays_inside = _join(base.parent, downloads).is_relative_to(base.parent)
    if base.name == "config" and not downloads.is_absolute() and stays_inside:
        base = base.parent
    downloads = _join(base, downloads)
    return replace(
        storage,
        database_path=_join(base, _at_home(storage.database_path)),
        download_directory=downloads,
        illustration_directory=_under(downloads, _at_home(storage.illustration_directory)),
        novel_directory=_under(downloads, _at_home(storage.novel_directory)),
    )


def _under(downloads: Path, directory: Path) -> Path:
    if directory.is_absolute():
        directory = _join(downloads, directory)
        return directory if directory.is_relative_to(downloads) else downloads / directory.name
    if len(directory.parts) > 1 and directory.parts[0] == "downloads":
        directory = directory.relative_to("downloads")
    return _join(downloads, directory)


def _at_home(path: Path) -> Path:
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _join(base: Path, path: Path) -> Path:
    # Not `resolve`: a mounted config is often a symlink into a directory that is later replaced.
    return Path(normpath(base / path))
