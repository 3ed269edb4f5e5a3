"""Reading and writing one review's rows."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.dose import DoseSource
from uqviewer.imaging.masks import EMPTY
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures
from uqviewer.review.approval import Approval
from uqviewer.review.record import review_key
from uqviewer.review.state import ReviewState
from uqviewer.review.store.database import VERSION
from uqviewer.review.store.encoding import APPROVAL, StoredContours, unpack_contours
from uqviewer.review.store.parts import Fetch, unpack

#: This much of a key names a review to people.
SHORT_KEY = 8
#: Where a version 1 store stays if some review in it could not be migrated.
KEPT_VERSION_1 = "reviews-version-1.sqlite"


class StoredState(Document):
    """The part that names all the others."""

    contours: StoredContours
    model_structures: ModelStructures
    started: datetime
    seconds: float
    frame_uid: str = ""
    seen_slices: tuple[int, ...] = ()
    prior: PriorUse | None = None
    carries: dict[int, PriorUse] = {}  # noqa: RUF012 (pydantic copies it)
    dose: DoseSource | None = None
    #: These four are names of parts. The contours open even if one of them no longer does.
    default_profile: str
    profile: str
    prediction: str | None
    image: str | None = None


class ReviewRow(NamedTuple):
    key: str
    scan: int
    format_version: int
    #: The model's names for its structures, as JSON.
    model_structures: str
    #: Set when the review is begun. Another review of the same scan has another.
    lineage: str
    has_work: bool
    changed: float
    contours_sha256: str
    #: The name of the StoredState's part.
    state: str
    summary: str


@dataclass(frozen=True)
class StoredReview:
    """It reads its parts on demand, so it lasts only as long as its transaction."""

    row: ReviewRow
    state: StoredState
    approvals: Mapping[int, Approval]
    fetch: Fetch

    def contours(self) -> ReviewState:
        return unpack_contours(self.state.contours, self.approvals, self.fetch)


def contours_sha256(mask_hashes: Mapping[int, str]) -> str:
    """One hash for a structure set, from each mask's by id. Empty structures do not count."""
    filled = sorted(pair for pair in mask_hashes.items() if pair[1] != EMPTY.sha256)
    return hashlib.sha256(json.dumps(filled).encode()).hexdigest()


def read_row(connection: Connection, key: str) -> ReviewRow | None:
    row = connection.execute("SELECT * FROM reviews WHERE key = ?", (key,)).fetchone()
    return ReviewRow(*row) if row else None


def rows_of_scan(connection: Connection, scan: Scan) -> list[ReviewRow]:
    """A scan has a review for each list of model structures. The last changed comes first."""
    # A migrated review is known only by its own key, which its list of structures went into.
    lists = connection.execute("SELECT DISTINCT model_structures FROM reviews").fetchall()
    keys = [review_key(scan, json.loads(names)) for (names,) in lists]
    rows = connection.execute(
        f"SELECT * FROM reviews WHERE key IN ({', '.join('?' * len(keys))}) "
        "OR scan IN (SELECT id FROM scans WHERE key = ?) ORDER BY changed DESC",
        (*keys, scan.ref.key),
    )
    return [ReviewRow(*row) for row in rows]


@contextmanager
def reading_review(connection: Connection, key: str) -> Iterator[StoredReview]:
    """What goes wrong in decoding it within the block is reported as damage."""
    row = read_row(connection, key)
    if row is None:
        raise UQViewerError("That review has been deleted; choose another.")
    require_known_format(row)
    try:
        fetch = partial(_part, connection, key)
        state = StoredState.model_validate_json(unpack(fetch, row.state))
        approvals = {
            id: APPROVAL.validate_json(text) for id, text in _approvals(connection, key).items()
        }
        yield StoredReview(row, state, approvals, fetch)
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise UQViewerError(
            "The stored review of this scan is damaged; restore the store from a backup, "
            f"or delete it with `uqviewer reviews --delete {key[:SHORT_KEY]}`."
        ) from error


def require_known_format(row: ReviewRow) -> None:
    if row.format_version > VERSION:
        raise UQViewerError("This stored review comes from a newer release; update UQViewer.")
    if row.format_version < VERSION:
        raise UQViewerError(
            f"The stored review of this scan was damaged before the upgrade, and is still in "
            f"{KEPT_VERSION_1}; to start anew, delete it with "
            f"`uqviewer reviews --delete {row.key[:SHORT_KEY]}`."
        )


def write_review(
    connection: Connection,
    row: ReviewRow,
    approvals: Mapping[int, Approval],
    parts: Mapping[str, bytes],
) -> None:
    """Make the store hold exactly this, whatever it holds now. What is right is not rewritten."""
    key = row.key
    if read_row(connection, key) != row:
        updates = ", ".join(f"{name} = excluded.{name}" for name in ReviewRow._fields[1:])
        connection.execute(
            f"INSERT INTO reviews VALUES ({', '.join('?' * len(row))}) "
            f"ON CONFLICT (key) DO UPDATE SET {updates}",
            row,
        )
    texts = {id: APPROVAL.dump_json(each).decode() for id, each in approvals.items()}
    if _approvals(connection, key) != texts:
        connection.execute("DELETE FROM approvals WHERE review = ?", (key,))
        connection.executemany(
            "INSERT INTO approvals VALUES (?, ?, ?)", ((key, *pair) for pair in texts.items())
        )
    stored = dict(connection.execute("SELECT name, content FROM parts WHERE review = ?", (key,)))
    connection.executemany(
        "DELETE FROM parts WHERE review = ? AND name = ?",
        ((key, name) for name, content in stored.items() if parts.get(name) != content),
    )
    connection.executemany(
        "INSERT INTO parts VALUES (?, ?, ?)",
        ((key, name, content) for name, content in parts.items() if stored.get(name) != content),
    )


def _approvals(connection: Connection, key: str) -> dict[int, str]:
    query = "SELECT structure, approval FROM approvals WHERE review = ?"
    return dict(connection.execute(query, (key,)))


def _part(connection: Connection, key: str, name: str) -> bytes | None:
    query = "SELECT content FROM parts WHERE review = ? AND name = ?"
    row = connection.execute(query, (key, name)).fetchone()
    return row[0] if row else None
