"""The dose in masks on a scan's grid."""

import math
from collections.abc import Sequence

import numpy as np

from uqviewer.dose.evaluation import Doubt, StructureDose, evaluate
from uqviewer.dose.histogram import Bins
from uqviewer.dose.scatter import scatter
from uqviewer.formats.goals import Goal
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import corner
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask

SAMPLES_PER_ML, MOST_SAMPLES_PER_VOXEL = 1000, 64


class DoseOnScan:
    """A voxel is sampled when a mask first holds it, so an edit costs little more than a count."""

    def __init__(self, dose: Dose, grid: Grid) -> None:
        self.dose, self.grid, self.bins = dose, grid, Bins.of(dose)
        self._to_dose = np.linalg.solve(dose.grid.affine, grid.affine)[:3]
        samples = min(math.ceil(grid.voxel_ml * SAMPLES_PER_ML - 1e-6), MOST_SAMPLES_PER_VOXEL)
        self.sample_ml = grid.voxel_ml / max(samples, 1)
        # One more than the bin's number, or 0 until sampled. Untouched zeros take no memory.
        self._known = np.zeros((max(samples, 1), *grid.shape), np.uint16)

    def evaluate(
        self, name: str, mask: BoxedMask, goals: Sequence[Goal] = (), band: BoxedMask | None = None
    ) -> StructureDose:
        """`band` holds the voxels, in the mask or not, that may or may not belong to it."""
        doubt = None if band is None else Doubt(self.histogram(mask - band), self.histogram(band))
        ends = zip(mask.box, self.grid.shape, strict=True)
        notes = []
        if mask and any(side.start == 0 or side.stop == size for side, size in ends):
            notes.append(f"{name} reaches the edge of the scan, so only the part inside counts.")
        return evaluate(name, self.dose, self.histogram(mask), goals, doubt, notes)

    def histogram(self, mask: BoxedMask) -> Array:
        """The millilitres in each bin."""
        return self.bins.counts(self.bin_numbers(mask)) * self.sample_ml

    def bin_numbers(self, mask: BoxedMask) -> Array:
        """(sample, voxel)"""
        known = self._known[:, *mask.box]
        missing = mask.voxels & (known[-1] == 0)
        for index in np.flatnonzero(missing.any(axis=(1, 2))):
            voxels = np.array(np.nonzero(missing[index][None]), float)
            voxels += (corner(mask.box) + np.array([index, 0, 0]))[:, None]
            for turn, plane in enumerate(known[:, index]):
                doses = self._at(voxels + scatter(voxels, turn) - 0.5)
                plane[missing[index]] = self.bins.numbers(doses) + 1
        return np.asarray(np.array([volume[mask.voxels] for volume in known]) - 1)

    def _at(self, voxels: Array) -> Floats:
        return self.dose.at_indices(self._to_dose[:, :3] @ voxels + self._to_dose[:, 3:])
