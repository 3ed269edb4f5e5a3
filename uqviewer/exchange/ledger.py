"""The durable record of what has arrived over DICOM, and of what is being sent.

`uqviewer receive` and every window that uses the same data folder share it.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError, os_reason
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.scan import Identity
from uqviewer.network_settings import Certificates, Destination
from uqviewer.review.store.access import make_file, make_folder
from uqviewer.settings import data_folder

FORMAT_VERSION = 1
WAIT_SECONDS = 20
TABLES = (
    "arrivals (id TEXT PRIMARY KEY, state TEXT NOT NULL, series_uid TEXT NOT NULL,"
    " record TEXT NOT NULL)",
    "confirmed_images (arrival TEXT NOT NULL, name TEXT NOT NULL, number INTEGER,"
    " PRIMARY KEY (arrival, name))",
    "dispatches (id TEXT PRIMARY KEY, state TEXT NOT NULL, series_uid TEXT NOT NULL,"
    " record TEXT NOT NULL)",
)
SETTINGS = ("secure_delete = ON", "synchronous = EXTRA", "fullfsync = ON")


class State(StrEnum):
    #: Images are arriving, or are waiting to be contoured.
    RECEIVED = "received"
    #: Stored, and not a scan for the model: another contrast, a dose or a structure set.
    KEPT = "kept"
    #: It may be incomplete, or its result may not leave unreviewed.
    HELD = "held"
    CONTOURED = "contoured"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Arrival(Document):
    """One received series. Times are seconds since the epoch."""

    #: A hash, by which the log names it.
    id: str
    state: State = State.RECEIVED
    #: Why it is in this state, in a sentence that names no patient. It may be empty.
    reason: str = ""
    #: Empty once the retention time has passed.
    identity: Identity = Field(repr=False)
    series_number: int | None = None
    modality: str = ""
    #: The calling AE title and its address.
    sender: str = ""
    first_received: float
    last_received: float
    #: Holds its files. The folder above it holds its study.
    folder: Path
    files: int = 0
    #: Whether the retention time has passed, so that only its state and verdict are left.
    is_purged: bool = False

    #: The kind of receiver that took it in, and the one that is now responsible for it.
    station: str = ""
    owner: str = ""
    #: Counts the connections that have brought files, so that outdated work can be recognised.
    revision: int = 0
    #: How many images its headers say that there are, or 0.
    expected_images: int = 0
    #: The most images that one connection has brought and then ended normally.
    largest_part: int = 0
    #: How many came on a connection that fell silent, and has not ended normally.
    unreleased_images: int = 0
    #: When a connection that may have been bringing more of it was lost.
    lost_connection_at: float | None = None
    #: Whether it was found fit to use, and has had no file since.
    is_usable: bool = False
    #: Why it may lack slices although it is usable, or "".
    doubt: str = ""
    #: How many files it had when it was last found whole, beyond doubt or by a person's word.
    accepted_files: int = 0
    #: How often contouring has been started since the last file came.
    attempts: int = 0

    #: The key of its `ScanRef`, once it has been contoured.
    scan_key: str = ""
    #: A hash of the images and the model, which is the same for the same result.
    result_key: str = ""
    result_folder: Path | None = None
    model: str = ""
    #: The value of a `Level`, or "" before it is contoured.
    verdict: str = ""
    #: Why its result may not leave unreviewed, or "".
    objection: str = ""
    #: The `result_key` of a result that a person has allowed to leave in spite of an objection.
    released_key: str = ""

    @property
    def study_folder(self) -> Path:
        return self.folder.parent

    @property
    def inbox_folder(self) -> Path:
        return self.folder.parent.parent

    @property
    def title(self) -> str:
        """For the log."""
        number = self.series_number
        return f"Series {number} [{self.id}]" if number is not None else f"Series [{self.id}]"


class ReviewedContours(Document):
    """Which review a dispatch is from, and in what state that was."""

    key: str
    #: By structure id.
    mask_hashes: dict[int, str]
    is_approved: bool


class Dispatch(Document):
    """Files that are to reach one destination. Its state is sending, sent or cancelled."""

    id: str
    state: State = State.SENDING
    #: What came of the last attempt, or why it was cancelled. It names no patient.
    reason: str = ""
    identity: Identity = Field(repr=False)
    destination: Destination
    own_title: str
    certificates: Certificates | None = None
    #: The SOP classes of its files.
    kinds: tuple[str, ...] = ()
    #: The files that the destination has confirmed.
    stored: tuple[str, ...] = ()
    created: float
    attempts: int = 0
    next_attempt: float = 0
    #: Set before a file goes out, since the answer can be lost after the file was stored.
    may_be_stored: bool = False
    #: For an unreviewed result that is forwarded automatically, its arrival's `result_key`.
    result_key: str = ""
    review: ReviewedContours | None = None


Record = TypeVar("Record", Arrival, Dispatch)
TABLE_OF = {Arrival: "arrivals", Dispatch: "dispatches"}


class Transaction:
    """Lists have the oldest record first."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def arrival(self, id: str) -> Arrival | None:
        return next(iter(self._select(Arrival, "id", [id])), None)

    def arrivals(self, *states: State) -> list[Arrival]:
        """Those in any of these states, or else all."""
        return self._select(Arrival, "state", states or list(State))

    def arrivals_of(self, identity: Identity) -> list[Arrival]:
        """Of this series. There are several if it came into several inboxes."""
        return self._of_series(Arrival, identity)

    def dispatch(self, id: str) -> Dispatch | None:
        return next(iter(self._select(Dispatch, "id", [id])), None)

    def dispatches(self, *states: State) -> list[Dispatch]:
        return self._select(Dispatch, "state", states or list(State))

    def dispatches_for(self, identity: Identity) -> list[Dispatch]:
        """Of contours on this series."""
        return self._of_series(Dispatch, identity)

    def put(self, record: Record) -> Record:
        self._execute(
            f"INSERT INTO {TABLE_OF[type(record)]} VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
            " SET state = excluded.state, series_uid = excluded.series_uid,"
            " record = excluded.record",
            (record.id, record.state, record.identity.series_uid, record.model_dump_json()),
        )
        return record

    def delete_dispatch(self, id: str) -> None:
        self._execute("DELETE FROM dispatches WHERE id = ?", (id,))

    def confirm_images(self, arrival_id: str, numbers: dict[str, int | None]) -> None:
        """These files, with their instance numbers, came on a connection that ended normally."""
        for name, number in numbers.items():
            self._execute(
                "INSERT OR REPLACE INTO confirmed_images VALUES (?, ?, ?)",
                (arrival_id, name, number),
            )

    def confirmed_images(self, arrival_id: str) -> dict[str, int | None]:
        """In the order in which they were last confirmed."""
        query = "SELECT name, number FROM confirmed_images WHERE arrival = ? ORDER BY rowid"
        return dict(self._execute(query, (arrival_id,)))

    def forget_images(self, arrival_id: str) -> None:
        self._execute("DELETE FROM confirmed_images WHERE arrival = ?", (arrival_id,))

    def _select(self, kind: type[Record], column: str, values: Sequence[str]) -> list[Record]:
        marks = ", ".join("?" * len(values))
        query = f"SELECT record FROM {TABLE_OF[kind]} WHERE {column} IN ({marks}) ORDER BY rowid"
        return [kind.model_validate_json(record) for (record,) in self._execute(query, values)]

    def _of_series(self, kind: type[Record], identity: Identity) -> list[Record]:
        uid = identity.series_uid
        found = self._select(kind, "series_uid", [uid]) if uid else []
        return [each for each in found if each.identity.patient.key == identity.patient.key]


class Ledger:
    """Each transaction has its own connection, so any thread may use this."""

    def __init__(self, data: Path | None = None) -> None:
        self.folder = (data or data_folder()).absolute() / "dicom"
        self.path = self.folder / "ledger.sqlite"

    def own_file(self, folder: str, name: str) -> Path:
        """A file in a folder beside the ledger, which all who share the ledger can use."""
        with self._explained():
            make_folder(self.folder)
            make_folder(self.folder / folder)
            make_file(path := self.folder / folder / name)
        return path

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """Reading a ledger that does not exist yet finds nothing, and makes no file."""
        with self._explained():
            path = self.path if self.path.exists() else ":memory:"
            with self._transaction(path, "BEGIN") as transaction:
                yield transaction

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """All of the block's changes reach the disk before it ends, or none do."""
        with self._explained():
            make_folder(self.folder)
            make_file(self.path)
            with self._transaction(self.path, "BEGIN IMMEDIATE") as transaction:
                yield transaction

    @contextmanager
    def _transaction(self, path: Path | str, begin: str) -> Iterator[Transaction]:
        with closing(sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)) as connection:
            for setting in SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UQViewerError(f"{self.path} comes from a newer release; update UQViewer.")
            if not version:
                _create_tables(connection)
            connection.execute(begin)
            yield Transaction(connection)
            connection.execute("COMMIT")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise UQViewerError(
                    f"{self.path} is damaged; restore it from a backup, or move it away."
                ) from error
            cause = os_reason(error) if isinstance(error, OSError) else error
            raise UQViewerError(
                f"Cannot use {self.folder} ({cause}); make it writable, with free space."
            ) from error


def _create_tables(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN IMMEDIATE")
    for table in TABLES:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    for table in ("arrivals", "dispatches"):
        for column in ("state", "series_uid"):
            connection.execute(f"CREATE INDEX IF NOT EXISTS {table}_{column} ON {table} ({column})")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    connection.execute("COMMIT")


def list_arrivals(data: Path | None = None) -> list[Arrival]:
    """All that has arrived in this data folder, newest first. No DICOM file is read."""
    with Ledger(data).reading() as ledger:
        return sorted(ledger.arrivals(), key=lambda each: each.last_received, reverse=True)


def received_files(patient: Patient, modality: str, data: Path | None = None) -> list[Path]:
    """The patient's received files of one modality, such as RTDOSE or RTSTRUCT, newest first."""
    return [
        path
        for arrival in list_arrivals(data)
        if arrival.modality == modality and arrival.identity.patient.is_known_to_be(patient)
        for path in sorted(arrival.folder.glob("*.dcm"))
    ]
