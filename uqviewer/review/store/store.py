"""Opening, listing and deleting reviews, and what is kept for a patient's course."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

from uqviewer.errors import UQViewerError
from uqviewer.imaging.counting import CountProgress
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Structure
from uqviewer.inference.prediction import Prediction
from uqviewer.review.approval import login_name, now
from uqviewer.review.record import ReviewRecord
from uqviewer.review.review import Review
from uqviewer.review.store import listing, patients, priors
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.listing import LONGEST_NOTE, Entry, Note
from uqviewer.review.store.migration import MigratingDatabase
from uqviewer.review.store.priors import StoredPrior
from uqviewer.review.store.reviews import SHORT_KEY, contours_sha256, read_row, reading_review
from uqviewer.review.store.writer import ReviewWriter
from uqviewer.review.summary import ReviewSummary
from uqviewer.settings import Site, data_folder
from uqviewer.triage.profile import Profile

__all__ = ["SHORT_KEY", "Store"]


class Store:
    """`folder` is the user's data folder unless given. Nothing is made until it is needed.

    Any thread may use it. A call waits while another program has the file locked.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or data_folder())
        self.database = MigratingDatabase(self.folder / "reviews" / "reviews.sqlite")

    def entries(self, progress: CountProgress | None = None) -> list[Entry]:
        """Every review, also the damaged and those from a newer release. Newest first.

        `progress` hears of the migration, if the store is of an earlier version.
        """
        if not self.database.exists():
            return []
        if progress:
            self.database.upgrade(progress)
        with self.database.transaction() as connection:
            return listing.read_entries(connection)

    def summaries(self, most: int | None = None) -> list[ReviewSummary]:
        """Of the reviews that this release can read, newest first. No volume is read."""
        return [entry.summary for entry in self.entries() if entry.summary][:most]

    def find(self, start_of_key: str) -> str:
        start = start_of_key.strip().lower()
        found = [entry.key for entry in self.entries() if entry.key.startswith(start)]
        if len(found) != 1 or not start:
            raise UQViewerError(
                f"{len(found) or 'No'} stored reviews have the id {start_of_key}; "
                "take one from `uqviewer reviews`."
            )
        return found[0]

    def contours(self, key: str) -> Review:
        """A stored review's structures, history and approvals, without its scan."""
        with self.database.transaction() as connection, reading_review(connection, key) as stored:
            return Review.from_state(stored.contours())

    def delete(self, key: str) -> None:
        with closing(self.database.claim(key)), self.database.transaction(True) as connection:
            if row := read_row(connection, key):
                connection.execute("DELETE FROM reviews WHERE key = ?", (key,))
                patients.drop_scan_if_unused(connection, row.scan)

    def writer(self) -> ReviewWriter:
        """For one review. Close it to let other windows have that review."""
        return ReviewWriter(self.database)

    def keep_prediction(
        self, scan: Scan, prediction: Prediction, profile: Profile, site: Site | None = None
    ) -> str:
        """Store it as a review, unless that is open or has been worked on. Returns the key."""
        record = ReviewRecord(scan, prediction.model.structures, profile, site)
        with suppress(OpenElsewhere), closing(self.writer()) as writer:
            writer.open(record, record.key)
            if not record.has_work:
                record.take_prediction(prediction, profile)
                writer.save(record.snapshot())
        return record.key

    def mark_sent(
        self, key: str, mask_hashes: Mapping[int, str], destination: str, approved: bool
    ) -> None:
        """The review counts as sent for as long as its masks, by id, have these hashes."""
        with self.database.transaction(writing=True) as connection:
            connection.execute(
                "INSERT INTO deliveries SELECT key, ?, ?, ?, ? FROM reviews WHERE key = ?",
                (contours_sha256(mask_hashes), approved, destination, time.time(), key),
            )

    def course(self, patient: Patient) -> list[Entry]:
        """The patient's reviews in order of acquisition, one for each scan. Each has a summary."""
        with self.database.transaction() as connection:
            row = patients.find_patient(connection, patient)
            entries = [] if row is None else listing.read_entries(connection, row)
        return listing.in_course_order(entries)

    def earlier_fractions(self, record: ReviewRecord) -> list[ReviewSummary]:
        """The same patient's other scans that have contours, newest first."""
        return [
            entry.summary
            for entry in reversed(self.course(record.scan.identity.patient))
            if entry.summary
            and record.key != entry.key
            and record.scan.ref.key != entry.scan_key
            and any(structure.volume_ml for structure in entry.summary.structures.values())
        ]

    def prior_for(self, scan: Scan) -> StoredPrior | None:
        """The pinned reference, or else the last earlier review with an approved target."""
        with self.database.transaction() as connection:
            return priors.find_prior(connection, scan)

    def prior(self, key: str) -> StoredPrior:
        with self.database.transaction() as connection:
            query = (
                "SELECT patient FROM reviews JOIN scans ON scans.id = scan WHERE reviews.key = ?"
            )
            for (patient,) in connection.execute(query, (key,)).fetchall():
                (entry,) = (e for e in listing.read_entries(connection, patient) if e.key == key)
                return priors.prior_of_review(connection, entry)
        raise UQViewerError("That review has been deleted; choose another.")

    def pin(
        self,
        scan: Scan,
        structures: Sequence[Structure],
        title: str,
        model_structures: Sequence[Structure] = (),
    ) -> None:
        """Make these contours the prior of every later scan of this scan's patient."""
        reference = priors.reference_to_bytes(scan, structures, model_structures)
        with self.database.transaction(writing=True) as connection:
            row = _known_patient(connection, scan.identity.patient)
            connection.execute("REPLACE INTO pins VALUES (?, ?, ?)", (row, title, reference))

    def pinned(self, patient: Patient) -> str:
        """The title of the patient's pinned reference, or ""."""
        return self._of_patient("SELECT title FROM pins WHERE patient = ?", patient)

    def unpin(self, patient: Patient) -> None:
        with self.database.transaction(writing=True) as connection:
            row = patients.find_patient(connection, patient)
            connection.execute("DELETE FROM pins WHERE patient = ?", (row,))
            patients.drop_patient_if_unused(connection, row)

    def note(self, patient: Patient) -> Note | None:
        return listing.read_note(
            self._of_patient("SELECT note FROM patients WHERE id = ?", patient)
        )

    def set_note(self, patient: Patient, text: str) -> None:
        """It replaces the patient's note. Empty text removes it."""
        if len(text) > LONGEST_NOTE:
            raise UQViewerError(f"A note holds up to {LONGEST_NOTE:,} characters; shorten it.")
        note = Note(text=text.strip(), login=login_name(), time=now())
        with self.database.transaction(writing=True) as connection:
            row = _known_patient(connection, patient)
            stored = note.model_dump_json() if note.text else None
            connection.execute("UPDATE patients SET note = ? WHERE id = ?", (stored, row))
            patients.drop_patient_if_unused(connection, row)

    def notes(self) -> list[tuple[Patient, Note]]:
        """Of every patient who has one."""
        if not self.database.exists():
            return []
        with self.database.transaction() as connection:
            query = "SELECT patient_id, patient_name, note FROM patients WHERE note IS NOT NULL"
            rows = connection.execute(query).fetchall()
        return [(Patient(*who), note) for *who, text in rows if (note := listing.read_note(text))]

    def _of_patient(self, query: str, patient: Patient) -> str:
        if not self.database.exists():
            return ""
        with self.database.transaction() as connection:
            row = connection.execute(
                query, (patients.find_patient(connection, patient),)
            ).fetchone()
        return str(row[0] or "") if row else ""


def _known_patient(connection: Connection, patient: Patient) -> int:
    if not patient.id_key:
        raise UQViewerError(
            "This scan has no patient ID, so nothing can follow the patient to the next one; "
            "open it from DICOM files that have one."
        )
    return patients.add_patient(connection, patient)
