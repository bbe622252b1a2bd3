"""The file of a gallery: one SQLite database, for any number of threads and processes. docs/formats.md describes it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samevoice.errors import MachineError, SamevoiceError
from samevoice.io.files import check_writable, reading

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"smvc")
_PATIENCE_SECONDS = 60
_TABLES = (
    "CREATE TABLE system (name TEXT NOT NULL, fingerprint TEXT NOT NULL)",
    # An id is never used again, so a reader can tell what is new, and a writer whether somebody came between.
    "CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, voiceprint BLOB NOT NULL)",
    "CREATE TABLE vectors (space TEXT NOT NULL, id INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,"
    " vector BLOB NOT NULL, PRIMARY KEY (space, id)) WITHOUT ROWID",
    "CREATE INDEX vectors_by_id ON vectors (id)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Database:
    """In memory without a path. A missing or empty file becomes a gallery that only its owner can read."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.name = "the gallery" if path is None else os.fspath(path)
        self._path, self._lock = None if path is None else Path(path).absolute(), threading.RLock()
        if self._path is not None and not (self._path.exists() and self._path.stat().st_size):
            check_writable(self.name)
            # Not opened if it exists, since closing any descriptor of a file drops the process's locks on it.
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            self._path.chmod(0o600)
        with reading(self.name):
            self._connect()
        with self.transaction() as connection:
            is_new = not connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]
        with self.transaction(writes=is_new) as connection:
            if not connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                for statement in _TABLES:
                    connection.execute(statement)
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            application, version = connection.execute(query).fetchone()
        if application != _APPLICATION_ID:
            raise SamevoiceError(f"{self.name}: is another program's database, not a gallery; name another file")
        if version > FORMAT_VERSION:
            raise SamevoiceError(f"{self.name}: has format version {version}, which is newer; upgrade samevoice")

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """All of the block sees one state. What it wrote is on the disk when it ends."""
        if self._path and self._process != os.getpid():
            self._lock = threading.RLock()
            self._connect()  # A connection must not cross a fork.
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _connect(self) -> None:
        with self._explained():
            self._connection = sqlite3.connect(
                self._path or ":memory:", timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
            )
            # Deleted rows are overwritten. The journal is the default kind, which goes with each commit, since a
            # write-ahead log would keep them.
            for setting in ("secure_delete = ON", "foreign_keys = ON", "synchronous = EXTRA", "trusted_schema = OFF"):
                self._connection.execute(f"PRAGMA {setting}")
        self._process = os.getpid()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise SamevoiceError(f"{self.name}: cannot be used ({error}); open it again") from error
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise SamevoiceError(
                    f"{self.name}: is no gallery, or a damaged one ({error}); check the path"
                ) from error
            raise MachineError(f"{self.name}: cannot be used ({error}); check the disk and the permissions") from error


def is_database(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with reading(path), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
