"""What lists show of the stored reviews. No volume is read."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import NamedTuple

from pydantic import Field, ValidationError

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.scan import Scan
from uqviewer.review.record import review_key
from uqviewer.review.store.database import VERSION
from uqviewer.review.summary import ReviewSummary

NEWER, DAMAGED = "From a newer release", "Damaged"
LONGEST_NOTE = 4000


class Note(Document):
    """What a physician wants known at each of a patient's fractions."""

    text: str = Field(repr=False)
    login: str = Field(repr=False)
    time: datetime


class Delivery(NamedTuple):
    destination: str
    #: Whether every structure was approved when it left.
    approved: bool


@dataclass(frozen=True)
class Entry:
    """One stored review, whether or not this release can read it."""

    key: str
    patient: Patient
    acquired: str = field(repr=False)
    changed: datetime
    has_work: bool
    #: Counts the days on which the patient has stored scans. None for a patient without an ID.
    fraction: int | None
    #: Both are empty for a migrated review that has not been opened since.
    scan_key: str
    series_uid: str = field(repr=False)
    #: None where there is a `problem`, which is NEWER or DAMAGED.
    summary: ReviewSummary | None
    problem: str
    #: The last time that the present contours were sent.
    delivery: Delivery | None
    note: Note | None

    @property
    def state(self) -> str:
        return self.summary.state if self.summary else self.problem

    def require_scan(self, scan: Scan) -> None:
        """Refuse what now lies where the review's scan was, unless it is that very scan."""
        names = self.summary.model_structures if self.summary else ()
        if scan.ref.key == self.scan_key or review_key(scan, names) == self.key:
            return
        if not scan.identity.patient.may_be(self.patient):
            what = "another patient's scan"
        elif self.series_uid and self.series_uid == scan.identity.series_uid:
            what = "the same series with other images, so some have been added, lost or changed"
        else:
            what = "another scan"
        raise UQViewerError(
            f"{scan.identity.source or 'Its place'} now holds {what}. The review stays stored; "
            "open the scan that was reviewed, and the review follows."
        )


def read_entries(connection: Connection, patient: int | None = None) -> list[Entry]:
    """Of one patient's row, or else of all. The last changed comes first."""
    rows = connection.execute(
        """SELECT reviews.key, patient, acquired, scan, patient_id, patient_name, changed, has_work,
            scans.key, series_uid, format_version, summary, note, contours_sha256
        FROM reviews JOIN scans ON scans.id = scan JOIN patients ON patients.id = patient"""
        + ("" if patient is None else f" WHERE patient = {patient:d}")
    ).fetchall()
    query = "SELECT review, contours_sha256, destination, approved FROM deliveries ORDER BY time"
    sent = {(key, sha): Delivery(to, bool(ok)) for key, sha, to, ok in connection.execute(query)}
    days: dict[int, set[tuple[str, int]]] = defaultdict(set)
    for _, row, acquired, scan, *_ in rows:
        days[row].add(_day(acquired, scan))
    fractions = {row: {day: n for n, day in enumerate(sorted(d), 1)} for row, d in days.items()}
    entries = []
    for key, row, acquired, scan, id, name, changed, has_work, *rest in rows:
        scan_key, series_uid, version, text, note, contours = rest
        summary, problem = _summary(version, text)
        who = Patient(summary.patient_id, summary.patient_name) if summary else Patient(id, name)
        entries.append(
            Entry(
                key,
                who,
                acquired,
                datetime.fromtimestamp(changed, UTC).astimezone(),
                bool(has_work),
                fractions[row][_day(acquired, scan)] if who.id_key else None,
                scan_key or "",
                series_uid or "",
                summary,
                problem,
                sent.get((key, contours)),
                read_note(note),
            )
        )
    return sorted(entries, key=lambda entry: entry.changed, reverse=True)


def in_course_order(entries: list[Entry]) -> list[Entry]:
    """The readable reviews of one patient as they were acquired, with one for each scan."""
    best = {
        entry.scan_key or entry.key: entry
        for entry in sorted(entries, key=lambda each: (each.has_work, each.changed))
        if entry.summary
    }
    return sorted(best.values(), key=lambda each: (each.fraction, each.acquired, each.changed))


def read_note(stored: str | None) -> Note | None:
    try:
        return Note.model_validate_json(stored) if stored else None
    except ValidationError:
        return None


def _day(acquired: str, scan: int) -> tuple[str, int]:
    """A scan without a date counts as a day of its own, in the order in which it was stored."""
    return acquired[:10], 0 if acquired else scan


def _summary(version: int, text: str) -> tuple[ReviewSummary | None, str]:
    if version != VERSION:
        return None, NEWER if version > VERSION else DAMAGED
    try:
        return ReviewSummary.model_validate_json(text), ""
    except ValidationError as error:
        unknown = ("extra_forbidden", "unexpected_keyword_argument", "enum", "literal_error")
        return None, NEWER if any(each["type"] in unknown for each in error.errors()) else DAMAGED
