"""Spreading a correction smoothly over the surface. It needs no image and no network.

The marks say how far the surface is wrong at some points. A Gaussian process interpolates that
distance between them, and lets it fade to nothing away from them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box, box_grid, corner, grown
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.shapes import signed_distance_mm
from uqviewer.refinement.marks import Marks

#: The width in millimetres and the variance of each Gaussian that the errors are made of.
ERROR_SCALES = ((4.0, 0.4), (9.0, 0.6))
NOISE_VARIANCE = 0.05
MARGIN_MM = 12.0
# Distances are worked out on voxels no finer than this.
DISTANCE_VOXEL_MM = 1.25
MOST_POINTS = 500
# A smaller move leaves the contour exactly as it was.
SMALLEST_MOVE_MM = 0.3


@dataclass(frozen=True, eq=False)
class Surface:
    """A contour, and how far it should move, within a box of the scan's grid."""

    box: Box
    mask: Mask
    #: From the contour; negative inside.
    distance_mm: Floats
    #: Positive is inward.
    move_mm: Array

    def moved(self, marks: Marks) -> BoxedMask:
        """With the marks kept exactly, and with no new part that floats free."""
        is_inside, move_mm = self.distance_mm + self.move_mm < 0, self.move_mm
        gained = is_inside & (move_mm < -SMALLEST_MOVE_MM)
        lost = ~is_inside & (move_mm > SMALLEST_MOVE_MM)
        inside = marks.inside.within(self.box)
        mask = ((self.mask | gained) & ~lost | inside) & ~marks.outside.within(self.box)
        parts, count = ndimage.label(mask, np.ones((3, 3, 3)))
        if count > 1:
            # Each part of the old contour keeps its largest successor.
            old_parts, _ = ndimage.label(self.mask, np.ones((3, 3, 3)))
            both = self.mask & mask
            pairs = old_parts[both] * (count + 1) + parts[both]
            shared = np.bincount(pairs, minlength=(old_parts.max() + 1) * (count + 1))
            successors = shared.reshape(-1, count + 1).argmax(axis=1)
            mask &= np.isin(parts, [*successors, *np.unique(parts[inside])])
        return BoxedMask.of(mask, self.box)


def interpolate_correction(mask: BoxedMask, grid: Grid, marks: Marks) -> BoxedMask:
    if not mask:
        return marks.kept_in(mask)
    return corrected_surface(mask, grid, marks).moved(marks)


def corrected_surface(mask: BoxedMask, grid: Grid, marks: Marks) -> Surface:
    spacing_mm = np.array(grid.spacing_mm)
    box = grown(marks.box_with(mask, grid.shape), MARGIN_MM / spacing_mm, grid.shape)
    voxels = mask.within(box)
    distance_mm = _distance_mm(voxels, box_grid(grid, box))
    points = _thinned(marks.edge_points() - corner(box), spacing_mm, len(marks.edge))
    wanted_mm = np.zeros(len(points))
    sides = marks.outside.within(box).astype(np.int8) - marks.inside.within(box)
    marked = np.nonzero(sides)
    for last_round in (False, True):
        now_mm = ndimage.map_coordinates(distance_mm, points.T, order=1, mode="nearest")
        move_mm = _interpolated(points, wanted_mm - now_mm, spacing_mm, voxels.shape)
        # Marks with no edge between them, such as a dab, say only which side they are on.
        wrong = (distance_mm[marked] + move_mm[marked]) * sides[marked] < -DISTANCE_VOXEL_MM
        if last_round or not wrong.any():
            break
        more = _thinned(np.column_stack(marked)[wrong], spacing_mm)
        points = np.concatenate([points, more])
        wanted_mm = np.append(wanted_mm, sides[tuple(more.T)] * DISTANCE_VOXEL_MM / 2)
    return Surface(box, voxels, distance_mm, move_mm)


def _distance_mm(mask: Mask, grid: Grid) -> Floats:
    spacing_mm = np.maximum(grid.spacing_mm, DISTANCE_VOXEL_MM)
    shape = np.ceil(np.multiply(grid.shape, grid.spacing_mm) / spacing_mm - 1e-6).astype(int)
    coarse = regrid(grid, shape.tolist(), spacing_mm.tolist())
    shares = Resampler(grid, coarse).volume(mask)
    # Even a structure thinner than those voxels must have a surface.
    distance_mm = signed_distance_mm(shares >= min(shares.max(), 0.5), coarse.spacing_mm)
    return Resampler(coarse, grid).volume(distance_mm.astype(np.float32))


def _thinned(points: Array, spacing_mm: Array, kept: int = 0) -> Array:
    """The first `kept` points, and of the rest one in each cell of a lattice."""
    cell_mm, rest = 2.0, points[kept:]
    while True:
        _, first = np.unique(rest * spacing_mm // cell_mm, axis=0, return_index=True)
        if len(first) <= MOST_POINTS:
            return np.concatenate([points[:kept], rest[first]])
        cell_mm *= 1.3


def _interpolated(points: Array, values: Array, spacing_mm: Array, shape: tuple[int, ...]) -> Array:
    """The Gaussian process's mean on every voxel. A Gaussian is a product over the axes."""
    points_mm, mean = points * spacing_mm, np.zeros(shape, np.float32)
    squared_mm2 = ((points_mm[:, None] - points_mm) ** 2).sum(axis=2)
    covariance = NOISE_VARIANCE * np.eye(len(points))
    for width_mm, variance in ERROR_SCALES:
        covariance += variance * np.exp(-squared_mm2 / (2 * width_mm**2))
    weights = np.linalg.solve(covariance, values)
    for width_mm, variance in ERROR_SCALES:
        slices, rows, columns = (
            np.exp(-(((np.arange(size)[:, None] * mm - along) / width_mm) ** 2).clip(max=60) / 2)
            for size, mm, along in zip(shape, spacing_mm, points_mm.T, strict=True)
        )
        factors = (slices * weights * variance).astype(np.float32)[:, None]
        mean += (factors * rows.astype(np.float32)) @ columns.astype(np.float32).T
    return mean
