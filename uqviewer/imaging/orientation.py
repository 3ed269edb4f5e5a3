"""Reordering a volume's axes without resampling it.

In transverse order, slices run towards the head, rows towards the back and columns towards the
patient's left, as nearly as the grid's tilt allows.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid


@dataclass(frozen=True)
class AxisOrder:
    """For each axis of a source array: the axis that it becomes, and -1 if it is reversed."""

    moves: tuple[tuple[int, int], ...] = ((0, 1), (1, 1), (2, 1))

    @classmethod
    def to_transverse(cls, grid: Grid) -> Self:
        cosines = grid.directions[:, ::-1]
        axes = max(permutations(range(3)), key=lambda each: abs(cosines[range(3), each].prod()))
        return cls(tuple((axis, int(np.sign(cosines[n, axis]))) for n, axis in enumerate(axes)))

    def inverse(self) -> "AxisOrder":
        back = {axis: (source, sign) for source, (axis, sign) in enumerate(self.moves)}
        return AxisOrder(tuple(back[axis] for axis in range(3)))

    def apply(self, volume: Array) -> Array:
        """A view. nibabel does this too, but importing it would slow every start."""
        turned = volume[tuple(slice(None, None, sign) for _, sign in self.moves)]
        return turned.transpose([source for source, _ in self.inverse().moves])

    def apply_to_grid(self, grid: Grid) -> Grid:
        back = np.diag([0, 0, 0, 1])
        for source, (axis, sign) in enumerate(self.moves):
            back[source, [axis, 3]] = sign, (grid.shape[source] - 1) * (sign < 0)
        shape = tuple(grid.shape[source] for source, _ in self.inverse().moves)
        return Grid.from_affine(shape, grid.affine @ back)
