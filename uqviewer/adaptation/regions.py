"""Where a mask lies, on its own grid and on others."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box, box_grid, carried_box, corner, grown, whole_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.reslicing import Transform, reslice

STAY = np.eye(4)


@dataclass(frozen=True)
class Placed:
    """A mask with the grid that it lies on. An empty one has only a volume."""

    mask: BoxedMask
    grid: Grid

    @property
    def volume_ml(self) -> float:
        return self.mask.count * self.grid.voxel_ml

    @property
    def centre_mm(self) -> Array:
        voxels = self.mask.voxels
        centre = [
            np.average(np.arange(size), weights=voxels.sum(axis=tuple({0, 1, 2} - {axis})))
            for axis, size in enumerate(voxels.shape)
        ]
        return self.grid.to_patient_mm(corner(self.mask.box) + centre)

    def box_on(self, grid: Grid, margin_mm: float, move: Array = STAY) -> Box:
        """The part of another grid that it takes up after a rigid move. That may be empty."""
        return box_on(grid, box_grid(self.grid, self.mask.box), margin_mm, move)

    def share_in_view(self, grid: Grid, move: Array) -> float:
        """How much of it another scan shows, after a rigid move."""
        # A few thousand voxels tell it well enough, and this runs after every edit.
        voxels = np.flatnonzero(self.mask.voxels)[:: self.mask.count // 5000 + 1]
        indices = np.transpose(np.unravel_index(voxels, self.mask.voxels.shape))
        places_mm = self.grid.to_patient_mm(indices + corner(self.mask.box))
        there = grid.to_indices(places_mm @ move[:3, :3].T + move[:3, 3]) + 0.5
        return float(((there >= 0) & (there <= grid.shape)).all(axis=1).mean())

    def shares_on(self, grid: Grid, to_own: Transform | None = None) -> Floats:
        """From 0 to 1. Where the mask reaches the edge of its scan, it is taken to go on."""
        box = grown(self.mask.box, (1, 1, 1), self.grid.shape)
        return reslice(self.mask.within(box), box_grid(self.grid, box), grid, to_own, outside=None)

    def surroundings_on(self, grid: Grid, margin_mm: float) -> Mask:
        """The voxels of another grid that lie in the mask or within this distance of it."""
        shares = self.shares_on(grid)
        outside = shares < min(0.5, shares.max())
        return np.asarray(ndimage.distance_transform_edt(outside, grid.spacing_mm) <= margin_mm)


def box_on(grid: Grid, part: Grid, margin_mm: float = 0, move: Array = STAY) -> Box:
    """The voxels of `grid` round all of `part` after a rigid move. That may be empty."""
    reach = margin_mm / np.array(part.spacing_mm)
    wider = part.part(-np.ceil(reach), np.add(part.shape, 2 * np.ceil(reach)))
    to_grid = np.linalg.inv(grid.affine) @ move @ wider.affine
    return carried_box(whole_box(wider.shape), to_grid, grid.shape)


def voxel_positions_mm(grid: Grid) -> Array:
    """(slice, row, column, LPS)"""
    return grid.to_patient_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
