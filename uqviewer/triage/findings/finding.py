"""One entry of the queue."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import Box, corner
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Structure

# A model's first structure is the target. Errors matter more the nearer they are to it.
TARGET_LABEL = 1


class Kind(StrEnum):
    """Checks come first in the queue, in this order. The values are stored."""

    MISSING = "missing"
    VOLUME = "volume"
    SKIPPED_SLICE = "skipped slice"
    ISLAND = "island"
    UNCOVERED = "uncovered"
    OVERLAP = "overlap"
    HOLE = "hole"
    SLIVER = "sliver"
    STEP = "step"
    BEYOND_BAND = "beyond the band"
    VOLUME_CHANGE = "volume change"
    CUT_OFF = "cut off"
    PRIOR_DISAGREES = "prior disagrees"
    FOLD = "fold"
    VOLUME_JUMP = "volume jump"
    EDGE = "edge"
    END_SLICE = "end slice"
    FLAGGED = "flagged slice"

    @property
    def is_doubt(self) -> bool:
        """Whether it comes from the model's uncertainty, and not from a check of the contours."""
        return self in (Kind.EDGE, Kind.END_SLICE, Kind.FLAGGED)

    @property
    def is_of_whole(self) -> bool:
        """Whether it concerns a structure as a whole, and no slice in particular."""
        return self in (Kind.MISSING, Kind.VOLUME, Kind.VOLUME_CHANGE, Kind.VOLUME_JUMP)


#: Above any doubt's weight, so that checks lead the queue.
CHECK_WEIGHTS = {kind: 1e6 * (len(Kind) - n) for n, kind in enumerate(Kind) if not kind.is_doubt}


@dataclass(frozen=True, eq=False)
class Finding:
    kind: Kind
    #: The structure's id.
    label: int
    #: The structure and the slice, counted from 1: "CTV, slice 14".
    place: str
    #: "the anterior edge could lie 6 mm further out"
    matter: str
    #: On the scan's grid.
    box: Box
    #: The (row, column) pixels of the box that it concerns, on each of the box's slices.
    region: Mask = field(repr=False)
    #: Higher is worse. For a doubt, the millilitres expected to be wrong, less so far from the
    #: target.
    weight: float
    #: For a check, the very voxels of the box.
    voxels: Mask | None = field(default=None, repr=False)

    @property
    def text(self) -> str:
        return f"{self.place}: {self.matter}"

    @cached_property
    def key(self) -> str:
        """The same for as long as the finding is, so that an acceptance covers nothing else."""
        sides = ",".join(f"{side.start}-{side.stop}" for side in self.box)
        return f"{self.kind}/{self.label}/{sides}/{np.count_nonzero(self.region)}"

    @property
    def slices(self) -> range:
        return range(self.box[0].start, self.box[0].stop)

    @property
    def slice_index(self) -> int:
        return middle(self.box)

    @property
    def centre(self) -> tuple[float, float]:
        """(row, column)"""
        row, column = np.argwhere(self.region).mean(axis=0) + corner(self.box[1:])
        return float(row), float(column)


def failed_check(
    kind: Kind, structure: Structure, matter: str, where: BoxedMask, weight: float | None = None
) -> Finding:
    place = structure.name if kind.is_of_whole else place_of(structure.name, where.box)
    region, weight = (
        np.asarray(where.voxels.any(axis=0)),
        CHECK_WEIGHTS[kind] if weight is None else weight,
    )
    return Finding(kind, structure.id, place, matter, where.box, region, weight, where.voxels)


def middle(box: Box) -> int:
    return int(box[0].start + box[0].stop - 1) // 2


def place_of(name: str, box: Box) -> str:
    first, last = box[0].start + 1, box[0].stop
    return f"{name}, slice {first}" if first == last else f"{name}, slices {first} to {last}"
