"""Saving, reopening, listing and deleting reviews."""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Identity
from uqviewer.inference import archive
from uqviewer.inference.prediction import Prediction
from uqviewer.review.edits import Action, Edit
from uqviewer.review.record import ReviewRecord
from uqviewer.review.review import Review
from uqviewer.review.store import encoding
from uqviewer.review.store.database import Database
from uqviewer.review.store.encoding import State
from uqviewer.review.summary import ReviewSummary
from uqviewer.settings import data_folder
from uqviewer.triage.profile import Profile

#: This much of a key names a review to people.
SHORT_KEY = 8


class Store:
    """`folder` is the user's data folder unless given. Nothing is made until it is needed."""

    def __init__(self, folder: Path | None = None) -> None:
        self.database = Database(folder or data_folder())

    def summaries(self, most: int | None = None) -> list[ReviewSummary]:
        """Newest first. No volume is read, and a damaged entry is left out."""
        if not self.database.path.exists():
            return []
        with self.database.transaction() as connection:
            rows = connection.execute(
                "SELECT summary FROM reviews ORDER BY changed DESC LIMIT ?", (most or -1,)
            ).fetchall()
        found = []
        for (text,) in rows:
            with suppress(ValueError):
                found.append(ReviewSummary.model_validate_json(text))
        return found

    def all_keys(self) -> list[str]:
        """Of every review, damaged or not."""
        if not self.database.path.exists():
            return []
        with self.database.transaction() as connection:
            return [key for (key,) in connection.execute("SELECT key FROM reviews")]

    def find(self, start_of_key: str) -> str:
        found = [key for key in self.all_keys() if key.startswith(start_of_key.strip().lower())]
        if len(found) != 1 or not start_of_key.strip():
            raise UQViewerError(
                f"{len(found) or 'No'} stored reviews have the id {start_of_key}; "
                "take one from `uqviewer reviews`."
            )
        return found[0]

    def earlier_fractions(self, record: ReviewRecord) -> list[ReviewSummary]:
        """The same patient's other reviews that have contours, newest first."""
        identity, names = record.scan.identity, [each.name for each in record.structures]
        return [
            each
            for each in (self.summaries() if identity.patient_id else [])
            if Identity(each.patient_name, each.patient_id).patient == identity.patient
            and each.key != record.key
            and list(each.structures) == names
            and any(structure.volume_ml for structure in each.structures.values())
        ]

    def contours(self, key: str) -> Review:
        """A stored review's masks and history, without its scan."""
        with self.database.transaction() as connection, _undamaged(key):
            state = _state(connection, key)
            if state is None:
                raise UQViewerError("That review has been deleted; choose another.")
            _restore(connection, key, state, review := Review(state.grid))
        return review

    def delete(self, key: str) -> None:
        with closing(self.database.claim(key)), self.database.transaction(True) as connection:
            connection.execute("DELETE FROM reviews WHERE key = ?", (key,))

    def load(self, record: ReviewRecord) -> bool:
        """Fill a new record from the store, if it is there. Returns whether it was.

        The stored profile is used if the prediction came from other weights than the record's
        profile describes.
        """
        key = record.key
        with self.database.transaction() as connection, _undamaged(key):
            state = _state(connection, key)
            if state is None:
                return False
            _restore(connection, key, state, record.review)
            stored = _value(connection, "SELECT archive FROM predictions WHERE key = ?", key)
        record.started, record.seconds = state.started, state.seconds
        record.finding_queue.accepted = set(state.accepted)
        # The contours do not depend on the prediction, so they open without it.
        with suppress(UQViewerError, ValueError):
            prediction, base = archive.from_bytes(stored or b""), record.review.base
            if base is not None and np.array_equal(prediction.labels, base):
                record.review.base = prediction.labels
                default = record.default_profile
                if default.model_sha256 != prediction.model.weights_sha256:
                    default = Profile.model_validate_json(state.default_profile)
                record.attach(prediction, default)
                if default == Profile.model_validate_json(state.default_profile):
                    record.set_profile(Profile.model_validate_json(state.profile))
        return True


class ReviewWriter:
    """Holds one review against other windows, loads it, and writes what changes.

    Without `resume` the record is already in use, and must not replace a stored review.
    """

    def __init__(self, store: Store, record: ReviewRecord, resume: bool = True) -> None:
        self._database, self._record = store.database, record
        self._lock = store.database.claim(record.key)
        try:
            self.reopened = resume and store.load(record)
            if not resume and record.key in store.all_keys():
                raise UQViewerError(
                    "The store holds an earlier review of this scan that could not be opened; "
                    "close the scan and open it again, or delete the review "
                    f"{record.key[:SHORT_KEY]}."
                )
        except UQViewerError:
            self.close()
            raise
        self._history: list[Edit] = record.review.history if self.reopened else []
        self._base: Labels | None = record.review.base if self.reopened else None
        self._archived = record.prediction if self.reopened else None
        self._state = self._present_state() if self.reopened else None

    def save(self) -> None:
        """One transaction. After a failure, the next call writes all that is still missing."""
        record, review, key = self._record, self._record.review, self._record.key
        history, state = review.history, self._present_state()
        if (state, history) == (self._state, self._history) and review.base is self._base:
            return
        same = (old is new for old, new in zip(self._history, history, strict=False))
        kept = [*same, False].index(False)
        with self._database.transaction(writing=True) as connection:
            connection.execute(
                "INSERT INTO reviews VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET "
                "changed = excluded.changed, summary = excluded.summary, state = excluded.state",
                (key, time.time(), record.summary().model_dump_json(), state.model_dump_json()),
            )
            if review.base is not None and review.base is not self._base:
                labels = encoding.labels_to_bytes(review.base)
                connection.execute("REPLACE INTO bases VALUES (?, ?)", (key, labels))
                connection.execute("DELETE FROM predictions WHERE key = ?", (key,))
            connection.execute("DELETE FROM edits WHERE key = ? AND position >= ?", (key, kept))
            connection.executemany(
                "INSERT INTO edits VALUES (?, ?, ?, ?)",
                (
                    (key, position, edit.action.value, encoding.decisions_to_bytes(edit.decisions))
                    for position, edit in enumerate(history[kept:], start=kept)
                ),
            )
        self._history, self._base, self._state = history, review.base, state

    def archiving(self) -> Callable[[], None] | None:
        """After `save`: the slow job of storing a new prediction, which any thread may do."""
        prediction, archived = self._record.prediction, self._archived
        self._archived = prediction
        return (
            partial(self._archive, prediction)
            if prediction and prediction is not archived
            else None
        )

    def _archive(self, prediction: Prediction) -> None:
        stored = archive.to_bytes(prediction)
        with self._database.transaction(writing=True) as connection:
            connection.execute("REPLACE INTO predictions VALUES (?, ?)", (self._record.key, stored))

    def close(self) -> None:
        self._lock.close()

    def _present_state(self) -> State:
        record, review = self._record, self._record.review
        return State(
            format_version=encoding.VERSION,
            grid=review.grid,
            structures=tuple(structure.name for structure in record.structures),
            started=record.started,
            seconds=record.seconds,
            has_base=review.base is not None,
            edits=len(review.history),
            done=len(review.done),
            approvals=dict(review.approvals),
            locked=tuple(sorted(review.locked)),
            accepted=tuple(sorted(record.finding_queue.accepted)),
            default_profile=record.default_profile.model_dump_json(),
            profile=record.profile.model_dump_json(),
        )


@contextmanager
def _undamaged(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise UQViewerError(
            "The stored review of this scan is damaged; restore the store from a backup, "
            f"or delete it with `uqviewer reviews --delete {key[:SHORT_KEY]}`."
        ) from error


def _value(connection: sqlite3.Connection, query: str, key: str) -> bytes | None:
    row = connection.execute(query, (key,)).fetchone()
    return row[0] if row else None


def _state(connection: sqlite3.Connection, key: str) -> State | None:
    text = _value(connection, "SELECT state FROM reviews WHERE key = ?", key)
    if not text:
        return None
    if json.loads(text)["format_version"] > encoding.VERSION:
        raise UQViewerError("This stored review comes from a newer release; update UQViewer.")
    return State.model_validate_json(text)


def _restore(connection: sqlite3.Connection, key: str, state: State, review: Review) -> None:
    rows = connection.execute(
        "SELECT action, decisions FROM edits WHERE key = ? ORDER BY position", (key,)
    )
    history = [Edit(Action(action), encoding.decisions_from_bytes(data)) for action, data in rows]
    base = _value(connection, "SELECT labels FROM bases WHERE key = ?", key)
    if (len(history), bool(base)) != (state.edits, state.has_base):
        raise ValueError("a part is missing")
    review.restore(
        encoding.labels_from_bytes(base, state.grid) if base else None, history, state.done
    )
    review.locked = set(state.locked)
    for label, approval in state.approvals.items():
        review.approve(label, approval)
