"""One cut through a volume, across any of its three axes."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid

TRANSVERSE, CORONAL, SAGITTAL = range(3)
PLANE_NAMES = ("transverse", "coronal", "sagittal")

#: Indices along a plane's two axes, in the array's order. Whole numbers are pixel centres.
Point = tuple[float, float]
Item = TypeVar("Item")


class Plane(NamedTuple):
    #: The array axis that it cuts across.
    axis: int
    index: int  # type: ignore[assignment]

    def pair(self, triple: Sequence[Item]) -> tuple[Item, Item]:
        """Of a shape, a spacing, a box or a position: the two entries that lie in the plane."""
        first, second = (item for axis, item in enumerate(triple) if axis != self.axis)
        return first, second

    def spacing_mm(self, grid: Grid) -> tuple[float, float]:
        return self.pair(grid.spacing_mm)

    def position(self, point: Point) -> tuple[float, ...]:
        """(slice, row, column)"""
        return (*point[: self.axis], self.index, *point[self.axis :])

    def box(self, in_plane: Box) -> Box:
        """A box of the plane as a box of the volume, one voxel thick."""
        return (*in_plane[: self.axis], slice(self.index, self.index + 1), *in_plane[self.axis :])

    def whole_box(self, shape: Sequence[int]) -> Box:
        return self.box(tuple(slice(0, size) for size in self.pair(shape)))

    def of(self, volume: Array) -> Array:
        """A view of this plane of a whole volume."""
        return np.asarray(volume[(slice(None),) * self.axis + (self.index,)])

    def flat(self, thin_volume: Array) -> Array:
        """From the three axes of `box` to the plane's two."""
        return thin_volume.squeeze(self.axis)

    def thick(self, image: Array) -> Array:
        """The reverse of `flat`."""
        return np.expand_dims(image, self.axis)

    def moved(self, steps: int) -> "Plane":
        return Plane(self.axis, self.index + steps)
