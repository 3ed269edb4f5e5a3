"""Linear resampling between two grids that share their axes and their centre."""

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
    """Carries volumes from `source` to a `target` made by `regrid`, or back.

    It interpolates where the target is finer and averages where it is coarser, so that fine
    detail cannot alias. Beyond the source's edge, the edge value continues.
    """

    def __init__(self, source: Grid, target: Grid) -> None:
        self._shape = target.shape
        self._slices, self._rows, self._columns = (
            _axis_weights(source.shape[axis], target.shape[axis], step / source.spacing_mm[axis])
            for axis, step in enumerate(target.spacing_mm)
        )

    def plane(self, volume: Array, index: int) -> Floats:
        """Slice `index` of the target grid."""
        taps = slice(*self._slices.indptr[index : index + 2])
        blended = np.einsum(
            "s,src->rc", self._slices.data[taps], volume[self._slices.indices[taps]]
        )
        # Multiplying from the left is the fast case, so the larger array gets that side.
        if blended.size > self._shape[1] * self._shape[2]:
            return np.asarray((self._columns @ (self._rows @ blended).T).T, dtype=np.float32)
        return np.asarray(self._rows @ (self._columns @ blended.T).T, dtype=np.float32)

    def volume(self, volume: Array) -> Floats:
        resampled = np.empty(self._shape, np.float32)
        for index in range(len(resampled)):
            resampled[index] = self.plane(volume, index)
        return resampled


def _axis_weights(sources: int, targets: int, step: float) -> "sparse.csr_array[np.float32]":
    """A triangle filter, as a (targets, sources) matrix. `step` is in source voxels."""
    centres = (np.arange(targets) - (targets - 1) / 2) * step + (sources - 1) / 2
    radius = max(1.0, step)
    taps = np.ceil(centres - radius)[:, None] + np.arange(int(2 * radius) + 1)
    weights = 1 - np.abs(taps - centres[:, None]) / radius
    weights[weights < 1e-6] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    target, tap = np.nonzero(weights)
    source = taps[target, tap].clip(0, sources - 1).astype(int)
    return sparse.csr_array(
        (weights[target, tap].astype(np.float32), (target, source)), shape=(targets, sources)
    )
