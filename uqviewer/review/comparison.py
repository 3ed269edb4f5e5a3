"""The contours under review beside others: a reference, or an earlier fraction's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.boxes import Box, bounding_box, box_grid, joined
from uqviewer.imaging.structures import Structure
from uqviewer.review.review import Review

DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))


@dataclass(frozen=True)
class Difference:
    """Of the present contour, counted from the other."""

    dice: float
    volume_change_ml: float
    #: LPS. None if either contour is empty.
    centre_shift_mm: tuple[float, float, float] | None

    @property
    def shift_text(self) -> tuple[str, str]:
        """How far the centre has moved, and which way."""
        if self.centre_shift_mm is None:
            return "", ""
        return f"{math.hypot(*self.centre_shift_mm):.1f} mm", shift_words(self.centre_shift_mm)


def shift_words(shift_mm: Sequence[float]) -> str:
    """Such as "3.0 left, 4.0 anterior". Empty if there is no shift to speak of."""
    moves = zip(shift_mm, DIRECTIONS, strict=True)
    return ", ".join(f"{abs(mm):.1f} {ways[mm > 0]}" for mm, ways in moves if abs(mm) >= 0.05)


@dataclass(frozen=True, eq=False)
class Comparison:
    name: str = field(repr=False)
    #: The model's structures, on the grid of the review.
    labels: Labels = field(repr=False)
    box: Box
    #: The whole set that they come from, if that lies on the review's grid and can be adopted.
    structures: Sequence[Structure] = field(default=(), repr=False)
    #: By label, for contours from another scan: their volumes there, which moving them could cut.
    volumes_ml: Mapping[int, float] = field(default_factory=dict)

    def difference(self, review: Review, label: int) -> Difference | None:
        """None if neither has the structure."""
        box = joined(self.box, review.box(label))
        own, other = review.within(label, box), self.labels[box] == label
        if not (own.any() or other.any()):
            return None
        shift, grid = None, box_grid(review.grid, box)
        if own.any() and other.any():
            here, there = (np.argwhere(mask).mean(axis=0) for mask in (own, other))
            x, y, z = (grid.to_patient_mm(here) - grid.to_patient_mm(there)).tolist()
            shift = x, y, z
        other_ml = self.volumes_ml.get(label, np.count_nonzero(other) * grid.voxel_ml)
        change_ml = np.count_nonzero(own) * grid.voxel_ml - other_ml
        return Difference(volume_dice(own, other), float(change_ml), shift)


def compare(
    review: Review, labels: Labels, name: str, structures: Sequence[Structure] = ()
) -> Comparison:
    """With contours on the review's own grid."""
    if labels.shape != review.grid.shape:
        raise UQViewerError(
            f"The contours have shape {labels.shape} and the scan {review.grid.shape}; "
            "resample them onto the scan's grid."
        )
    return Comparison(name, labels, bounding_box(labels), structures)
