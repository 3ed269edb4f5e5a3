"""The store's file: its place, tables, version and locks."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason

VERSION = 1
WAIT_SECONDS = 20
# Large values have tables of their own, since SQLite rewrites a whole row to change part of it.
TABLES = (
    "reviews (key TEXT PRIMARY KEY, changed REAL NOT NULL, summary TEXT NOT NULL,"
    " state TEXT NOT NULL)",
    "bases (key TEXT PRIMARY KEY REFERENCES reviews ON DELETE CASCADE, labels BLOB NOT NULL)",
    "predictions (key TEXT PRIMARY KEY REFERENCES reviews ON DELETE CASCADE,"
    " archive BLOB NOT NULL)",
    "edits (key TEXT NOT NULL REFERENCES reviews ON DELETE CASCADE, position INTEGER NOT NULL,"
    " action TEXT NOT NULL, decisions BLOB NOT NULL, PRIMARY KEY (key, position))",
)
SETTINGS = ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL")


class OpenElsewhere(UQViewerError):
    def __init__(self) -> None:
        super().__init__("This review is open in another window; close it there first.")


class Database:
    """Each transaction has its own connection, so any thread may use this."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "reviews" / "reviews.sqlite"

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """All of the block's changes reach the disk before it returns, or none do."""
        with self._explained(), closing(self._connect(self.path, WAIT_SECONDS)) as connection:
            for setting in SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            if self._version(connection) == 0:
                self._create(connection)
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection
            connection.execute("COMMIT")

    def claim(self, key: str) -> sqlite3.Connection:
        """The sole right to write one review, until this is closed or the process dies."""
        with self._explained():
            lock = self._connect(self.path.with_name(f"{key}.lock"), 0)
            try:
                # With no journal it writes nothing, so a full disk cannot refuse it.
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                lock.close()
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise OpenElsewhere from error
                raise
            return lock

    def _connect(self, path: Path, wait_seconds: float) -> sqlite3.Connection:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any handle on a file drops the process's locks on it, so none is opened twice.
        if not path.exists():
            path.touch(mode=0o600)
        return sqlite3.connect(path, wait_seconds, isolation_level=None, check_same_thread=False)

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise UQViewerError(
                f"The stored reviews in {self.path.parent} come from a newer release; "
                "update UQViewer."
            )
        return version

    def _create(self, connection: sqlite3.Connection) -> None:
        # Deleting a review then gives its space back.
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("BEGIN IMMEDIATE")
        for table in TABLES:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        connection.execute(f"PRAGMA user_version = {VERSION}")
        connection.execute("COMMIT")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        folder = self.path.parent
        try:
            yield
        except OSError as error:
            raise UQViewerError(
                f"Cannot use {folder} ({os_reason(error)}); make it writable, with free space."
            ) from error
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_FULL:
                message = f"The disk that holds {folder} is full; free some space."
            elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                message = f"{self.path} is damaged; restore it from a backup, or move it away."
            else:
                message = f"Cannot use {folder} ({error}); make it writable, with free space."
            raise UQViewerError(message) from error
