"""Reordering a volume's axes without resampling it.

In transverse order, slices run towards the head, rows towards the back and columns towards the
patient's left, as nearly as the grid's tilt allows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from nibabel import orientations

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid


@dataclass(frozen=True)
class AxisOrder:
    """For each axis of a source array: the axis that it becomes, and -1 if it is reversed."""

    moves: tuple[tuple[int, int], ...] = ((0, 1), (1, 1), (2, 1))

    @classmethod
    def to_transverse(cls, grid: Grid) -> Self:
        moves = orientations.io_orientation(grid.affine[[2, 1, 0, 3]])
        return cls(tuple((int(axis), int(sign)) for axis, sign in moves))

    def inverse(self) -> "AxisOrder":
        back = {axis: (source, sign) for source, (axis, sign) in enumerate(self.moves)}
        return AxisOrder(tuple(back[axis] for axis in range(3)))

    def apply(self, volume: Array) -> Array:
        return np.asarray(orientations.apply_orientation(volume, np.array(self.moves)))

    def apply_to_grid(self, grid: Grid) -> Grid:
        shape = tuple(grid.shape[source] for source, _ in self.inverse().moves)
        return Grid.from_affine(
            shape, grid.affine @ orientations.inv_ornt_aff(np.array(self.moves), grid.shape)
        )
