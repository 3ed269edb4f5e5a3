"""One entry of the queue."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import Box, corner

# A model's first structure is the target. Errors matter more the nearer they are to it.
TARGET_LABEL = 1


class Kind(StrEnum):
    """Checks come first in the queue, in this order. The values are stored."""

    MISSING = "missing"
    VOLUME = "volume"
    SKIPPED_SLICE = "skipped slice"
    ISLAND = "island"
    CUT_OFF = "cut off"
    EDGE = "edge"
    END_SLICE = "end slice"

    @property
    def is_doubt(self) -> bool:
        """Whether it comes from the model's uncertainty, and not from a check of the contours."""
        return self in (Kind.EDGE, Kind.END_SLICE)


@dataclass(frozen=True, eq=False)
class Finding:
    kind: Kind
    label: int
    #: The structure and the slice, counted from 1: "CTV, slice 14".
    place: str
    #: "the front edge could lie 6 mm further out"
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

    @property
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


def middle(box: Box) -> int:
    return int(box[0].start + box[0].stop - 1) // 2


def place_of(name: str, box: Box) -> str:
    first, last = box[0].start + 1, box[0].stop
    return f"{name}, slice {first}" if first == last else f"{name}, slices {first} to {last}"
