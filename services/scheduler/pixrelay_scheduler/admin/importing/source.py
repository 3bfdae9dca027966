"""Reads PixivFlow's SQLite file through a private copy.

SQLite cannot read a database in WAL mode without writing beside it, and `immutable=1` would hide
the newest rows. So SQLite never opens the original.
"""

import errno
import fcntl
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from pixrelay_shared.errors import PixrelayError, UsageError

_COMPANIONS = ("-wal", "-journal")
# The length and start of the bytes that SQLite's readers lock, from its file format.
_READERS_LOCK = (510, 0x40000002)
_COPY_TRIES = 3
_NAME_IT = "Name PixivFlow's database, its `storage.databasePath`: pixrelay import-pixivflow DB"
_STOP_IT = "Stop PixivFlow, and anything else that has the file open. Nothing was imported."


class Source:
    """An open copy of the PixivFlow database at `path`."""

    def __init__(self, path: Path, connection: sqlite3.Connection, *, has_wal: bool) -> None:
        self.path = path
        self._connection = connection
        self.has_wal = has_wal

    def columns(self, table: str) -> set[str]:
        found = self._connection.execute("SELECT lower(name) FROM pragma_table_info(?)", [table])
        return {_text(name) for [name] in found}

    def rows(self, table: str, *columns: str) -> Iterator[list[str]]:
        """Yield each row as trimmed text. NULL is empty, as is a column that the table lacks."""
        if present := self.columns(table):
            selected = ", ".join(name if name in present else "NULL" for name in columns)
            for row in self._connection.execute(f"SELECT {selected} FROM {table} NOT INDEXED"):
                yield [_text(value) for value in row]


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with TemporaryDirectory(prefix="pixrelay-import-") as scratch:
        copy = Path(scratch, "copy.db")
        _copy(path, copy)
        wal = _beside(copy, "-wal")
        has_wal = wal.exists() and wal.stat().st_size > 0
        try:
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = bytes  # the default raises on text that is not UTF-8
                source = Source(path, connection, has_wal=has_wal)
                if "pixiv_id" not in source.columns("downloads"):
                    problem = f"{path} is not PixivFlow's database: it has no table of downloads"
                    raise UsageError(problem, remedy=_NAME_IT)
                yield source
        except sqlite3.DatabaseError as error:
            raise _explained(path, error) from error


def _copy(path: Path, copy: Path) -> None:
    try:
        real = path.resolve(strict=True)  # SQLite keeps the -wal file beside a link's target
        if not real.is_file():
            raise UsageError(f"{path} is not a file", remedy=_NAME_IT)
        if not any(_try_copy(real, copy) for _ in range(_COPY_TRIES)):
            raise PixrelayError(f"{path} keeps changing", remedy=_STOP_IT)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"there is no file {path}", remedy=_NAME_IT) from None
    except OSError as error:
        raise PixrelayError(
            f"cannot copy {error.filename or path} to {gettempdir()}: {error.strerror}",
            remedy="Run as a user who can read it, with room for a copy in TMPDIR.",
        ) from error


def _try_copy(path: Path, copy: Path) -> bool:
    """Copy the files. Return False if they changed meanwhile, so the copies may not match."""
    with path.open("rb") as original, copy.open("wb") as duplicate:
        try:
            fcntl.lockf(original, fcntl.LOCK_SH | fcntl.LOCK_NB, *_READERS_LOCK)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):  # else the file system has no locks
                problem = f"{path} is locked by another program"
                raise PixrelayError(problem, remedy=_STOP_IT) from None
        before = _sizes_and_times(path)
        shutil.copyfileobj(original, duplicate)
        for suffix in _COMPANIONS:
            _beside(copy, suffix).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(_beside(path, suffix), _beside(copy, suffix))
        return _sizes_and_times(path) == before


def _sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    found = {}
    for suffix in ("", *_COMPANIONS):
        with suppress(FileNotFoundError):
            status = _beside(path, suffix).stat()
            found[suffix] = (status.st_size, status.st_mtime_ns)
    return found


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _explained(path: Path, error: sqlite3.DatabaseError) -> PixrelayError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        return UsageError(f"{path} is not an SQLite database", remedy=_NAME_IT)
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
        return PixrelayError(
            f"cannot work in {gettempdir()}: {error}", remedy="Set TMPDIR to a disk with room."
        )
    return PixrelayError(
        f"{path} is damaged: {error}",
        remedy="Nothing was imported. Use a backup, or save what is left and import that:\n\n"
        "  sqlite3 COPY_OF_DB .recover | sqlite3 recovered.db",
    )


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
