"""Linear resampling between two grids whose axes are parallel."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid


def regrid(grid: Grid, shape: Sequence[int], spacing_mm: Sequence[float]) -> Grid:
    """A grid with the same centre and directions, and another shape and spacing."""
    steps = grid.directions * np.array(spacing_mm)[:, None]
    centre = grid.to_patient_mm((np.array(grid.shape) - 1) / 2)
    affine = np.eye(4)
    affine[:3, :3] = steps.T
    affine[:3, 3] = centre - (np.array(shape) - 1) / 2 @ steps
    return Grid.from_affine(tuple(shape), affine)


class Resampler:
    """Carries volumes from `source` to a `target` made by `regrid` and `box_grid`, or back.

    It interpolates where the target is finer and averages where it is coarser, so that fine
    detail cannot alias. Beyond the source's edge, the edge value continues.
    """

    def __init__(self, source: Grid, target: Grid) -> None:
        self._shape = target.shape
        to_source = np.linalg.solve(source.affine, target.affine)
        slices, rows, columns = (
            _axis_weights(
                source.shape[axis], target.shape[axis], *to_source[axis, [axis, 3]], slab=axis == 0
            )
            for axis in range(3)
        )
        self._used = [slice(w.indices.min(), w.indices.max() + 1) for w in (rows, columns)]
        self._slices = slices
        self._rows, self._columns = rows[:, self._used[0]], columns[:, self._used[1]]

    def plane(self, volume: Array, index: int) -> Floats:
        """Slice `index` of the target grid."""
        taps = slice(*self._slices.indptr[index : index + 2])
        first, last = self._slices.indices[taps][[0, -1]]
        # Taps are consecutive, so a view serves where picking them would copy.
        planes = volume[first : last + 1, *self._used]
        blended = np.einsum("s,src->rc", self._slices.data[taps], planes)
        # Multiplying from the left is the fast case, so the larger array gets that side.
        if blended.size > self._shape[1] * self._shape[2]:
            return np.asarray((self._columns @ (self._rows @ blended).T).T, dtype=np.float32)
        return np.asarray(self._rows @ (self._columns @ blended.T).T, dtype=np.float32)

    def volume(self, volume: Array) -> Floats:
        resampled = np.empty(self._shape, np.float32)
        for index in range(len(resampled)):
            resampled[index] = self.plane(volume, index)
        return resampled


def _axis_weights(
    sources: int, targets: int, step: float, first: float, *, slab: bool
) -> "sparse.csr_array[np.float32]":
    """A (targets, sources) matrix. Positions are in source voxels.

    The filter is a triangle; or, for a `slab`, the plain average that a thick slice records.
    """
    centres = first + np.arange(targets) * step
    width = max(1.0, step)
    radius = (width + 1) / 2 if slab else width
    taps = np.ceil(centres - radius)[:, None] + np.arange(int(2 * radius) + 1)
    weights = np.minimum(radius - np.abs(taps - centres[:, None]), 1 if slab else radius)
    weights[weights < 1e-6] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    target, tap = np.nonzero(weights)
    source = taps[target, tap].clip(0, sources - 1).astype(int)
    return sparse.csr_array(
        (weights[target, tap].astype(np.float32), (target, source)), shape=(targets, sources)
    )
