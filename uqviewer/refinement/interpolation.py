"""Spreading a correction smoothly over the surface. It needs no image and no network.

The marks say how far the surface is wrong at some points. A Gaussian process interpolates that
distance between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Vector
from uqviewer.imaging.shapes import signed_distance_mm

#: The Gaussians that a contour's errors are made of: the width in millimetres across the slices,
#: the width within a slice, and the variance. They were chosen on validation scans.
ERROR_SCALES = ((3.0, 5.0, 0.5), (6.0, 14.0, 0.5))
# Each point has this much noise for every point near it, so a line weighs no more than its length.
NOISE_VARIANCE, CROWDING_MM = 0.15, 5.0
#: For the last small step, which takes the surface through the points themselves.
PINNING_SCALES = ((1.5, 2.0, 2.0),)
MOST_POINTS = 400
# A marked voxel should end up at least this far on its side of the surface.
CLEARANCE_MM = 0.6


@dataclass(frozen=True, eq=False)
class Correction:
    """A contour and the user's marks, on a coarse grid round both."""

    spacing_mm: Vector
    #: The share of each voxel that the contour fills.
    shares: Floats
    #: (point, axis): indices of points on the true edge.
    edge_points: Array
    #: 1 where a voxel is marked as outside, -1 inside, and 0 where it has no mark or both.
    sides: Array

    @cached_property
    def distance_mm(self) -> Floats:
        """From the contour; negative inside."""
        # Even a structure thinner than these voxels must have a surface.
        shares = self.shares / max(min(2 * float(self.shares.max()), 1), 1e-6)
        distance_mm = signed_distance_mm(shares >= 0.5, self.spacing_mm)
        # In a voxel that the edge crosses, the share places it more exactly.
        crossed = np.abs(shares - 0.5) < 0.45
        distance_mm[crossed] = (0.5 - shares[crossed]) * 1.3 * min(self.spacing_mm)
        return distance_mm.astype(np.float32)

    @cached_property
    def points(self) -> Array:
        return _thinned(self.edge_points, self.spacing_mm)

    @cached_property
    def move_mm(self) -> Floats:
        """What to add to `distance_mm`, so that the surface passes through the marks."""
        move_mm = self._interpolated(self.points, -self._at(self.points, self.distance_mm))
        # Marks with no edge between them, such as a dab, say only which side they are on.
        wrong = (self.distance_mm + move_mm) * self.sides < -CLEARANCE_MM
        if not wrong.any():
            return move_mm
        more = _thinned(np.argwhere(wrong), self.spacing_mm)
        wanted_mm = np.append(np.zeros(len(self.points)), self.sides[tuple(more.T)] * CLEARANCE_MM)
        points = np.concatenate([self.points, more])
        return self._interpolated(points, wanted_mm - self._at(points, self.distance_mm))

    def pinned(self, move_mm: Floats) -> Floats:
        """A move, with what the surface still lacks to pass through the edge points."""
        lacking_mm = -self._at(self.points, self.distance_mm + move_mm)
        return move_mm + self._interpolated(self.points, lacking_mm, PINNING_SCALES)

    def gaussians(self, points: Array, weights: Array, widths_mm: Sequence[float]) -> Floats:
        """A weighted Gaussian round each point, summed. It is a product over the three axes."""
        slices, rows, columns = (
            np.exp(-(((np.arange(size)[:, None] - along) * mm / width) ** 2).clip(max=40) / 2)
            for size, along, mm, width in zip(
                self.shares.shape, points.T, self.spacing_mm, widths_mm, strict=True
            )
        )
        return np.asarray(((slices * weights)[:, None] * rows) @ columns.T, np.float32)

    def _at(self, points: Array, volume: Floats) -> Array:
        return np.asarray(ndimage.map_coordinates(volume, points.T, order=1, mode="nearest"))

    def _interpolated(
        self, points: Array, values_mm: Array, errors: Sequence[Vector] | None = None
    ) -> Floats:
        squared_mm2 = ((points[:, None] - points) * self.spacing_mm) ** 2
        scales = [((across, within, within), v) for across, within, v in errors or ERROR_SCALES]
        crowding = np.exp(-squared_mm2.sum(axis=2) / (2 * CROWDING_MM**2)).sum(axis=1)
        covariance = np.diag(NOISE_VARIANCE * crowding)
        for widths_mm, variance in scales:
            covariance += variance * np.exp(squared_mm2 @ (-0.5 / np.square(widths_mm)))
        weights = np.linalg.solve(covariance, values_mm)
        parts = [self.gaussians(points, weights * size, widths_mm) for widths_mm, size in scales]
        return np.asarray(np.sum(parts, axis=0), np.float32)


def _thinned(points: Array, spacing_mm: Vector) -> Array:
    """One point in each cell of a lattice that is as fine as MOST_POINTS allows."""
    cell_mm = 2.0
    while True:
        _, first = np.unique(points * spacing_mm // cell_mm, axis=0, return_index=True)
        if len(first) <= MOST_POINTS:
            return np.asarray(points[first])
        cell_mm *= 1.3
