"""The part of the scan that lies near enough to the target to matter to the plan."""

import numpy as np

from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box, corner
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask

# Distances are measured between samples this far apart, and the ring is that much wider.
SAMPLE_MM = 3.0


class TargetRing:
    """With no target, the whole scan is near."""

    def __init__(self, target: BoxedMask, grid: Grid, width_mm: float) -> None:
        self._spacing_mm, self._width_mm = np.array(grid.spacing_mm), width_mm
        self._target_mm = self._samples_mm(target.voxels, target.box)
        reach, slices = int(width_mm / grid.spacing_mm[0]), target.box[0]
        #: The transverse slices that the ring reaches.
        self.slices = range(grid.shape[0])
        if target:
            self.slices = self.slices[max(slices.start - reach, 0) : slices.stop + reach]

    def reaches(self, voxels: Mask, box: Box) -> bool:
        """Whether any of these voxels, which fill `box`, lies in the ring."""
        points_mm, target_mm = self._samples_mm(voxels, box), self._target_mm
        if not (len(points_mm) and len(target_mm)):
            return True
        squared = (points_mm**2).sum(axis=1)[:, None] + (target_mm**2).sum(axis=1)
        nearest = (squared - 2 * points_mm @ target_mm.T).min()
        return bool(nearest <= (self._width_mm + SAMPLE_MM) ** 2)

    def _samples_mm(self, voxels: Mask, box: Box) -> Array:
        strides = np.maximum(SAMPLE_MM // self._spacing_mm, 1).astype(int)
        places = np.argwhere(voxels[tuple(slice(None, None, n) for n in strides)]) * strides
        # The samples may all miss something small.
        places = places if len(places) else np.argwhere(voxels)
        return np.asarray((places + corner(box)) * self._spacing_mm, np.float32)
