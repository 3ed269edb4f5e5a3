"""The contours under review beside others: a reference, or an earlier fraction's."""

import math
from dataclasses import dataclass, field

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.alignment import carry_labels, centre_mm, fit_rigidly
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.boxes import Box, bounding_box, box_grid, is_empty, joined
from uqviewer.imaging.grid import Grid
from uqviewer.review.review import Review
from uqviewer.triage.findings.finding import TARGET_LABEL

DIRECTIONS = (("right", "left"), ("front", "back"), ("down", "up"))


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
        parts = [
            f"{abs(mm):.1f} {ways[mm > 0]}"
            for mm, ways in zip(self.centre_shift_mm, DIRECTIONS, strict=True)
            if abs(mm) >= 0.05
        ]
        return f"{math.hypot(*self.centre_shift_mm):.1f} mm", ", ".join(parts)


@dataclass(frozen=True, eq=False)
class Comparison:
    name: str = field(repr=False)
    source: Labels = field(repr=False)
    source_grid: Grid
    #: On the grid of the review.
    labels: Labels = field(repr=False)
    box: Box
    #: How far the target's centre was moved, and by how many degrees it was turned, if aligned.
    alignment: tuple[float, float] | None = None

    def difference(self, review: Review, label: int) -> Difference | None:
        """None if neither has the structure."""
        box = joined(self.box, review.box(label))
        own, other = review.within(label, box), self.labels[box] == label
        if not (own.any() or other.any()):
            return None
        shift, grid = None, box_grid(review.grid, box)
        if own.any() and other.any():
            x, y, z = (centre_mm(own, grid) - centre_mm(other, grid)).tolist()
            shift = x, y, z
        change_ml = (np.count_nonzero(own) - np.count_nonzero(other)) * grid.voxel_ml
        return Difference(volume_dice(own, other), float(change_ml), shift)


def compare(review: Review, labels: Labels, grid: Grid, name: str, aligned: bool) -> Comparison:
    """Place `labels` by patient coordinates or, if `aligned`, by a rigid fit of the target."""
    if labels.shape != grid.shape:
        raise UQViewerError(
            f"The contours have shape {labels.shape} and their grid {grid.shape}; "
            "resample them onto the scan's grid."
        )
    transform, alignment = np.eye(4), None
    if aligned:
        box, own_box = bounding_box(labels), review.box(TARGET_LABEL)
        moving, fixed = labels[box] == TARGET_LABEL, review.within(TARGET_LABEL, own_box)
        if is_empty(box) or not (moving.any() and fixed.any()):
            raise UQViewerError(
                "Aligning needs the target in both sets of contours; draw it roughly first."
            )
        transform = fit_rigidly(
            labels == TARGET_LABEL, grid, review.labels == TARGET_LABEL, review.grid
        )
        centre = np.append(centre_mm(moving, box_grid(grid, box)), 1)
        cosine = np.clip((np.trace(transform[:3, :3]) - 1) / 2, -1, 1)
        alignment = (
            float(np.linalg.norm(transform @ centre - centre)),
            math.degrees(math.acos(cosine)),
        )
    in_place = not aligned and grid.matches(review.grid)
    placed = labels if in_place else carry_labels(labels, grid, review.grid, transform)
    return Comparison(name, labels, grid, placed, bounding_box(placed), alignment)
