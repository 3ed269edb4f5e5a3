"""The store's file: its tables, version, transactions and locks."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.review.store.access import make_file, make_folder

VERSION = 2
#: For another program to let go of the file.
WAIT_SECONDS = 10.0
SCHEMA = (
    """TABLE patients (
        id INTEGER PRIMARY KEY, id_key TEXT NOT NULL, patient_id TEXT NOT NULL,
        patient_name TEXT NOT NULL, note TEXT)""",
    "INDEX patients_by_id ON patients (id_key)",
    # Version 1 kept neither key nor UIDs, so a migrated scan lacks them until it is opened.
    """TABLE scans (
        id INTEGER PRIMARY KEY, patient INTEGER NOT NULL REFERENCES patients, key TEXT UNIQUE,
        series_uid TEXT, voxels_sha256 TEXT, acquired TEXT NOT NULL)""",
    "INDEX scans_by_patient ON scans (patient)",
    """TABLE reviews (
        key TEXT PRIMARY KEY, scan INTEGER NOT NULL REFERENCES scans,
        format_version INTEGER NOT NULL, model_structures TEXT NOT NULL, lineage TEXT NOT NULL,
        has_work INTEGER NOT NULL, changed REAL NOT NULL, contours_sha256 TEXT NOT NULL,
        state TEXT NOT NULL, summary TEXT NOT NULL)""",
    "INDEX reviews_by_scan ON reviews (scan)",
    "INDEX reviews_by_structures ON reviews (model_structures)",
    """TABLE approvals (
        review TEXT NOT NULL REFERENCES reviews ON DELETE CASCADE, structure INTEGER NOT NULL,
        approval TEXT NOT NULL, PRIMARY KEY (review, structure))""",
    """TABLE parts (
        review TEXT NOT NULL REFERENCES reviews ON DELETE CASCADE, name TEXT NOT NULL,
        content BLOB NOT NULL, PRIMARY KEY (review, name))""",
    """TABLE deliveries (
        review TEXT NOT NULL REFERENCES reviews ON DELETE CASCADE, contours_sha256 TEXT NOT NULL,
        approved INTEGER NOT NULL, destination TEXT NOT NULL, time REAL NOT NULL)""",
    """TABLE pins (
        patient INTEGER PRIMARY KEY REFERENCES patients ON DELETE CASCADE, title TEXT NOT NULL,
        reference BLOB NOT NULL)""",
)
SETTINGS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    # Deleting the journal is what commits. EXTRA flushes that too, or a power cut could undo it.
    "synchronous = EXTRA",
    # Without this, macOS leaves the data in the drive's cache.
    "fullfsync = ON",
)

#: Differs whenever the file has been written to, replaced or removed.
Stamp = tuple[int, ...]


class OpenElsewhere(UQViewerError):
    def __init__(self) -> None:
        super().__init__("This review is open in another window; close it there first.")


class OlderVersion(Exception):
    """The file must be migrated before it is used."""


class Database:
    """Each transaction has its own connection, so any thread may use this, and any file at `path`
    is seen as it is now."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def stamp(self) -> Stamp:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def exists(self) -> bool:
        with self.explained():
            return self.path.exists()

    @contextmanager
    def transaction(
        self, writing: bool = False, version: int = VERSION
    ) -> Iterator[sqlite3.Connection]:
        """All of the block's changes reach the disk before it returns, or none do."""
        with self.explained(), closing(self._connect(self.path, WAIT_SECONDS)) as connection:
            for setting in SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            if _version(connection) == 0:
                _create(connection)
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if _version(connection) > VERSION:
                raise UQViewerError(
                    f"The stored reviews in {self.path.parent} come from a newer release; "
                    "update UQViewer."
                )
            if _version(connection) < version:
                raise OlderVersion
            yield connection
            connection.execute("COMMIT")

    def claim(self, name: str, wait_seconds: float = 0) -> sqlite3.Connection:
        """The sole right to one review or task, until this is closed or the process dies."""
        with self.explained():
            lock = self._connect(self.path.with_name(f"{name}.lock"), wait_seconds)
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

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the faults of the disk and of SQLite into messages."""
        folder = self.path.parent
        try:
            yield
        except PermissionError as error:
            raise UQViewerError(
                f"Cannot use {folder} (permission denied); make it writable. If another account "
                "owns it, that account can share it with `uqviewer reviews --share GROUP`."
            ) from error
        except OSError as error:
            raise UQViewerError(
                f"Cannot use {folder} ({os_reason(error)}); make it writable, with free space."
            ) from error
        except sqlite3.Error as error:
            code = error_code(error)
            if code == sqlite3.SQLITE_FULL:
                message = f"The disk that holds {folder} is full; free some space."
            elif code == sqlite3.SQLITE_BUSY:
                message = f"Another program keeps {self.path} locked; let it finish, or close it."
            elif code in DAMAGE_CODES:
                message = f"{self.path} is damaged; restore it from a backup, or move it away."
            else:
                message = f"Cannot use {folder} ({error}); make it writable, with free space."
            raise UQViewerError(message) from error

    def _connect(self, path: Path, wait_seconds: float) -> sqlite3.Connection:
        make_folder(path.parent)
        make_file(path)
        return sqlite3.connect(path, wait_seconds, isolation_level=None, check_same_thread=False)


DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _create(connection: sqlite3.Connection) -> None:
    # Deleting a review then gives its space back.
    connection.execute("PRAGMA auto_vacuum = FULL")
    connection.execute("BEGIN IMMEDIATE")
    # Another window may have got there first.
    if _version(connection) == 0:
        for definition in SCHEMA:
            connection.execute(f"CREATE {definition}")
        connection.execute(f"PRAGMA user_version = {VERSION}")
    connection.execute("COMMIT")
