"""A patient's volumes and shifts, fraction by fraction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from uqviewer.imaging.grid import Vector
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.listing import Entry
from uqviewer.review.summary import ReviewSummary


@dataclass(frozen=True)
class CoursePoint:
    #: Scans of one day share their number.
    fraction: int
    acquired: str = field(repr=False)
    is_open: bool
    approved: bool
    volumes_ml: Mapping[str, float]
    #: The target's move from this scan's prior, with the user's nudge. None if no prior was used.
    shift_mm: Vector | None
    rotation_degrees: Vector | None


def course_points(stored: Sequence[Entry], record: ReviewRecord) -> list[CoursePoint]:
    """`stored` is the store's course of this patient. The open review counts as it stands."""
    points = []
    for entry in stored:
        is_open = entry.key == record.key or entry.scan_key == record.scan.ref.key
        if summary := record.summary() if is_open else entry.summary:
            points.append(_point(entry.fraction or 1, summary, is_open))
    if not any(point.is_open for point in points):
        last = max((point.fraction for point in points), default=0)
        points.append(_point(last + 1, record.summary(), True))
    return points


def _point(fraction: int, summary: ReviewSummary, is_open: bool) -> CoursePoint:
    volumes_ml = {
        name: each.volume_ml for name, each in summary.structures.items() if each.volume_ml
    }
    facts = fraction, summary.acquired, is_open, summary.approved, volumes_ml
    prior = summary.prior
    if not (prior and prior.used):
        return CoursePoint(*facts, None, None)
    return CoursePoint(*facts, prior.nudged_shift_mm, prior.rotation_degrees)
